"""Loads policies. It imports little, since `audit` needs no more of the configuration."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from gatekeeper.config import documents
from gatekeeper.config.documents import Document, Mistakes
from gatekeeper.rules.policy import Policy
from gatekeeper.rules.rulebook import Rulebook


def load_policies(path: Path) -> dict[str, Policy]:
    """The policies of a file or a directory, with no configuration to check them against."""
    mistakes: list[str] = []
    found = gather([path], None, mistakes)
    if mistakes or not found:
        nothing = f"{path}: there is no .yaml policy there. Give a directory of policies."
        raise Mistakes(mistakes or [nothing])
    return {action: policy for action, (policy, _) in found.items()}


def gather(
    paths: Iterable[Path], directory: Rulebook | None, mistakes: list[str]
) -> dict[str, tuple[Policy, Document]]:
    found: dict[str, tuple[Policy, Document]] = {}
    for document in _policy_documents(paths, mistakes):
        policy, own = document.examine(Policy)
        if policy and directory:
            # What is left of a policy with mistakes may seem to name too few people.
            own += list(directory.unknown_names(policy) if own else directory.mistakes(policy))
        if policy and policy.action in found:
            other = found[policy.action][1].at(("action",), "remove one of them.")
            own.append((("action",), f"{policy.action} has a policy already, at {other}"))
        elif policy:
            found[policy.action] = policy, document
        mistakes += document.report(own)
    return found


def _policy_documents(paths: Iterable[Path], mistakes: list[str]) -> Iterator[Document]:
    for file in dict.fromkeys(file for path in paths for file in yaml_files(path)):
        try:
            yield from documents.read(file, split_lists=True)
        except Mistakes as error:
            mistakes += error.mistakes


def yaml_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if path.exists() else []
    # Hidden entries are editors' drafts, and the second copy in a Kubernetes ConfigMap.
    return sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in (".yaml", ".yml")
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
