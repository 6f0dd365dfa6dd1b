import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gatekeeper.audit import drafts
from gatekeeper.audit.tools import Tool
from gatekeeper.config.policies import load_policies
from tests.audit.logs import audit, ndjson, outage, payment


def drafted(events, *more):
    return audit("--draft", "drafts", *more, stdin=ndjson(events).encode())


def test_drafts_find_the_incident_that_the_real_policy_finds():
    done = drafted([*outage(), payment("g", "A-7", action="getInvoice")])

    again = audit("--policies", "drafts", "--json", stdin=ndjson(outage()).encode())

    [policy] = load_policies(Path("drafts")).values()
    assert (policy.reviewers, policy.mode) == (("legal",), "observe")
    assert Path("drafts/site-publish.yaml").read_text().count("# Guess: ") == 3
    assert "Left out (it seems only to read): getInvoice" in done.out
    assert [(i["affected"], i["total"]) for i in again["incidents"]] == [(8, 16)]


@pytest.mark.parametrize(
    ("action", "arguments", "kind", "identity", "ignore"),
    [
        ("payments.transfer", "invoice amount reference", "transfer", "args.invoice", 1),
        ("cancelOrder", "orderId userId", "write", "args.orderId", 0),
        ("delete_file", "path project_id", "write", "args", 0),
        ("suite.publish", "suite version", "publish", "args.suite args.version", 0),
        ("update_order", "order_id address", "write", "args", 0),
        ("mcp__gmail__send_email", "to request_id", "send", "args", 1),
        ("get_or_create_user", "name", "write", "args", 0),
        ("frobnicate", "", "write", "run args", 0),
    ],
)
def test_what_is_guessed(action, arguments, kind, identity, ignore):
    drafted([payment("e", "", action=action, args=dict.fromkeys(arguments.split(), "x"))])

    policy = load_policies(Path("drafts"))[action]

    assert (policy.kind, " ".join(policy.identity), len(policy.ignore)) == (kind, identity, ignore)


def test_nothing_is_overwritten_and_no_action_gets_a_second_policy(here):
    (here / "drafts").mkdir()
    mine = "action: refund\nkind: transfer\nidentity: [args.invoice]\n"
    (here / "drafts/send.yaml").write_text(mine)
    events = [payment(name, "A-7", action=name) for name in ("refund", "send", "Send", "pay")]

    first = drafted(events, "--json", "--policies", "policies")
    second = drafted(events, "--json", "--policies", "policies")

    assert (here / "drafts/send.yaml").read_text() == mine
    assert load_policies(here / "drafts").keys() == {"refund", "send", "Send"}
    assert first["drafts"]["written"].keys() == {"send", "Send"}
    assert second["drafts"]["written"] == {}


PIECES = ["pay", "id", "_", "null", "/../", "\n", "\x85", "\u2028", "mode: enforce", "#", '"', "é"]
NAMES = st.lists(st.sampled_from([*PIECES, ",", "]", ".", "\0", "1", "x" * 120]), min_size=1)


@settings(max_examples=100)
@example("pay/../../../x", ["a\nmode: enforce"])
@given(NAMES.map("".join), st.lists(NAMES.map("".join), unique=True, max_size=3))
def test_no_name_in_a_log_adds_yaml_or_leaves_the_directory(action, names):
    tool = Tool(calls=1, shapes=Counter([tuple(names)]), reviews=Counter(["legal", *names]))
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch, "a/b/c")

        done = drafts.write({action: tool, "pay.ok": tool}, directory)

        policies = load_policies(directory)
        assert policies.keys() == done.written.keys() == {action, "pay.ok"} - done.left_out.keys()
        assert {file.parent for file in Path(scratch).rglob("*.yaml")} == {directory}
    for policy in policies.values():
        assert policy.mode == "observe"
        assert {"legal"} <= set(policy.reviewers) <= {"legal", *names}
