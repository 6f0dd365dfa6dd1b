"""What an audit takes from the configuration. It reads no other key, so it needs no secret."""

from collections.abc import Sequence
from pathlib import Path

from gatekeeper.config.policies import load_policies
from gatekeeper.readers.mapping import FieldMapping
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.policy import Policy


def load(
    paths: Sequence[Path] | None, config: Path | None
) -> tuple[dict[str, Policy], Sequence[FieldMapping]]:
    configured, formats = _configured(config, not paths) if config else ((), ())
    policies: dict[str, Policy] = {}
    for path in paths or configured:
        for action, policy in load_policies(path).items():
            if policies.setdefault(action, policy) != policy:
                raise BadInput(f"{path}: {action} has another policy already. Remove one of them.")
    return policies, formats


def people(config: Path | None) -> tuple[Sequence[str], Sequence[str]]:
    """Everyone's name, and the fallback. A postmortem proposes its owners from them."""
    if config is None:
        return (), ()
    from gatekeeper.config.load import load_people

    settings = load_people(config)
    return list(settings.people), settings.fallback


def _configured(config: Path, with_policies: bool) -> tuple[Sequence[Path], Sequence[FieldMapping]]:
    # Imported late: an audit with no configuration needs none of its models.
    from gatekeeper.config.load import load_only, load_policy_paths

    paths = load_policy_paths(config) if with_policies else ()
    return paths, load_only(config, "formats").formats
