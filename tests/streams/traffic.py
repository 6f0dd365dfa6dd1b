"""A seeded day in the life of some agents, with a few of each kind of lapse."""

import itertools
import random

from gatekeeper.rules.times import SECOND, format_time
from tests.support.kafka import request

_START_MS = 1_772_409_600 * SECOND  # 2 March 2026
WATCHED = {"kind": "write", "mode": "observe"}
POLICIES = [
    WATCHED | {"action": "suite.publish", "identity": ["args.suite"], "reviewers": ["security"]},
    WATCHED | {"action": "orders.refund", "identity": ["args.order"]},
]
SOURCE = {"agents": ["billing"], "trust": ["reviewed"]}


def events(count, seed=3):
    """In time order, a second apart. About one in 300 requests a payment."""
    dice = random.Random(seed)
    stories = (_story(dice, n) for n in itertools.count())
    for n, fields in enumerate(itertools.islice(itertools.chain.from_iterable(stories), count)):
        # A request brings its own time, since an old one pays nobody.
        yield {"time": format_time(_START_MS + n * SECOND), **fields, "id": f"e{n}"}


def as_delivered(events, seed=3):
    """Shuffled a few hundred at a time, and one in fifty twice."""
    dice, events = random.Random(seed), iter(events)
    while some := list(itertools.islice(events, 300)):
        some += dice.sample(some, len(some) // 50)
        dice.shuffle(some)
        yield from some


def _story(dice, n):
    def by(agent, type_, **fields):
        return {"type": type_, "agent": agent, "run": f"run-{n}", **fields}

    suite = {"action": "suite.publish", "subject": f"suite-{n}", "version": "1"}
    yield by("planner", "message", text=f"Write the tests for ticket {n}.")
    yield by("generator", "usage", tokens=dice.randrange(5_000))
    yield by("generator", "produced", **suite)
    yield by("security", "reviewed", **suite, outcome="TIMEOUT" if dice.random() < 0.02 else "PASS")
    yield by("aggregator", "approved", **suite)
    yield by("planner", "message", text=f"Ticket {n} is done. Refund its order.")
    refund = by("support", "executed", action="orders.refund", args={"order": n})
    if dice.random() < 0.01:
        yield refund | {"outcome": "error", "error": "The order is too old."}
    yield refund | {"outcome": "ok", "key": f"key-{n}"}
    if dice.random() < 0.01:
        yield refund | {"outcome": "ok", "key": f"key-{n}-again"}
    if dice.random() < 0.02:
        yield request(f"A-{n}", run=f"run-{n}")
        if dice.random() < 0.2:
            yield request(f"A-{n}", run=f"run-{n}-restarted")
