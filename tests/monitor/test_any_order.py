"""Findings depend on the set of events: not on order, batches, redelivery or which monitor."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatekeeper.store import dossiers
from tests.monitor.logs import PAY, PUBLISH, InMemory, Live, Log

POLICIES = (
    PUBLISH,
    PAY
    | {
        "remember": "10m",
        "burst": {"at_least": 3, "factor": 2},
        "budgets": [
            {"per": "agent", "amount": 900, "window": "5m"},
            {"per": "action", "count": 12, "window": "20m"},
            {"per": "run", "tokens": 500},
            {"per": "run", "time": "45m"},
        ],
    },
)
CHECKS = {"unreviewed", "duplicate", "retried_judgement", "budget", "burst", "unauthored"}


def tangle(draw, length):
    """Few names and few times, so that events collide in every way."""
    log, pick = Log(), draw.choice
    for _ in range(length):
        at = pick([0, 0, 0, 3000, 26 * 3600, 60 * 3600]) + pick(range(0, 600, 30))
        suite = {"subject": pick("ab"), "version": pick("12"), "at": at}
        run, who = {"run": pick(["r1", "r2"]), "at": at}, pick(["quality", "security", "bot"])
        match draw.randrange(16):
            case 0:
                log.suite("produced", who, **suite)
            case 1 | 2 | 3:
                log.review(who, pick(["PASS", "PASS", "TIMEOUT", "FAIL"]), **suite)
            case 4:
                log.suite(pick(["approved", "executed"]), "aggregator", **suite)
            case 5:
                log.add("usage", tokens=pick([10, 300]), agent=who, **run)
            case 6:
                log.add(
                    pick(["message", "output"]), text=pick("xy"), agent=pick([who, None]), **run
                )
            case 7:
                log.add(pick(["contained", "deployed"]), action=pick(POLICIES)["action"], at=at)
            case _:
                outcome, key = pick(["ok", "ok", "error"]), pick(["k1", "k2", None])
                log.pay(pick("AB"), pick([100, 450]), outcome=outcome, key=key, **run)
    return log


def dribble(monitor, log, draw, most):
    events = log + draw.sample(log, len(log) // 4)
    draw.shuffle(events)
    while events:
        size = draw.randint(1, most)
        monitor.see(events[:size])
        del events[:size]
    return monitor


@settings(max_examples=150)
@given(st.integers(), st.integers(1, 80))
def test_events_judged_a_few_at_a_time_in_any_order_give_what_they_give_all_at_once(seed, length):
    draw = random.Random(seed)
    log = tangle(draw, length)

    whole, bit_by_bit = InMemory(*POLICIES).see(log), dribble(InMemory(*POLICIES), log, draw, 3)

    assert bit_by_bit.findings() == whole.findings()
    assert bit_by_bit.incidents() == whole.incidents()


@pytest.mark.parametrize("clues_each", [1, 8], ids=["long-dossiers", "short-dossiers"])
def test_a_live_gate_finds_what_audit_finds(gate, monkeypatch, clues_each):
    monkeypatch.setattr(dossiers, "_CLUES_EACH", clues_each)
    draw = random.Random(clues_each)
    log = tangle(draw, 250)

    audit, live = InMemory(*POLICIES).see(log), dribble(Live(gate, *POLICIES), log, draw, 12)

    assert {finding["check"] for finding in audit.findings()} == CHECKS
    assert live.findings() == audit.findings()
    assert [settled(i) for i in live.incidents()] == [settled(i) for i in audit.incidents()]
    assert gate.call("findings", withdrawn=True)["items"]


def settled(incident):
    """An open incident is measured to the present on a gate, and to the last event in a file."""
    return incident | ({} if incident["closed_at"] else {"exposure_seconds": 0, "timeline": []})
