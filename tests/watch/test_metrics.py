"""What `/metrics` says of a story, and what it keeps out."""

from gatekeeper.api.metrics import monitor as monitor_metrics
from gatekeeper.gate import incidents
from tests.monitor.logs import PUBLISH, Log, tell
from tests.report.conftest import PAY, Scraper
from tests.support.bank import Answer, refusal


def test_counters_are_there_at_zero_before_anything_happens(story):
    metric = Scraper(story.start(hold="0s", reviewers=["fraud"]))
    before = {(s.name, *s.labels.values()): s.value for s in metric.samples()}

    effect = story.pay()
    story.fraud.review(effect.id, "PASS", digest=effect.digest)
    story.advance()

    rose = [s for s in metric.samples() if s.name.endswith("_total") and PAY in s.labels.values()]
    rose = {(s.name, *s.labels.values()) for s in rose if s.value}
    assert len(rose) > 5
    assert {key: before.get(key) for key in rose} == dict.fromkeys(rose, 0)


def test_an_effect_is_attempted_once_however_often_it_is_tried(story):
    metric = Scraper(story.start(hold="0s"))
    story.bank.will(refusal(429), refusal(429))

    story.pay()
    story.advance(minutes=1)

    assert metric("records_total")[PAY, "sending"] == 3
    assert metric("effects_attempted_total") == {(PAY,): 1}


def test_a_doubt_ages_from_when_it_arose_until_it_is_resolved(gate):
    metric = Scraper(gate.start())
    gate.bank.will(Answer(500), Answer(500))
    first = gate.pay("A-1")
    gate.advance(minutes=2)
    second = gate.pay("A-2")
    gate.advance(minutes=10)

    assert metric("oldest_in_doubt_seconds") == {(): 7 * 60}
    gate.dana.resolve(first.id, "delivered", note="The bank has it.")
    assert metric("oldest_in_doubt_seconds") == {(): 5 * 60}
    gate.dana.resolve(second.id, "failed", note="The bank has not.")
    assert metric("oldest_in_doubt_seconds") == {}


def test_a_key_is_the_gates_only_if_the_gate_released_it(story):
    metric = Scraper(story.start(hold="0s"))
    effect, log = story.pay("A-1"), Log()
    story.advance()
    log.pay("A-1", key=effect.key)
    log.pay("A-2", key="pay-A-2-attempt-2")
    log.pay("A-3", key="0123456789abcdef" * 2)
    log.pay("A-4")

    tell(story, log)
    tell(story, log)

    assert metric("idempotency_keys_total") == {
        (PAY, "gate", "effect"): 1,
        (PAY, "gate", "event"): 1,
        (PAY, "model", "event"): 2,
        (PAY, "none", "event"): 1,
    }


def test_a_budget_shows_its_fullest_account_and_no_word_of_an_agents(gate):
    budgets = [{"per": "run", "tokens": 1000}, {"per": "agent", "amount": 800, "window": "1h"}]
    metric, log = Scraper(gate.start(budgets=budgets)), Log()
    assert metric("model_tokens_authorized") == {(PAY, "run", ""): 1000}
    for run, tokens in (("own-word-1", 300), ("own-word-2", 400), ("own-word-2", 500)):
        log.add("usage", agent="own-word", run=run, tokens=tokens, action="own-word")
    log.add("output", agent="own-word", run="own-word-3", action="own-word", text="Done.")
    log.add("own-word")

    tell(gate, log)
    gate.pay("A-1", 600, currency="own-word", run="own-word-4")
    gate.pay("A-2", 200, currency="USD")

    assert metric("model_tokens_spent") == {(PAY, "run", ""): 900}
    assert metric("model_tokens_reported_total") == {(): 1200}
    assert metric("budget_used_ratio") == {
        (PAY, "tokens", "run", ""): 0.9,
        (PAY, "amount", "agent", "1h"): 0.75,
    }
    assert "own-word" not in metric.text().lower()


def approve_without_a_pass(story, *subjects):
    log = Log()
    for subject in subjects:
        log.approve_after("TIMEOUT", subject)
    tell(story, [event | {"id": f"{event['subject']}-{event['id']}"} for event in log])


def test_an_incident_is_exposed_until_it_is_frozen(gate):
    metric, its = Scraper(gate.start(PUBLISH)), ("suite.publish", "unreviewed")
    gate.advance(minutes=1)
    approve_without_a_pass(gate, "s1", "s2")  # the first timeout is at 3 s, its approval at 4 s

    assert metric("approvals_lacking_pass") == {("suite.publish",): 2}
    assert (metric("exposure_seconds"), metric("incidents_open")) == ({its: 57}, {its: 1})
    gate.advance(minutes=1)
    assert metric("exposure_seconds") == {its: 117}

    gate.call("freeze", action="suite.publish", reason="No PASS.")
    gate.advance(minutes=1)
    assert (metric("exposure_seconds"), metric("incidents_open")) == ({its: 117}, {})
    assert metric("time_to_freeze_seconds") == {its: 116}


def test_findings_are_read_only_when_they_change_and_seldom_in_a_storm(story, monkeypatch):
    readings, groups = [], incidents.groups
    monkeypatch.setattr(incidents, "groups", lambda now: readings.append(now) or groups(now))
    monkeypatch.setattr(monitor_metrics, "_STORM_FINDINGS", 1)
    metric = Scraper(story.start(PUBLISH))
    approve_without_a_pass(story, "s1", "s2")
    metric.text()
    metric.text()
    approve_without_a_pass(story, "s3")

    assert (metric("approvals_lacking_pass"), len(readings)) == ({("suite.publish",): 2}, 1)
    story.advance(seconds=30)
    assert (metric("approvals_lacking_pass"), len(readings)) == ({("suite.publish",): 3}, 2)
