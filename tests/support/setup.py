"""The configuration that the stories share."""

import yaml

PAYMENTS = {
    "action": "payments.transfer",
    "kind": "transfer",
    "identity": ["args.invoice"],
    "ignore": ["args.reference"],
    "summary": "Pay {args.to} {args.amount}",
    "destination": "bank",
    "hold": "5m",
    "notify": ["payments"],
}
PEOPLE = {"dana": {"groups": ["payments"]}, "lee": {"groups": ["payments"]}, "sam": {}}


def _as_yaml(documents):
    try:
        return yaml.dump_all(documents, Dumper=yaml.CSafeDumper)
    except UnicodeEncodeError:  # only the slow dumper can spell a lone surrogate
        return yaml.safe_dump_all(documents)


def write_configuration(directory, policies, **settings):
    """Write `gatekeeper.yaml` and its policies, and return the path of the first."""
    (directory / "policies").mkdir(parents=True, exist_ok=True)
    (directory / "policies/all.yaml").write_text(_as_yaml(policies))
    path = directory / "gatekeeper.yaml"
    path.write_text(_as_yaml([{"people": PEOPLE, "fallback": ["dana"], **settings}]))
    return path
