"""What `gatekeeper check` and `check --live` say of PagerDuty."""

import asyncio
import json
import re
import threading
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from gatekeeper import BadInput
from gatekeeper.config.load import load
from gatekeeper.pagerduty import api, check
from tests.support.pagerduty import TOKEN, Entry, PagerDuty, error, rate_limited
from tests.support.postgres import free_port
from tests.support.served import ROOT, gatekeeper
from tests.support.setup import PAYMENTS, write_configuration

POLICY = PAYMENTS | {"destination": "caller", "notify": ["primary"]}


@pytest.fixture
def trial(tmp_path, settings):
    def trial(**pagerduty):
        settings["pagerduty"] |= pagerduty
        loaded = load(write_configuration(tmp_path, [POLICY], **settings)).settings
        [found] = asyncio.run(check.trials(loaded))
        assert found.what == "PagerDuty rota primary"
        assert TOKEN not in found.message + repr(loaded)
        return "ok: " * found.ok + found.message

    return trial


def on_call(email, **more):
    today = datetime.now(UTC).replace(microsecond=0)
    return Entry(email, today - timedelta(days=1), today + timedelta(days=1), **more)


def test_it_says_who_is_on_call_and_until_when(trial, pagerduty):
    pagerduty.entries = [dana := on_call("dana@example.com"), Entry("lee@example.com")]

    assert trial() == f"ok: On call: dana and lee, until {dana.end:%Y-%m-%dT%H:%M:%S}Z."


def test_the_example_in_the_docs_passes_the_command(tmp_path, pagerduty):
    example = re.search(
        r"```yaml\n(pagerduty:.*?)```", (ROOT / "docs/platform/people.md").read_text(), re.DOTALL
    )
    settings = yaml.safe_load(example[1])
    settings["pagerduty"]["api_url"] = pagerduty.url
    config = write_configuration(tmp_path, [POLICY], listen=f"127.0.0.1:{free_port()}", **settings)
    pagerduty.entries = [Entry("dana@example.com", policy="PABC123")]

    done = gatekeeper("check", "--live", "--config", config, PAGERDUTY_TOKEN=TOKEN)

    assert re.search(r"PagerDuty rota primary +ok +On call: dana\.", done.stdout), done.stderr


@pytest.mark.parametrize(
    ("entries", "said"),
    [
        ([], "PagerDuty has nobody on call. Check the ID"),
        ([on_call("dana@example.com"), on_call("kim@example.com")], "PagerDuty has kim@example"),
        (
            [on_call("dana@example.com", schedule="PPAY123", policy="PREAL99")],
            "PPAY123 is a schedule. Give an escalation policy that uses it: PREAL99.",
        ),
        ([on_call("dana@example.com")] * 1001, "PagerDuty's answer is over 10 pages long"),
    ],
)
def test_a_rota_that_would_miss_someone_fails(trial, pagerduty, entries, said):
    pagerduty.entries = entries

    assert trial().startswith(said)


def test_an_answer_about_another_policy_names_nobody(trial, pagerduty):
    other = on_call("dana@example.com", policy="POTHER1").shown(UTC, users=True)
    pagerduty.will((200, json.dumps({"oncalls": [other], "more": False}), {}))

    assert trial().startswith("PagerDuty has nobody on call")


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (error(403, 2010, f"Access Denied to {TOKEN}"), "PagerDuty answered HTTP 403. Give a key"),
        (rate_limited(ratelimit_reset="soon"), "PagerDuty's rate limit was reached"),
        ((200, "<html>Sign in to the guest network</html>", {}), "The answer is not a list"),
        ((200, '{"oncalls": [{"user": null}], "more": false}', {}), "The answer is not a list"),
        ((200, '{"x":' + "[" * 100_000, {}), "The answer is not a list"),
        ((200, '{"oncalls": [], "more": true}', {}), "PagerDuty's answer is over 10 pages"),
        ((200, " " * (api.PAGE_BYTES + 1), {}), "A page from PagerDuty is over 2 MiB"),
    ],
    ids=["403", "429", "html", "no user", "deep", "endless", "huge"],
)
def test_an_unusable_answer_is_named(trial, pagerduty, answer, said):
    pagerduty.outage = answer

    assert trial().startswith(said)


def test_a_wrong_key_and_a_wrong_address_are_named(trial):
    assert trial(token="another").startswith('PagerDuty answered HTTP 401. Check that "token"')
    assert trial(api_url=f"http://127.0.0.1:{free_port()}").startswith("PagerDuty could not be")


def test_a_redirect_is_not_followed(trial, pagerduty):
    elsewhere = PagerDuty()
    pagerduty.will((307, "", {"Location": f"{elsewhere.url}/oncalls"}))

    said = trial()
    elsewhere.close()

    assert (said, elsewhere.requests) == ('PagerDuty answered HTTP 307. Check "api_url".', [])


def test_silence_is_given_up_on(trial, pagerduty, monkeypatch):
    monkeypatch.setattr(api, "TIMEOUT_SECONDS", 0.1)
    pagerduty.will(lambda: over.wait(5) and None)
    over = threading.Event()

    assert trial() == "PagerDuty did not answer within 0.1 s."
    over.set()


@pytest.mark.parametrize(
    ("key", "value", "said"),
    [
        ("api_url", "http://pagerduty.example.com", "give an https URL"),
        ("api_url", "https://pagerduty.example.com/oncalls", "with no path"),
        ("token", f"Token token={TOKEN}", "give a REST API key alone"),
    ],
)
def test_a_mistake_in_the_settings_is_refused(tmp_path, settings, key, value, said):
    settings["pagerduty"][key] = value

    with pytest.raises(BadInput, match=said) as refusal:
        load(write_configuration(tmp_path, [POLICY], **settings))

    assert TOKEN not in refusal.value.message
