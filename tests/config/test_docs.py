"""The examples in the docs load as they stand."""

import re
from pathlib import Path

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
