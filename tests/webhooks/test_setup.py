"""Mistakes in `webhooks` and `reviewers`, and `gatekeeper check --live`."""

import json
import re
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from gatekeeper.cli import app
from gatekeeper.config.documents import Mistakes
from gatekeeper.config.load import load
from tests.support.bank import refusal
from tests.support.listener import PATH_TOKEN, new_secret
from tests.support.setup import PAYMENTS, write_configuration

DOCS = Path(__file__).parents[2] / "docs/platform"
POLICY = PAYMENTS | {"destination": "caller", "reviewers": ["fraud"]}
SOUND = {"url": f"https://hooks.example.com/{PATH_TOKEN}", "secret": new_secret()}


@pytest.mark.parametrize(
    ("key", "given", "said"),
    [
        ("webhooks", {"secret": "hunter2-hunter2-hunter2-hunter2"}, "give whsec_ and then 24"),
        ("webhooks", {"secret": "whsec_hunter2A"}, "24 to 64 random bytes"),
        ("webhooks", {"secret": []}, "must not be empty"),
        ("webhooks", {"feeds": "decision"}, "'decisions' or 'findings'"),
        ("webhooks", {"url": PATH_TOKEN}, "give a whole URL"),
        ("webhooks", {"timeout": "5m"}, "at most 1m"),
        ("reviewers", {"url": f"http://fraud.example.com/{PATH_TOKEN}"}, "could answer PASS"),
    ],
)
def test_a_mistake_is_named_and_its_value_is_not_shown(tmp_path, key, given, said):
    with pytest.raises(Mistakes, match=said) as refused:
        load(write_configuration(tmp_path, [POLICY], **{key: {"fraud": SOUND | given}}))

    assert not re.search(f"hunter2|{PATH_TOKEN}", refused.value.message)


def test_a_reviewer_that_no_policy_names_and_a_webhook_in_the_clear_are_warned_of(tmp_path):
    clear = SOUND | {"url": "http://crm.example.com/"}
    path = write_configuration(tmp_path, [POLICY], reviewers={"frod": SOUND}, webhooks={"a": clear})

    warnings = "\n".join(load(path).warnings)

    assert 'no policy names "frod", so it is never called. Did you mean "fraud"?' in warnings
    assert "without https" in warnings


def test_a_live_check_pings_each_endpoint_and_says_what_to_fix(tmp_path, listeners):
    crm, moved, gone, fraud = (listeners() for _ in range(4))
    moved.will(refusal(308, Location=crm.url))
    fraud.will(refusal(401))
    gone.close()
    webhooks = {"crm": crm.settings(), "moved": moved.settings(), "gone": gone.settings()}
    path = write_configuration(
        tmp_path, [POLICY], webhooks=webhooks, reviewers={"fraud": fraud.settings()}
    )

    result = CliRunner().invoke(app, ["check", "--config", str(path), "--live", "--json"])

    trials = {trial["what"]: trial for trial in json.loads(result.stdout)["trials"]}
    assert (result.exit_code, trials["Webhook crm"]["ok"]) == (1, True)
    assert [message["type"] for message in crm.messages] == ["ping"]
    assert "follows no redirect" in trials["Webhook moved"]["message"]
    assert "connection refused" in trials["Webhook gone"]["message"]
    assert 'the same "secret"' in trials["Reviewer fraud"]["message"]
    assert PATH_TOKEN not in result.output


@pytest.mark.parametrize("key", ["webhooks", "reviewers"])
def test_the_docs_example_loads(tmp_path, key):
    page = (DOCS / f"{key}.md").read_text()
    example = re.sub(r"\$\{\w+\}", new_secret(), re.search(r"```yaml\n(.*?)```", page, re.S)[1])

    settings = load(write_configuration(tmp_path, [POLICY], **yaml.safe_load(example))).settings

    assert getattr(settings, key)
