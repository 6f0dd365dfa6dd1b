"""The settings, the manifest, and what `check --live` finds."""

import json
import re
from pathlib import Path

import pytest
import yaml

from gatekeeper.client import loop
from gatekeeper.config.load import load
from gatekeeper.config.settings import Settings
from gatekeeper.rules.errors import BadInput
from gatekeeper.slack.check import trials
from tests.support.served import Served, gatekeeper
from tests.support.setup import PAYMENTS, write_configuration
from tests.support.slack import CHANNEL, DANA, ELSEWHERE, LEE, PEOPLE, SAM

PAGE = Path(__file__).parents[2] / "docs/platform/slack.md"


def faults(slack_settings, **more):
    found = loop.block_on(trials(Settings(**{"people": PEOPLE} | more, slack=slack_settings)))
    assert found
    return {trial.what: trial.message for trial in found if not trial.ok}


def test_a_sound_set_up_passes_and_no_socket_is_opened(real_time_slack):
    slack = real_time_slack

    assert faults(slack.settings(channels={"payments": CHANNEL, "sam": CHANNEL})) == {}
    assert [len(slack.messages[to]) for to in (DANA, LEE, SAM, CHANNEL)] == [1] * 4
    assert len(slack.tickets) == 1  # never used


def test_each_fault_says_what_to_fix(real_time_slack):
    slack = real_time_slack
    assert 'into "bot_token"' in faults(slack.settings(bot_token="xoxb-old"))["Slack token"]

    slack.scopes.remove("commands")
    slack.members.remove(LEE)
    found = faults(slack.settings(app_token="xapp-old", channels={"payments": ELSEWHERE}))

    assert found.pop("Slack scopes").startswith("Add commands under OAuth & Permissions")
    assert "check the ID" in found.pop("Slack to lee")
    assert "/invite @Gatekeeper" in found.pop("Slack channel for payments")
    assert 'into "app_token"' in found.pop("Slack socket")
    assert found == {}


def test_tokens_of_two_apps_are_found_out(real_time_slack):
    real_time_slack.app = "A0OTHER"

    assert "two different apps" in faults(real_time_slack.settings())["Slack socket"]


def test_a_real_gates_request_url_is_tried(tmp_path, database, bank, real_time_slack):
    signed = real_time_slack.settings(signed=True)
    other = signed | {"signing_secret": "another-apps-secret"}

    with Served(tmp_path, database, bank) as served:
        real_time_slack.add_to(served.config, signed=True)
        url = served.start().url
        assert faults(signed, url=url, people={}) == {}
        assert "HTTP 401" in faults(other, url=url, people={})["Slack request URL"]
    assert 'Set "url"' in faults(signed, people={})["Slack request URL"]


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ({"app_token": None}, 'give either "app_token"'),
        ({"signing_secret": "sesame" * 4}, 'give either "app_token"'),
        ({"bot_token": "xapp-sesame"}, "starts with xoxb-"),
        ({"app_token": "xoxb-sesame"}, "starts with xapp-"),
        ({"channels": {"payments": "#payments"}}, "give a channel ID"),
        ({"api_url": "http://slack.invalid/api/"}, "give an https URL"),
    ],
)
def test_a_mistake_is_explained_and_no_secret_is_echoed(tmp_path, given, advice):
    slack = {"bot_token": "xoxb-sesame", "app_token": "xapp-sesame"} | given
    config = write_configuration(tmp_path, [PAYMENTS | {"destination": "caller"}], slack=slack)

    with pytest.raises(BadInput, match=advice) as refusal:
        load(config)
    assert "sesame" not in refusal.value.message


def test_the_manifest_asks_for_two_scopes_and_fits_either_way_in():
    socket = json.loads(gatekeeper("slack-manifest").stdout)
    signed = json.loads(gatekeeper("slack-manifest", "--url", "https://gate.invalid/").stdout)

    assert socket["oauth_config"] == {"scopes": {"bot": ["chat:write", "commands"]}}
    assert socket["settings"]["socket_mode_enabled"]
    assert not signed["settings"]["socket_mode_enabled"]
    assert signed["settings"]["interactivity"]["request_url"] == "https://gate.invalid/slack"
    assert signed["features"]["slash_commands"][0]["url"] == "https://gate.invalid/slack"
    assert gatekeeper("slack-manifest", "--url", "http://gate.invalid").returncode == 2


def test_the_pages_example_loads(tmp_path, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-1\n")
    monkeypatch.setenv("SLACK_APP_TOKEN", "xapp-1")
    [example] = re.findall(r"```yaml\n(.*?)```", PAGE.read_text(), re.DOTALL)
    policy = PAYMENTS | {"destination": "caller"}

    rulebook = load(write_configuration(tmp_path, [policy], **yaml.safe_load(example))).rulebook

    assert rulebook.channels("dana") == ("slack",)
