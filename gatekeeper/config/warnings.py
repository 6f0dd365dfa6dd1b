"""What is valid in a configuration, and yet is seldom meant."""

from collections.abc import Iterator

from gatekeeper.config.hosts import is_private
from gatekeeper.config.settings import Settings
from gatekeeper.rules.errors import did_you_mean
from gatekeeper.rules.rulebook import Rulebook
from gatekeeper.rules.schema import Mistake


def warnings_about(settings: Settings, rulebook: Rulebook) -> Iterator[Mistake]:
    yield from _idle(settings, rulebook)
    yield from _exposed(settings)
    if settings.retention:
        yield from settings.retention.warnings(rulebook.policies.values())


def _idle(settings: Settings, rulebook: Rulebook) -> Iterator[Mistake]:
    for name, person in settings.people.items():
        key = next((channel for channel in person.channels if getattr(person, channel, None)), None)
        if key and not rulebook.wakes(name):
            yield ("people", name), f'{name} is told in the console only. Add the "{key}" key.'
    policies = rulebook.policies.values()
    needed = {name for p in policies for _, t in p.sources_of_terms() for name in t.reviewers}
    for name in settings.reviewers.keys() - needed:
        hint = did_you_mean(name, needed)
        yield ("reviewers", name), f'no policy names "{name}", so it is never called.{hint}'


def _exposed(settings: Settings) -> Iterator[Mistake]:
    clear = "crosses the network in the clear."
    if settings.url and not is_private(settings.url):
        yield ("url",), "nobody can sign in there. Put https in front of it."
    if (kafka := settings.kafka) and kafka.sasl and not kafka.tls:
        exposed = "the password" if kafka.sasl.mechanism == "PLAIN" else "every event"
        yield ("kafka", "sasl"), f'without "tls", {exposed} {clear}'
    for name, webhook in settings.webhooks.items():
        if not is_private(webhook.url.get_secret_value()):
            yield ("webhooks", name), f"without https, each message {clear}"
