"""Loads policies. It imports little, since `audit` needs no more of the configuration."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from gatekeeper.config import documents
from gatekeeper.config.documents import Document, Mistakes
from gatekeeper.rules import policy_checks
from gatekeeper.rules.policy import Policy
from gatekeeper.rules.reads import Read, is_read
from gatekeeper.rules.rulebook import Rulebook


def load_policies(path: Path) -> dict[str, Policy]:
    """The policies of a file or a directory, with no configuration to check them against."""
    return load_with_reads(path)[0]


def load_with_reads(path: Path) -> tuple[dict[str, Policy], list[str]]:
    mistakes: list[str] = []
    reads: list[str] = []
    found = gather([path], None, mistakes, reads)
    if mistakes or not (found or reads):
        nothing = f"{path}: there is no .yaml policy there. Give a directory of policies."
        raise Mistakes(mistakes or [nothing])
    return {action: policy for action, (policy, _) in found.items()}, reads


def gather(
    paths: Iterable[Path],
    directory: Rulebook | None,
    mistakes: list[str],
    reads: list[str] | None = None,
) -> dict[str, tuple[Policy, Document]]:
    """The actions that only read are added to `reads`, and are not among the policies."""
    found: dict[str, tuple[Policy | Read, Document]] = {}
    for document in _policy_documents(paths, mistakes):
        model: type[Policy | Read] = Read if is_read(document.value) else Policy
        policy, own = document.examine(model)
        if isinstance(policy, Policy) and directory:
            # What is left of a policy with mistakes may seem to name too few people.
            check = policy_checks.unknown_names if own else policy_checks.mistakes
            own += list(check(directory, policy))
        if policy and policy.action in found:
            other = found[policy.action][1].at(("action",), "remove one of them.")
            own.append((("action",), f"{policy.action} has a policy already, at {other}"))
        elif policy:
            found[policy.action] = policy, document
        mistakes += document.report(own)
    if reads is not None:
        reads += [action for action, (read, _) in found.items() if isinstance(read, Read)]
    return {action: (p, at) for action, (p, at) in found.items() if isinstance(p, Policy)}


def _policy_documents(paths: Iterable[Path], mistakes: list[str]) -> Iterator[Document]:
    for file in dict.fromkeys(file for path in paths for file in yaml_files(path)):
        try:
            yield from documents.read(file, split_lists=True)
        except Mistakes as error:
            mistakes += error.mistakes


def yaml_files(path: Path) -> list[Path]:
    return [file for file in _all_yaml(path) if not _holds_cases(file)]


def case_files(path: Path) -> list[Path]:
    """Those in a directory of policies, or the ones that are named after a file of them."""
    if path.is_dir():
        return [file for file in _all_yaml(path) if _holds_cases(file)]
    beside = (file for file in sorted(path.parent.iterdir()) if _holds_cases(file))
    return [file for file in beside if Path(file.stem).stem == path.stem]


def _holds_cases(file: Path) -> bool:
    return file.name.lower().endswith((".cases.yaml", ".cases.yml"))


def _all_yaml(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if path.exists() else []
    # Hidden entries are editors' drafts, and the second copy in a Kubernetes ConfigMap.
    return sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in (".yaml", ".yml")
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
