"""What an audit takes from the configuration. It reads no other key, so it needs no secret."""

from collections.abc import Sequence
from pathlib import Path

from gatekeeper.config.load import load_formats, load_policies, settings_document
from gatekeeper.config.settings import Settings
from gatekeeper.readers.mapping import FieldMapping
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.policy import Policy


def load(
    paths: Sequence[Path] | None, config: Path | None
) -> tuple[dict[str, Policy], Sequence[FieldMapping]]:
    policies: dict[str, Policy] = {}
    for path in paths or (_policy_paths(config) if config else ()):
        for action, policy in load_policies(path).items():
            if policies.setdefault(action, policy) != policy:
                raise BadInput(f"{path}: {action} has another policy already. Remove one of them.")
    return policies, load_formats(config) if config else ()


def _policy_paths(config: Path) -> Sequence[Path]:
    document = settings_document(config)
    document.keep_only({"policies"})
    document.read_environment()
    paths = document.as_(Settings).relative_to(config.parent).policies
    # A file that holds only `formats` has no directory of policies beside it yet.
    return paths if document.value else [path for path in paths if path.exists()]
