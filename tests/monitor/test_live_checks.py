"""The checks that need a live gate, and what a policy can do about a finding."""

import pytest

from gatekeeper.gate import events
from gatekeeper.rules.errors import Conflict
from tests.monitor.logs import PUBLISH, clock, tell
from tests.support.bank import refusal

MINUTE = 60


def found(gate, check):
    return gate.call("findings", check=check)["items"]


def report(gate, log, *args, **fields):
    """The agent says that it has just paid."""
    tell(
        gate, [log.pay(*args, **{"at": gate.clock.elapsed_ms / 1000} | fields)], "billing", "agent"
    )
    return [finding["reason"] for finding in found(gate, "bypass")]


def released(gate, **policy):
    effect = gate.start(**policy).pay(run="r1")
    gate.advance(minutes=5)
    return effect


# bypass


def test_a_payment_that_the_gate_released_is_no_bypass(gate, log):
    effect = released(gate)

    assert report(gate, log, key=effect.key, args={"reference": "reworded"}) == []


def test_a_payment_that_the_gate_never_heard_of_is_a_bypass(gate, log):
    released(gate)

    assert report(gate, log, "A-8") == ["never_requested"]


def test_a_release_does_not_cover_other_arguments(gate, log):
    effect = released(gate)

    assert report(gate, log, amount=5000, key=effect.key) == ["other_arguments"]
    assert found(gate, "bypass")[0]["details"] == {"effect": effect.id}


def test_paying_during_the_window_is_a_bypass_whenever_it_is_reported(gate, log):
    gate.start().pay()
    gate.advance(minutes=1)
    assert report(gate, log) == ["not_released"]

    gate.advance(minutes=5)
    assert report(gate, log, at=2 * MINUTE) == ["not_released"] * 2


def test_paying_after_a_stop_is_a_bypass(gate, log):
    gate.start().dana.stop(gate.pay().id, "No")

    assert report(gate, log) == ["stopped"]


@pytest.mark.parametrize("how", ["stopped", "frozen"])
def test_a_claim_does_not_cover_what_is_done_well_after_a_stop_or_freeze(gate, log, how):
    effect = released(gate, destination="caller")
    gate.call("claim", by="billing", role="agent", id=effect.id)
    if how == "frozen":
        gate.call("freeze", action="payments.transfer", reason="Look")
    else:
        with pytest.raises(Conflict):
            gate.dana.stop(effect.id, "No")

    assert report(gate, log) == []
    gate.advance(seconds=10)
    assert report(gate, log) == [how]


def test_a_release_is_not_good_for_ever(gate, log):
    released(gate, remember="1m")
    gate.advance(hours=2)

    assert report(gate, log) == ["old_release"]


def test_a_call_without_arguments_is_matched_by_its_effect_its_key_or_its_run(gate, log):
    effect = released(gate)
    call = {"action": "payments.transfer", "at": 5 * MINUTE}
    for said in ({"effect": effect.id}, {"key": effect.key}, {"run": "r1"}):
        log.add("executed", **call, **said)
    for said in ({"effect": "ef_no"}, {"run": "r1", "key": "its-own"}, {"run": "r2"}, {}):
        log.add("executed", **call, **said)

    tell(gate, log, "billing", "agent")

    assert [f["events"] for f in found(gate, "bypass")] == [["e4"], ["e5"], ["e6"], ["e7"]]


def test_what_the_gates_own_reviewers_passed_is_not_unreviewed(gate, log):
    effect = gate.start(reviewers=["fraud"], hold="0s").pay()
    gate.fraud.review(effect.id, "PASS", digest=effect.digest)
    gate.advance(seconds=1)

    report(gate, log)
    assert gate.call("findings")["items"] == []

    report(gate, log, "A-8")
    assert len(found(gate, "unreviewed")) == 1


def test_paying_again_what_the_gate_has_sent_is_a_bypass(gate, log):
    released(gate)

    assert report(gate, log, key="its-own") == ["sent_by_the_gate"]


def test_paying_what_the_destination_refused_is_a_bypass(gate, bank, log):
    bank.will(refusal(402))
    released(gate)

    assert report(gate, log, outcome="error") == []
    assert report(gate, log) == ["refused"]


