"""The examples in the docs load as they stand, and the docs name every key."""

import re
from pathlib import Path

import pytest

from gatekeeper.channels.plugin import NotifierSettings
from gatekeeper.config.email import EmailSettings
from gatekeeper.config.kafka import KafkaSettings, SaslSettings, TlsSettings
from gatekeeper.config.oidc import OidcSettings
from gatekeeper.config.people import PersonSettings
from gatekeeper.config.settings import Settings
from gatekeeper.destinations.http_settings import HttpReadBack, HttpSettings
from gatekeeper.destinations.plugin import PluginDestinationSettings
from gatekeeper.rules.accounts import Budget
from gatekeeper.rules.policy import Policy, Rule
from gatekeeper.rules.rota import Override, Rota
from gatekeeper.rules.undo import Undo
from gatekeeper.rules.watching import Burst, Source
from tests.config.conftest import POLICY

DOCS = Path(__file__).parents[2] / "docs"


def examples(page):
    return re.findall(r"```yaml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_examples_load_together(files, monkeypatch):
    monkeypatch.setenv("BANK_KEY", "sesame")
    [settings] = examples("reference/configuration.md")

    rulebook = files.load(
        "---\n".join(examples("reference/policies.md") + examples("platform/budgets.md")), settings
    ).rulebook

    assert list(rulebook.policies) == ["payments.transfer", "mail.send", "refunds.issue"]
    assert rulebook.everyone(rulebook.names("payments.transfer")) == ("dana", "lee")


def test_the_example_of_an_undo_loads_with_no_warning(files, monkeypatch):
    monkeypatch.setenv("BANK_KEY", "sesame")

    loaded = files.load(examples("on-call/rewind.md")[0], examples("reference/configuration.md")[0])

    assert loaded.rulebook.policies["payments.transfer"].undo.action == "payments.refund"
    assert not [warning for warning in loaded.warnings if "undo" in str(warning)]


def test_the_example_of_people_loads(files):
    people = examples("platform/people.md")[0]

    rulebook = files.load(POLICY + "notify: [primary, payments]", people).rulebook

    assert rulebook.members("primary")[:2] == ("dana", "lee")


@pytest.mark.parametrize(
    ("page", "models"),
    [
        ("reference/configuration.md", [Settings]),
        ("platform/destinations.md", [HttpSettings, HttpReadBack]),
        ("platform/plugins.md", [PluginDestinationSettings, NotifierSettings]),
        ("platform/people.md", [PersonSettings, Rota, Override]),
        ("reference/configuration.md", [Source, KafkaSettings, TlsSettings, SaslSettings]),
        ("platform/email.md", [EmailSettings]),
        ("platform/access.md", [OidcSettings]),
        ("reference/policies.md", [Policy, Rule, Burst]),
        ("on-call/rewind.md", [Undo]),
        ("platform/budgets.md", [Budget]),
    ],
)
def test_every_key_is_documented(page, models):
    text = (DOCS / page).read_text()

    assert [key for model in models for key in model.model_fields if f"`{key}`" not in text] == []
