"""Leases, receipts and retries, to the millisecond."""

import pytest

from gatekeeper.rules import life
from gatekeeper.rules.effect import Attempt, Cause, Decision
from gatekeeper.rules.schedule import Schedule
from gatekeeper.rules.states import State
from gatekeeper.rules.times import HOUR
from tests.rules.desk import FREEZE, GATE, WALL, Desk

DEDUPES = {"dedupes_for": "1m"}
ALERT, CONTRADICTED = ([f"{kind} dana", f"{kind} lee"] for kind in ("in_doubt", "contradicted"))


def doubtful(**configuration):
    return Desk(**{"bank": DEDUPES} | configuration).ask().send().receipt("in_doubt")


def test_an_attempt_is_leased_for_its_timeout_and_five_seconds():
    desk = Desk(bank=DEDUPES | {"shape": "s"}).ask().send()

    on_the_gate_clock = {"started_gate_ms": GATE, "lease_until_gate_ms": GATE + 15_000}
    assert desk.it.attempt == Attempt(
        1, "L1", WALL, WALL + 15_000, "a", 60_000, shape="s", account="k", **on_the_gate_clock
    )
    assert (desk.timers, desk.send("L2").refusal) == (Schedule(WALL + 15_000), "not_ready")
    assert (desk.after(14_999).logged, desk.after(1).it.in_flight) == ([], False)
    assert desk.record("attempt_unsettled").data == {"outcome": "in_doubt", "lease_ms": 15_000}


def test_a_claim_lives_by_its_own_heartbeats_for_an_hour_at_most():
    desk = Desk(destination="caller").ask()
    assert desk.timers.send_at_ms is None
    assert desk.do(life.heartbeat, lease="L1").refusal == "stale_lease"

    assert desk.send().do(life.heartbeat, lease="L2").refusal == "stale_lease"
    assert (desk.it.attempt.lease_until_ms, desk.it.attempt.dedupes_for_ms) == (WALL + 30_000, 0)
    assert desk.wait(7).do(life.heartbeat, lease="L1").timers.due_wall_ms == WALL + 30_007
    while not desk.wait(29_000).do(life.heartbeat, lease="L1").refusal:
        pass
    assert (desk.state, desk.it.attempt.lease_until_ms) == ("in_doubt", WALL + HOUR)


@pytest.mark.parametrize("outcome", ["delivered", "failed"])
def test_a_receipt_is_taken_once_and_only_under_its_lease(outcome):
    desk = Desk().ask()
    assert desk.receipt(outcome).refusal == "stale_lease"

    assert desk.send().receipt(outcome, lease="L2").refusal == "stale_lease"
    assert (desk.receipt(outcome, by="me").state, desk.it.result) == (outcome, {"n": 1})
    assert desk.it.decision == Decision(Cause.DESTINATION, WALL, "me", "said so")
    assert desk.record(outcome).data == {"cause": "destination"}
    assert (desk.receipt(outcome).logged, desk.refusal) == ([], None)
    assert desk.receipt("unsent").refusal == "already_completed"


def test_what_was_not_sent_is_tried_again_after_the_longer_of_two_pauses():
    desk = Desk().ask().send().receipt("unsent")

    assert (desk.state, desk.timers.send_at_ms) == ("ready", WALL + 500)
    assert desk.wait(499).send("L2").refusal == "not_ready"
    assert desk.wait(1).send("L2").it.attempt.number == 2
    assert desk.receipt("unsent", "L2", retry_after_ms=9_000).timers.send_at_ms == WALL + 9_500
    assert Desk(destination="caller").ask().send().receipt("unsent").send("L2").refusal is None


def test_doubt_goes_to_people_unless_the_destination_deduped_then_and_does_now():
    never, since, no_longer = (
        Desk().ask().send(),
        Desk().ask().send(),
        Desk(bank=DEDUPES).ask().send(),
    )
    gone = Desk(bank=DEDUPES).ask().send().install(book={"destinations": {}})

    for desk in (never, since.install(bank=DEDUPES), no_longer.install(), gone):
        assert (desk.receipt("in_doubt").state, desk.told) == ("in_doubt", ALERT)
        assert desk.it.decision == Decision(Cause.DESTINATION, WALL, None, "said so")
    assert (doubtful().state, doubtful().timers.send_at_ms) == ("sending", WALL + 500)


@pytest.mark.parametrize(("expire", "last_ms"), [("1h", 50_000), ("20s", 19_999)])
def test_a_retry_must_end_while_the_key_is_known_and_begin_before_the_expiry(expire, last_ms):
    assert doubtful(expire=expire).wait(last_ms).send("L2").refusal is None
    assert doubtful(expire=expire).wait(last_ms + 1).send("L2").state == "in_doubt"