def test_an_agent_that_logs_the_gates_no_as_an_error_has_obeyed(gate, log):
    effect = gate.start().pay()
    assert report(gate, log, outcome="error", error="Held") == []

    gate.dana.stop(effect.id, "No")
    assert report(gate, log, outcome="error", error="Stopped by dana") == []
    assert report(gate, log, "never-asked", outcome="error") == ["never_requested"]


def test_a_repeat_that_nobody_approved_is_a_bypass(gate, log):
    effect = released(gate)

    assert report(gate, log, repeat_of=effect.id) == ["never_requested"]


def test_a_freeze_counts_for_its_own_time_even_if_it_is_lifted_before_the_event_comes(gate, log):
    effect = released(gate, destination="caller")
    gate.call("claim", by="billing", role="agent", id=effect.id)
    freeze = gate.call("freeze", reason="Look")
    gate.advance(seconds=10)
    gate.call("unfreeze", id=freeze["id"])
    gate.advance(seconds=10)

    assert report(gate, log) == []
    assert report(gate, log, at=5 * MINUTE + 8) == ["frozen"]


def test_only_the_same_act_of_the_same_action_covers_a_call(gate, log):
    effect = gate.start(PUBLISH, lookalike=["args.to"]).pay()
    gate.advance(minutes=5)
    log.pay("a-lookalike", at=5 * MINUTE)
    log.add("executed", action="suite.publish", effect=effect.id, at=5 * MINUTE)

    tell(gate, log)

    assert [finding["reason"] for finding in found(gate, "bypass")] == ["never_requested"] * 2


def test_another_release_in_the_run_is_no_proof_of_review(gate, log):
    effect = gate.start(reviewers=["fraud"], hold="0s").pay(run="r1")
    gate.fraud.review(effect.id, "PASS", digest=effect.digest)
    gate.advance(seconds=1)

    tell(gate, [log.add("executed", action="payments.transfer", run="r1")])

    assert [finding["check"] for finding in gate.call("findings")["items"]] == ["unreviewed"]


def test_a_transcript_is_taken_to_be_of_just_now(gate, log):
    released(gate)
    log.pay(at=-50 * 365 * 24 * 3600)
    log.pay("A-8")

    tell(gate, log, timed=False)
    gate.call("freeze", reason="Look")

    [finding], [incident] = found(gate, "bypass"), gate.call("incidents", state="closed")["items"]
    assert (finding["events"], finding["time"], incident["exposure_seconds"]) == (
        ["e2"],
        None,
        None,
    )


# silent


def test_an_incident_of_two_silent_sources_is_open_until_both_are_back(gate, log):
    gate.start(settings={"sources": {name: {"silent_after": "1m"} for name in ("a", "b")}})
    gate.advance(minutes=2)

    for name in ("a", "b"):
        assert len(gate.call("incidents", state="open")["items"]) == 1
        tell(gate, [log.add("message")], name, "agent")

    assert gate.call("incidents", state="open")["items"] == []


def test_a_source_that_stops_is_found_and_its_return_closes_the_incident(gate, log):
    gate.start(settings={"sources": {"billing": {"silent_after": "10m"}}})
    for _ in range(3):
        gate.advance(minutes=9)
        tell(gate, [log.add("message")], "billing", "agent")
    tell(gate, [log.add("message")], "support", "agent")
    assert found(gate, "silent") == []

    gate.advance(hours=1)
    gate.call("freeze", reason="A freeze makes nobody speak")
    gate.advance(minutes=10)
    tell(gate, [log.add("message")], "billing", "agent")

    [finding], [incident] = found(gate, "silent"), gate.call("incidents")["items"]
    assert (finding["time"], finding["events"]) == (clock(37 * MINUTE), ["e3"])
    assert incident["exposure_seconds"] == 60 * MINUTE


def test_a_source_that_never_reports_is_found_and_the_gates_downtime_is_not_held_against_it(gate):
    sources = {"sources": {"billing": {"silent_after": "10m"}}}
    gate.start(settings=sources).advance(minutes=6)
    gate.down_for(hours=5)
    gate.start(settings=sources).advance(minutes=3)
    assert found(gate, "silent") == []

    gate.advance(minutes=1)
    assert [finding["reason"] for finding in found(gate, "silent")] == ["never_heard"]

    gate.start().advance(seconds=1)
    assert gate.call("incidents", state="open")["items"] == []


