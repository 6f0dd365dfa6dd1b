"""Loads the configuration and its policies, and checks them against each other."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from gatekeeper.channels.plugin import channel_of
from gatekeeper.config import documents
from gatekeeper.config.destinations import type_the_bodies
from gatekeeper.config.documents import Document, Mistakes
from gatekeeper.config.people import PersonSettings
from gatekeeper.config.plugins import plugin_mistakes
from gatekeeper.config.policies import gather, yaml_files
from gatekeeper.config.settings import Settings
from gatekeeper.config.warnings import warnings_about
from gatekeeper.rules import policy_checks
from gatekeeper.rules.canary import POLICY, Canary
from gatekeeper.rules.rulebook import EMAIL, SLACK, Person, Rulebook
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
    if mistakes := document.report(plugin_mistakes(settings, path.parent)):
        raise Mistakes(mistakes + _mistakes_in_policies_alone(document))
    return assemble(settings.relative_to(path.parent), document)


def load_only(path: Path, *keys: str) -> Settings:
    """These keys, and defaults for the rest, so that a command needs no other secret."""
    return _only(settings_document(path), keys)


def load_storage(path: Path) -> Settings:
    return load_only(path, "database", "signing_key")


def load_policy_paths(path: Path) -> list[Path]:
    document = settings_document(path)
    paths = _only(document, ["policies"]).policies
    # A file that holds only `formats` has no directory of policies beside it yet.
    return [found for found in paths if document.value or found.exists()]


def load_people(path: Path) -> Settings:
    """`people` and `fallback`, for a hint. Whichever has a mistake is left empty."""
    document = settings_document(path)
    document.keep_only({"people", "fallback"})
    return document.examine(Settings)[0] or Settings()


def _only(document: Document, keys: Collection[str]) -> Settings:
    document.keep_only(keys)
    document.read_environment()
    return document.as_(Settings).relative_to(document.path.parent)


def assemble(settings: Settings, source: Document) -> Configuration:
    directory = Rulebook(
        people={name: _person(person, settings) for name, person in settings.people.items()},
        rotas=settings.rotas,
        fallback=settings.fallback,
        timezone=settings.timezone,
        socket=bool(settings.slack and settings.slack.app_token),
        destinations={name: own.contract() for name, own in settings.destinations.items()},
        sources=_sources(settings),
        feeds=tuple(settings.kafka.feeds) if settings.kafka else (),
        webhooks={name: webhook.feeds for name, webhook in settings.webhooks.items()},
        called_reviewers=tuple(settings.reviewers),
        limits=settings.limits,
        canary=settings.canary and Canary(every_ms=settings.canary.every, policy=POLICY),
    )
    mistakes = source.report(policy_checks.unknown_people(directory, "fallback", settings.fallback))
    mistakes += [
        source.at(("slack", "channels", name), why)
        for name in (settings.slack.channels if settings.slack else ())
        for _, why in policy_checks.unknown_people(directory, "channels", (name,))
    ]
    mistakes += [
        source.at(("policies",), f'there is no .yaml file at {path}. Add one, or fix "policies".')
        for path in settings.policies
        if not yaml_files(path)
    ]
    reads: list[str] = []
    policies = gather(settings.policies, directory, mistakes, reads)
    if mistakes:
        raise Mistakes(mistakes)
    gated = {action: policy for action, (policy, _) in policies.items()}
    rulebook = directory.replacing(policies=gated, reads=tuple(sorted(reads)))
    warnings = [
        warning
        for policy, document in policies.values()
        for warning in document.report(policy_checks.warnings(rulebook, policy))
    ]
    if not (policies or reads):
        warnings.append(source.at(("policies",), "the files are empty, so all is refused."))
    warnings += source.report(warnings_about(settings, rulebook))
    return Configuration(settings, rulebook, warnings)


def _person(person: PersonSettings, settings: Settings) -> Person:
    usable = {SLACK: settings.slack and person.slack, EMAIL: settings.email and person.email}
    own = [channel_of(name) for name in person.notified_by if name in settings.notifiers]
    return Person(
        groups=person.groups,
        channels=(*(channel for channel in person.channels if usable.get(channel)), *own),
        timezone=person.timezone,
        roles=person.roles,
    )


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
    type_the_bodies(first)
    return first


def _mistakes_in_policies_alone(source: Document) -> list[str]:
    """What can be said of the policies while the configuration that they depend on is wrong."""
    source.keep_only({"policies"})
    settings, _ = source.examine(Settings)
    mistakes: list[str] = []
    if settings:
        gather(settings.relative_to(source.path.parent).policies, None, mistakes)
    return mistakes
