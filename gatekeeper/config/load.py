"""Loads the configuration and its policies, and checks them against each other."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from gatekeeper.config import documents
from gatekeeper.config.documents import Document, Mistakes
from gatekeeper.config.settings import Settings
from gatekeeper.rules.policy import Policy
from gatekeeper.rules.rulebook import Person, Rulebook, Timing


@dataclass(frozen=True)
class Configuration:
    settings: Settings
    rulebook: Rulebook
    warnings: list[str]


def load(path: Path) -> Configuration:
    document = settings_document(path)
    document.read_environment()
    return assemble(document.as_(Settings).relative_to(path.parent), document)


def load_storage(path: Path) -> Settings:
    """Only where the database and the key are, so that a stop needs no destination's secret."""
    document = settings_document(path)
    document.keep_only({"database", "signing_key"})
    document.read_environment()
    return document.as_(Settings).relative_to(path.parent)


def assemble(settings: Settings, source: Document) -> Configuration:
    mistakes: list[str] = []
    policies = _policies(settings.policies, source, mistakes)
    rulebook = Rulebook(
        policies={action: policy for action, (policy, _) in policies.items()},
        people={name: Person(groups=person.groups) for name, person in settings.people.items()},
        fallback=settings.fallback,
        destinations={
            name: Timing.model_validate(
                d.model_dump(include={"timeout", "dedupes_for"}, exclude_none=True)
            )
            for name, d in settings.destinations.items()
        },
    )
    mistakes += [source.at(*m) for m in rulebook.unknown_people("fallback", settings.fallback)]
    for policy, document in policies.values():
        mistakes += [document.at(*mistake) for mistake in rulebook.mistakes(policy)]
    if mistakes:
        raise Mistakes(mistakes)
    warnings = [
        document.at(*warning)
        for policy, document in policies.values()
        for warning in rulebook.warnings(policy)
    ]
    warnings += [
        source.at(("people", name), f"this release tells {name} in the console only.")
        for name, person in settings.people.items()
        if person.slack or person.email
    ]
    return Configuration(settings, rulebook, warnings)


def settings_document(path: Path) -> Document:
    if not path.exists():
        raise Mistakes([f"{path}: there is no such file. `gatekeeper init` writes one."])
    first, *others = documents.read(path) or [Document(path, {})]
    if others:
        raise Mistakes([others[0].at((), "the configuration is one document. Remove the ---.")])
    return first


def _policies(
    paths: Iterable[Path], source: Document, mistakes: list[str]
) -> dict[str, tuple[Policy, Document]]:
    found: dict[str, tuple[Policy, Document]] = {}
    for document in _policy_documents(paths, source, mistakes):
        try:
            policy = document.as_(Policy)
        except Mistakes as error:
            mistakes += error.mistakes
            continue
        if policy.action in found:
            other = found[policy.action][1].at(("action",), "remove one of them.")
            mistakes.append(
                document.at(("action",), f"{policy.action} has a policy already, at {other}")
            )
        found[policy.action] = policy, document
    return found


def _policy_documents(
    paths: Iterable[Path], source: Document, mistakes: list[str]
) -> list[Document]:
    found = []
    for path in paths:
        files = _yaml_files(path) if path.is_dir() else [path] if path.exists() else []
        if not files:
            mistakes.append(source.at(("policies",), f"there is no .yaml policy at {path}."))
        for file in files:
            try:
                found += documents.read(file)
            except Mistakes as error:
                mistakes += error.mistakes
    return found


def _yaml_files(directory: Path) -> list[Path]:
    # Hidden entries are editors' drafts, and the second copy in a Kubernetes ConfigMap.
    return sorted(
        file
        for file in directory.rglob("*")
        if file.suffix.lower() in (".yaml", ".yml")
        and not any(part.startswith(".") for part in file.relative_to(directory).parts)
    )