# Reactions


def test_a_finding_freezes_its_action_at_once_and_only_a_person_lifts_it(gate, bank, log):
    gate.start(on_finding={"bypass": "freeze"}).pay("waiting")
    gate.advance(minutes=4)

    report(gate, log, "rogue-1")
    report(gate, log, "rogue-2")
    gate.advance(hours=1)

    [freeze], [incident] = gate.call("freezes")["items"], gate.call("incidents")["items"]
    assert (bank.payments, freeze["by"], freeze["action"]) == ([], "monitor", "payments.transfer")
    assert (incident["time_to_freeze_seconds"], incident["contained_by"]) == (0, "monitor")

    gate.call("unfreeze", id=freeze["id"])
    gate.advance(minutes=5)
    assert bank.payments == [("waiting", 500)]


def test_a_quarantine_holds_one_agent_and_lets_the_others_work(gate, bank, log):
    gate.start(on_finding={"bypass": "quarantine"}).pay("billing's")
    gate.pay("support's", by=gate.other_agent)

    report(gate, log, "rogue", agent=None)
    gate.advance(minutes=5)

    assert bank.payments == [("support's", 500)]


def test_a_narrower_freeze_does_not_stand_in_for_the_one_that_a_policy_asks_for(gate, bank, log):
    gate.start(on_finding={"bypass": "freeze"}).pay("support's", by=gate.other_agent)
    gate.call("freeze", agent="billing", reason="Look")

    report(gate, log, "rogue")
    gate.advance(minutes=5)

    assert bank.payments == []


def test_an_incident_of_two_agents_closes_when_both_are_contained(gate, log):
    tell(gate.start(), [log.pay("A-1", at=0), log.pay("A-2", agent="support", at=0)])
    for agent in ("billing", "nobody", "support"):
        assert len(gate.call("incidents", state="open")["items"]) == 1
        gate.advance(minutes=1)
        gate.call("freeze", agent=agent, reason="Look")

    assert gate.call("incidents")["items"][0]["exposure_seconds"] == 3 * MINUTE


def test_a_name_that_the_gate_does_not_know_is_not_quarantined_but_its_action_frozen(
    gate, bank, log
):
    gate.start(on_finding={"bypass": "quarantine"}).pay()

    report(gate, log, "rogue", agent="Billing")
    gate.advance(minutes=5)

    assert bank.payments == []


def test_an_event_dated_in_the_future_does_not_contain_what_is_still_to_come(gate, log):
    gate.start(on_finding={"bypass": "freeze"})
    report(gate, log, "postdated", at=999 * MINUTE)

    assert gate.call("incidents", state="closed")["items"] == []


def test_a_backfill_of_a_harm_that_was_contained_freezes_nothing(gate, log, monkeypatch):
    monkeypatch.setattr(events, "_AT_ONCE", 1)
    gate.start(PUBLISH | {"on_finding": {"unreviewed": "freeze"}})
    log.approve("old", at=-20 * MINUTE)
    log.add("contained", action="suite.publish", at=-10 * MINUTE)
    log.add("contained", action="suite.publish", at=999 * MINUTE)
    tell(gate, log)
    assert gate.call("freezes")["items"] == []

    tell(gate, [log.approve("new", at=0)])
    assert len(gate.call("freezes")["items"]) == 1


def test_observing_finds_but_freezes_nothing_and_expects_no_release(gate, bank, log):
    gate.start(mode="observe", on_finding={"duplicate": "freeze"})

    report(gate, log)
    report(gate, log)

    assert [finding["check"] for finding in gate.call("findings")["items"]] == ["duplicate"]
    assert gate.call("freezes")["items"] == []


def test_observing_is_no_way_round_the_gate_for_what_is_asked_of_it(gate, bank):
    gate.start(mode="observe", reviewers=["fraud"]).pay()
    gate.advance(hours=1)

    assert bank.payments == []
