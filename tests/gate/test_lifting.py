"""Lifting a freeze shows its backlog first, and gives each effect a fresh window."""

import pytest

from tests.support.pager import Pager


@pytest.mark.parametrize("frozen_minutes", [0, 1, 60])
def test_each_effect_gets_a_whole_window_from_a_new_notice(gate, bank, frozen_minutes):
    gate.start(channel=(pager := Pager()), notify=["dana"])
    before = gate.pay("A-1")
    gate.advance(minutes=3)
    freeze = gate.dana.freeze(reason="Hold on.")
    during = gate.pay("A-2")
    gate.advance(minutes=frozen_minutes)

    gate.dana.unfreeze(freeze.id)
    after = gate.pay("A-3")
    gate.advance(minutes=4, seconds=59)
    assert bank.ledger == []
    gate.advance(seconds=2)

    assert len(bank.ledger) == 3
    told = [notice.about for notice in pager.delivered]
    assert [told.count(effect.id) for effect in (before, during, after)] == [2, 2, 1]


def test_the_fresh_window_does_not_start_while_the_new_notice_fails(story, bank):
    story.start(channel=(pager := Pager()))
    story.pay()
    freeze = story.dana.freeze(reason="Hold on.")
    story.advance(hours=1)

    pager.failure = OSError("The pager is down.")
    story.dana.unfreeze(freeze.id)
    story.advance(minutes=10)

    assert bank.ledger == []


def test_an_approval_from_before_does_not_skip_it_but_another_does(story, bank):
    story.start(approvals=1)
    waits, goes = story.pay("A-1"), story.pay("A-2")
    freeze = story.dana.freeze(reason="Hold on.")
    for effect in (waits, goes):
        story.dana.approve(effect.id, digest=effect.digest)

    story.dana.unfreeze(freeze.id)
    story.dana.approve(goes.id, digest=goes.digest)
    story.advance(minutes=4)
    assert bank.payments == [("A-2", 500)]
    story.advance(minutes=2)

    assert bank.payments == [("A-2", 500), ("A-1", 500)]


def test_the_window_starts_again_when_the_last_freeze_is_lifted_even_across_a_restart(story, bank):
    story.start().pay()
    one, other = story.dana.freeze(reason="One."), story.dana.freeze(agent="billing", reason="Two.")
    story.dana.unfreeze(one.id)
    story.advance(hours=1)

    story.dana.unfreeze(other.id)
    story.start().advance(minutes=4)
    assert bank.ledger == []
    story.advance(minutes=2)

    assert len(bank.ledger) == 1


def test_a_freeze_of_something_else_restarts_nothing(story, bank):
    story.start().pay()
    story.advance(minutes=4)

    story.dana.unfreeze(story.dana.freeze(agent="support", reason="Hold on.").id)
    story.advance(minutes=1)

    assert len(bank.ledger) == 1


def test_a_damaged_effect_does_not_hide_the_rest_of_the_backlog(story):
    freeze = story.start().dana.freeze(reason="Hold on.")
    damaged, sound = story.pay("A-1"), story.pay("A-2")
    story.sql("UPDATE effects SET document = '{' WHERE id = :id", id=damaged.id)

    backlog = story.call("backlog", id=freeze.id)

    assert (backlog["count"], [effect["id"] for effect in backlog["items"]]) == (2, [sound.id])


def test_the_backlog_says_what_lifting_would_do_and_does_none_of_it(gate, bank):
    rules = [
        {"when": "args.amount > 100", "hold": "5m"},
        {"when": "args.amount > 1000", "approvals": 1},
    ]
    gate.start(hold="0s", rules=rules, channel=Pager())
    freeze = gate.dana.freeze(agent="billing", reason="Hold on.")
    for amount in (5, 500, 5000):
        gate.pay(f"A-{amount}", amount)
    gate.pay("B-1", 500, by=gate.other_agent)
    gate.advance(hours=1)
    records = len(gate.log())

    backlog = gate.call("backlog", id=freeze.id)

    assert backlog["count"] == gate.call("backlog", id=freeze.id, limit=1)["count"] == 3
    assert [e["waiting_for"] for e in backlog["items"]] == [[], ["window"], ["window", "approval"]]
    assert backlog["items"][1]["release_at"] == "2026-03-02T11:05:00Z"
    assert len(gate.log()) == records
