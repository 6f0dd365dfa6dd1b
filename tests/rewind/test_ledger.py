"""What cannot be undone is listed, with its recipient and owner, until someone ticks it off."""

import pytest

from gatekeeper import GatekeeperError
from gatekeeper.rules import limits
from tests.monitor.logs import PUBLISH, Log, tell
from tests.rewind.refunding import UNDO, deliver, fates, ledger, refunds, start
from tests.support.bank import Answer, refusal


@pytest.mark.parametrize(
    ("policy", "why", "detail"),
    [
        ({"undo": None}, "no_undo", "has no undo"),
        ({"undo": UNDO | {"action": "no.such"}}, "no_destination", "no.such has no destination"),
        ({"refund": {"destination": "caller"}}, "no_destination", "that the gate performs"),
        ({"undo": UNDO | {"within": "30s"}}, "too_late", "more than 30s ago"),
        ({"undo": UNDO | {"args": {"transfer": "result.ref"}}}, "undo_impossible", "result.ref"),
        ({"undo": UNDO | {"args": {"of": "key"}}}, "undo_impossible", "args.transfer is missing"),
    ],
)
def test_the_plan_and_the_ledger_say_why(story, bank, policy, why, detail):
    start(story, **policy)
    [effect] = deliver(story, "A-1")

    plan = story.call("plan", run="wf")
    for _ in range(2):
        story.call("rewind", run="wf")
        story.advance(minutes=1)

    [entry] = ledger(story)
    assert fates(plan) == [("in_ledger", why)]
    assert (entry["id"], entry["why"], entry["summary"]) == (effect.id, why, "Pay bob 500")
    assert (entry["recipient"], entry["owner"]) == ("bob", "payments")
    assert detail in entry["detail"]
    assert len(bank.ledger) == 1


def test_an_entry_is_ticked_off_once_and_no_rewind_undoes_it_as_well(gate, bank):
    start(gate, undo=None)
    [effect] = deliver(gate, "A-1")
    gate.call("rewind", run="wf")

    gate.call("tick", by="dana", role="approver", id=effect.id, note="Refunded by phone.")
    entry = gate.call("tick", by="lee", role="approver", id=effect.id, note="Me too.")
    again = start(gate).call("rewind", run="wf")
    gate.advance(minutes=1)

    assert (entry["closed_by"], entry["note"]) == ("dana", "Refunded by phone.")
    assert (ledger(gate), ledger(gate, all=True)) == ([], [entry])
    assert (fates(again), refunds(bank)) == ([("in_ledger", "ticked_off")], [])


def test_it_cannot_be_ticked_off_while_an_undo_is_under_way(story, bank):
    start(story)
    [effect] = deliver(story, "A-1")
    bank.will(refusal(403))
    for _ in range(2):
        story.call("rewind", run="wf")
        story.advance(minutes=1)

    with pytest.raises(GatekeeperError, match="Stop that first"):
        story.call("tick", id=effect.id, note="Refunded by phone.")


def test_an_undo_that_is_added_during_the_incident_is_used(story, bank):
    start(story, undo=None)
    deliver(story, "A-1")
    story.call("rewind", run="wf")

    start(story).call("rewind", run="wf")
    story.advance(minutes=1)

    assert refunds(bank) == ["A-1"]
    assert [(e["closed_by"], e["note"]) for e in ledger(story, all=True)] == [
        (None, "It has been undone.")
    ]


@pytest.mark.parametrize(("found", "open_"), [("failed", []), ("delivered", ["delivered_later"])])
def test_what_is_in_doubt_is_never_undone_unasked(story, bank, found, open_):
    start(story, undo=UNDO | {"args": {"transfer": "key", "of": "args.invoice"}})
    bank.will(Answer(None))
    [effect] = deliver(story, "A-1")
    story.call("rewind", run="wf")
    assert [entry["why"] for entry in ledger(story)] == ["in_doubt"]

    story.dana.resolve(effect.id, found, note="I rang the bank.")
    story.advance(minutes=1)
    assert ([entry["why"] for entry in ledger(story)], refunds(bank)) == (open_, [])
    story.call("rewind", run="wf")
    story.advance(minutes=1)

    assert (ledger(story), len(refunds(bank))) == ([], len(open_))


def test_by_incident_it_takes_the_offending_runs_and_lists_what_went_round_the_gate(gate, bank):
    start(gate)
    deliver(gate, "A-1", run="rogue")
    deliver(gate, "B-1", run="innocent")
    log, call = Log(), {"action": "payments.transfer", "agent": "billing", "outcome": "ok"}
    for _ in range(2):  # the second is a duplicate too
        log.add("executed", 100, run="rogue", args={"invoice": "X", "to": "eve"}, **call)
    tell(gate, log)
    [incident] = gate.call("incidents", check="bypass")["items"]

    by_run = gate.call("plan", run="rogue")
    rewind = gate.call("rewind", incident=incident["id"])
    gate.advance(minutes=1)

    assert refunds(bank) == ["A-1"]
    assert by_run["counts"] == {"to_undo": 1, "in_ledger": 2}
    entries = ledger(gate, rewind=rewind["id"])
    assert [(entry["why"], entry["recipient"]) for entry in entries] == [("outside", "eve")] * 2
    assert gate.call("get_incident", id=incident["id"])["contained_by"] == "root"
    assert gate.call("tick", id=entries[0]["id"], note="Clawed back.")["closed_by"] == "root"


def test_an_approval_without_review_is_not_listed_until_it_is_executed(story):
    start(story, PUBLISH | {"mode": "observe"})
    log = Log()
    for subject in ("s1", "s2"):
        log.suite("approved", "aggregator", subject)
    log.suite("executed", "publisher", "s2", outcome="ok")
    tell(story, log)
    [incident] = story.call("incidents")["items"]

    [step] = story.call("plan", incident=incident["id"])["steps"]

    assert "s2" in step["summary"]


@pytest.mark.parametrize(
    ("scope", "complaint"),
    [
        ({}, "give a"),
        ({"agent": "billing"}, '"since"'),
        ({"run": "fw"}, "Check the spelling"),
        ({"run": "wf", "action": "payments.transfr"}, "Did you mean"),
        ({"run": "wf", "incident": "in_1"}, "nothing else"),
        ({"incident": "in_1"}, "no incident"),
        ({"run": "wf", "since": "2026-03-02T11:00:00Z", "until": "2026-03-02T10:00:00Z"}, "after"),
        ({"run": "wf"}, "more than 1 effects"),
    ],
)
def test_a_scope_that_makes_no_sense_freezes_nothing(story, monkeypatch, scope, complaint):
    monkeypatch.setattr(limits, "REWIND_STEPS", 1)
    deliver(start(story), "A-1", "A-2")

    with pytest.raises(GatekeeperError, match=complaint):
        story.call("rewind", **scope)

    assert story.call("freezes")["items"] == []
