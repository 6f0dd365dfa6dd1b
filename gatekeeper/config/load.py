"""Loads the configuration and its policies, and checks them against each other."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from gatekeeper.config import documents
from gatekeeper.config.documents import Document, Mistakes
from gatekeeper.config.settings import Settings
from gatekeeper.readers.mapping import FieldMapping
from gatekeeper.rules.policy import Policy
from gatekeeper.rules.rulebook import Person, Rulebook, Timing
from gatekeeper.rules.watching import Source, token_source, topic_source


@dataclass(frozen=True)
class Configuration:
    settings: Settings
    rulebook: Rulebook
    warnings: list[str]


def load(path: Path) -> Configuration:
    document = settings_document(path)
    document.read_environment()
    try:
        settings = document.as_(Settings)
    except Mistakes as error:
        raise Mistakes(error.mistakes + _mistakes_in_policies_alone(document)) from None
    return assemble(settings.relative_to(path.parent), document)


def load_storage(path: Path) -> Settings:
    """Only where the database and the key are, so that a stop needs no destination's secret."""
    document = settings_document(path)
    document.keep_only({"database", "signing_key"})
    document.read_environment()
    return document.as_(Settings).relative_to(path.parent)


def load_formats(path: Path) -> tuple[FieldMapping, ...]:
    """Only the field mappings, so that an audit needs no secret."""
    document = settings_document(path)
    document.keep_only({"formats"})
    document.read_environment()
    return document.as_(Settings).formats


def load_people(path: Path) -> list[str]:
    document = settings_document(path)
    document.keep_only({"people"})
    settings, _ = document.examine(Settings)
    return list(settings.people) if settings else []


def assemble(settings: Settings, source: Document) -> Configuration:
    directory = Rulebook(
        people={name: Person(groups=person.groups) for name, person in settings.people.items()},
        fallback=settings.fallback,
        destinations={
            name: Timing.model_validate(
                d.model_dump(include={"timeout", "dedupes_for"}, exclude_none=True)
            )
            for name, d in settings.destinations.items()
        },
        sources=_sources(settings),
        feeds=tuple(settings.kafka.feeds) if settings.kafka else (),
    )
    mistakes = source.report(directory.unknown_people("fallback", settings.fallback))
    mistakes += [
        source.at(("policies",), f'there is no .yaml file at {path}. Add one, or fix "policies".')
        for path in settings.policies
        if not _yaml_files(path)
    ]
    policies = _policies(settings.policies, directory, mistakes)
    if mistakes:
        raise Mistakes(mistakes)
    rulebook = directory.model_copy(update={"policies": {a: p for a, (p, _) in policies.items()}})
    warnings = [
        warning
        for policy, document in policies.values()
        for warning in document.report(rulebook.warnings(policy))
    ]
    if not policies:
        warnings.append(source.at(("policies",), "the files are empty, so all is refused."))
    warnings += [
        source.at(("people", name), f"this version tells {name} in the console only.")
        for name, person in settings.people.items()
        if person.slack or person.email
    ]
    if (kafka := settings.kafka) and kafka.sasl and not kafka.tls:
        exposed = "the password" if kafka.sasl.mechanism == "PLAIN" else "every event"
        warning = f'without "tls", {exposed} crosses the network in the clear.'
        warnings.append(source.at(("kafka", "sasl"), warning))
    return Configuration(settings, rulebook, warnings)


def _sources(settings: Settings) -> dict[str, Source]:
    tokens = {
        token_source(name): Source.model_validate(source.model_dump())
        for name, source in settings.sources.items()
    }
    topics = settings.kafka.topics if settings.kafka else {}
    return tokens | {topic_source(name): source for name, source in topics.items()}


def settings_document(path: Path) -> Document:
    if not path.exists():
        raise Mistakes([f"{path}: there is no such file. `gatekeeper init` writes one."])
    first, *others = documents.read(path) or [Document(path, {})]
    if others:
        raise Mistakes([others[0].at((), "the configuration is one document. Remove the ---.")])
    return first


def load_policies(path: Path) -> dict[str, Policy]:
    """The policies of a file or a directory, with no configuration to check them against."""
    mistakes: list[str] = []
    found = _policies([path], None, mistakes)
    if mistakes or not found:
        nothing = f"{path}: there is no .yaml policy there. Give a directory of policies."
        raise Mistakes(mistakes or [nothing])
    return {action: policy for action, (policy, _) in found.items()}


def _mistakes_in_policies_alone(source: Document) -> list[str]:
    """What can be said of the policies while the configuration that they depend on is wrong."""
    source.keep_only({"policies"})
    settings, _ = source.examine(Settings)
    mistakes: list[str] = []
    if settings:
        _policies(settings.relative_to(source.path.parent).policies, None, mistakes)
    return mistakes


def _policies(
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
    for file in dict.fromkeys(file for path in paths for file in _yaml_files(path)):
        try:
            yield from documents.read(file, split_lists=True)
        except Mistakes as error:
            mistakes += error.mistakes


def _yaml_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if path.exists() else []
    # Hidden entries are editors' drafts, and the second copy in a Kubernetes ConfigMap.
    return sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in (".yaml", ".yml")
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
