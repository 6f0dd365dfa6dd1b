"""How these destinations are configured, and their page."""

import re

import pytest
import yaml

from gatekeeper.testing import TestGate
from tests.config.conftest import POLICY, files  # noqa: F401
from tests.support.served import ROOT

# ruff: noqa: F811

PAGE = (ROOT / "docs/platform/messaging.md").read_text()
EXAMPLES = {
    name: destination
    for example in re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
    for name, destination in yaml.safe_load(example)["destinations"].items()
}
SECRETS = {"MAIL_PASSWORD": "sesame", "STATUS_BOT_TOKEN": "xoxb-status", "KAFKA_PASSWORD": "sesame"}


def settings(destinations=EXAMPLES, **more):
    people = {"people": {"dana": {}}, "fallback": ["dana"]}
    return yaml.safe_dump(people | {"destinations": destinations} | more)


@pytest.fixture
def secrets(monkeypatch):
    for name, value in SECRETS.items():
        monkeypatch.setenv(name, value)


@pytest.mark.usefixtures("secrets")
def test_the_pages_examples_load_and_need_no_secret_in_a_test(files, monkeypatch):
    rulebook = files.load(POLICY + "destination: support-mail", settings()).rulebook
    assert not any(secret in str(rulebook.document) for secret in SECRETS.values())
    for name in SECRETS:
        monkeypatch.delenv(name)
    args = {"invoice": "A-7", "to": "ada@example.org", "subject": "Paid", "body": "Thank you."}

    with TestGate() as gate:
        gate.client().request("payments.transfer", args, run="run")
        gate.advance()

        assert gate.received("support-mail") == [args]


@pytest.mark.usefixtures("secrets")
@pytest.mark.parametrize(
    "own",
    [
        {"email": {"host": "127.0.0.1", "sender": "Support@example.com"}},
        {"slack": {"bot_token": "xoxb-status", "app_token": "xapp-1"}},
        {"kafka": {"brokers": "127.0.0.1:1", "topics": {"orders": {}}}},
        {"kafka": {"brokers": "127.0.0.1:1", "topics": {"events": {}}, "decisions": "orders"}},
    ],
)
def test_no_destination_lets_an_agent_speak_as_the_gate(files, own):
    [mistake] = files.mistakes(settings=settings(**own))

    assert "so an agent could fake" in mistake


@pytest.mark.usefixtures("secrets")
@pytest.mark.parametrize(
    ("name", "key", "value", "said"),
    [
        ("support-mail", "to", "{args.name}@example.com", "give a plain address, or one argument"),
        ("support-mail", "subject", "Hi\nBcc: eve@example.net", "on one line"),
        ("support-mail", "dedupes_for", "24h", 'unknown key "dedupes_for"'),
        ("status", "channel", "{args.channel}", "give a channel ID"),
        ("orders", "topic", "{args.topic}", "is no Kafka name"),
    ],
)
def test_only_the_configuration_says_where_and_none_claims_to_dedupe(files, name, key, value, said):
    [mistake] = files.mistakes(settings=settings({name: EXAMPLES[name] | {key: value}}))

    assert said in mistake
