"""An exposure window opens at the trigger and closes at containment."""

from tests.monitor.logs import PAY, PUBLISH, InMemory, clock

MINUTE = 60


def incidents(log):
    return InMemory(PUBLISH, PAY).see(log).incidents()


def contain(log, at, action="suite.publish"):
    log.add("contained", at=at, action=action, agent="dana", note="Turned it off")


def test_the_window_opens_at_the_first_timeout_of_the_spell(log):
    log.add("deployed", at=-30 * MINUTE, agent="bot", note="Go on without an answer")
    log.review("security", "TIMEOUT", "a-blip-before", at=-11 * MINUTE)
    log.approve_after("PASS", "before", at=-MINUTE)
    log.review("security", "TIMEOUT", "left-waiting", at=0)
    log.review("quality", "ERROR", "another-reviewers", at=-5 * MINUTE)
    log.review("security", "ERROR", "left-waiting", at=10 * MINUTE)
    log.approve_after("PASS", "fine", at=12 * MINUTE)
    log.approve_after("TIMEOUT", "bad-1", at=15 * MINUTE)
    log.approve_after("TIMEOUT", "bad-2", at=16 * MINUTE)
    contain(log, 20 * MINUTE)
    log.approve_after("PASS", "after", at=21 * MINUTE)

    [incident] = incidents(log)

    assert (incident["opened_at"], incident["closed_at"]) == (clock(0), clock(20 * MINUTE))
    assert (incident["exposure_seconds"], incident["time_to_freeze_seconds"]) == (1200, 299)
    assert (incident["affected"], incident["total"], incident["contained_by"]) == (2, 3, "dana")
    assert [(step["kind"], step["text"]) for step in incident["timeline"]] == [
        ("event", "bot deployed: Go on without an answer"),
        ("trigger", "security timed out on left-waiting."),
        ("first_finding", "bad-1 version 1 was approved, though security timed out."),
        ("last_finding", "bad-2 version 1 was approved, though security timed out."),
        ("contained", "dana contained it: Turned it off"),
    ]


def test_timeouts_that_did_not_lead_to_the_finding_do_not_open_it(log):
    log.review("security", "TIMEOUT", "other", at=0)
    approval = log.approve_after("FAIL", at=MINUTE)

    assert incidents(log)[0]["opened_at"] == approval["time"]


def test_a_finding_after_containment_opens_a_new_incident_and_no_time_counts_twice(log):
    log.approve_after("TIMEOUT", "first", at=0)
    contain(log, MINUTE)
    log.approve_after("TIMEOUT", "second", at=2 * MINUTE)
    log.add("message", at=5 * MINUTE)

    first, second = incidents(log)

    assert (first["exposure_seconds"], first["closed_at"]) == (60, clock(MINUTE))
    assert (second["opened_at"], second["closed_at"]) == (clock(2 * MINUTE), None)
    assert second["exposure_seconds"] == 180
    assert first["id"] != second["id"]


def test_containing_one_action_or_containing_too_early_closes_nothing(log):
    contain(log, 0, "payments.transfer")
    log.pay()
    log.pay()
    log.pay("another")
    contain(log, MINUTE)

    [incident] = incidents(log)

    assert (incident["check"], incident["closed_at"]) == ("duplicate", None)
    assert (incident["affected"], incident["total"]) == (1, 2)