@pytest.mark.parametrize(
    ("why", "happen"),
    [
        ("dana ended", lambda desk: desk.stop()),
        ("a freeze", lambda desk: desk.given(freezes=(FREEZE,)).send("L2")),
        ("no longer cleared", lambda desk: desk.install(bank=DEDUPES, approvals=1).send("L2")),
        ("no longer cleared", lambda desk: desk.install(bank=DEDUPES, destination="caller").send()),
        ("has moved", lambda desk: desk.send("L2", address="b")),
        ("gone through, then", lambda desk: desk.send("L2").receipt("failed", "L2")),
        ("said so", lambda desk: desk.send("L2").receipt("in_doubt", "L2", retry=False)),
    ],
)
def test_whatever_ends_the_retries_leaves_it_in_doubt(why, happen):
    desk = happen(doubtful().wait(500))

    assert (desk.state, why in desk.it.decision.reason, desk.told) == ("in_doubt", True, ALERT)


def test_a_retry_that_was_not_sent_does_not_end_the_doubt():
    desk = doubtful().wait(500).send("L2").receipt("unsent", "L2")

    assert (desk.state, desk.it.doubt.lease) == ("sending", "L1")


def test_a_late_no_is_proof_only_from_the_one_attempt_that_there_was():
    def lapsed():
        return Desk(bank=DEDUPES).ask().send().after(15_000)

    assert lapsed().receipt("failed").it.decision.cause == "destination"
    assert (desk := lapsed().receipt("unsent")).state == "failed"
    assert desk.it.decision.cause == "resolution"  # nobody refused it
    twice = lapsed().wait(500).send("L2")
    assert twice.receipt("failed").refusal == "stale_lease"
    assert (twice.after(15_000).receipt("failed", "L2").state, twice.logged) == (
        "sending",
        ["late_receipt"],
    )


def test_an_earlier_attempts_receipt_can_deliver_it_or_add_to_the_doubt():
    desk = Desk(bank=DEDUPES).ask().send().after(15_000).wait(500).send("L2").wait(20_000)

    assert (desk.receipt("in_doubt", runaway=True).it.in_flight, desk.it.runaway) == (True, True)
    assert desk.it.attempt.lease_until_ms == desk.world.now.wall_ms
    facts = {"outcome": "in_doubt", "earlier_attempt": True, "runaway": True}
    assert desk.record("late_receipt").data == facts
    assert desk.receipt("delivered").state == "delivered"


def test_only_the_claims_own_lease_ends_a_callers_doubt():
    desk = Desk(destination="caller").ask().send().receipt("in_doubt")

    assert desk.receipt("delivered", "guess").refusal == "stale_lease"
    assert desk.receipt("delivered").state == "delivered"
    assert doubtful().receipt("delivered", "another node's").state == "delivered"


@pytest.mark.parametrize(
    ("resolved", "receipt", "state", "told", "overtakes"),
    [
        (State.FAILED, "delivered", "delivered", CONTRADICTED, True),
        (State.FAILED, "failed", "failed", [], False),
        (State.FAILED, "in_doubt", "failed", [], False),
        (State.DELIVERED, "failed", "delivered", CONTRADICTED, False),
        (State.DELIVERED, "delivered", "delivered", [], False),
    ],
)
def test_people_hear_of_a_receipt_that_contradicts_them(resolved, receipt, state, told, overtakes):
    desk = Desk().ask().send().wait(15_000).resolve(resolved).receipt(receipt)

    assert (desk.state, desk.told, bool(desk.change.overtakes)) == (state, told, overtakes)


def test_the_log_keeps_what_the_destination_said():
    desk, said = doubtful(), {"reason": "said so", "result": {"n": 1}}

    assert desk.record("attempt_unsettled").content == said
    assert desk.receipt("delivered").record("delivered").content == said


def test_a_heartbeat_on_a_clock_that_is_behind_does_not_shorten_the_lease():
    desk = Desk(destination="caller").ask().send().wait(-20_000, up=False)

    assert desk.do(life.heartbeat, lease="L1").timers.due_wall_ms == WALL + 30_000


def test_a_clock_set_back_does_not_lengthen_the_time_for_retries():
    in_time, late = (doubtful().wait(ms).set_clock(-30_000) for ms in (50_000, 50_001))

    assert (in_time.send("L2").it.in_flight, late.send("L2").state) == (True, "in_doubt")


def test_a_clock_set_back_does_not_reopen_the_window_of_what_is_being_retried():
    desk = Desk(bank=DEDUPES, hold="5m").ask().after(300_000).send().receipt("in_doubt")

    assert desk.set_clock(-5_000).wait(6_000).set_clock(-5_000).after(0).state == "sending"
    assert desk.wait(5_000).send("L2").it.in_flight


@pytest.mark.parametrize(("pause_ms", "state"), [(50_000, "sending"), (50_001, "in_doubt")])
def test_a_pause_that_would_outlast_the_key_ends_the_retries_at_once(pause_ms, state):
    desk = Desk(bank=DEDUPES).ask().send()

    assert desk.receipt("in_doubt", retry_after_ms=pause_ms).state == state
