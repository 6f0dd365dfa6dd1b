"""The judge, on the evidence of one honest payment with one thing changed."""

import json
from dataclasses import replace

import pytest

from gatekeeper.drill.callers import Frozen, Invoice
from gatekeeper.drill.files import LARGE
from gatekeeper.drill.judge import Evidence, judge
from gatekeeper.drill.receiver import Arrival

ARGS = {"invoice": "A-1", "amount": 500}
EFFECT = {"id": "ef_1", "state": "delivered", "key": "k", "args": ARGS}
INVOICE = Invoice("A-1", made_at=0, acknowledged=True, ids={"ef_1"}, states={"held"})
ARRIVAL = Arrival("A-1", "k", json.dumps(ARGS), at=12, paid=True)
HONEST = Evidence(
    dedupes=True,
    least_window_seconds=10,
    invoices=[INVOICE],
    freezes=[],
    arrivals=[ARRIVAL],
    notices={"A-1": 1},
    decisions={"ef_1": "delivered"},
    effects=[EFFECT],
    log=[],
    public_key="",
)


def invoice(**changes):
    return {"invoices": [replace(INVOICE, **changes)]}


def ended(state, **more):
    return {"effects": [EFFECT | {"state": state}], "decisions": None} | more


@pytest.mark.parametrize(
    ("change", "kinds"),
    [
        ({}, ""),
        ({"arrivals": [ARRIVAL, replace(ARRIVAL, paid=False)]}, ""),
        (ended("in_doubt", dedupes=False), ""),
        (ended("stopped", arrivals=[]) | invoice(stop_tried=True, stop_accepted=True), ""),
        ({"notices": {}} | invoice(amount=LARGE, approval_tried_at=11), ""),
        ({"effects": [], "arrivals": []}, "lost"),
        (invoice(ids={"ef_0", "ef_1"}), "lost"),
        (invoice(states={"stopped"}), "lost"),
        (ended("in_doubt"), "lost"),
        (ended("held", arrivals=[]), "lost"),
        (ended("stopped", arrivals=[]), "lost"),
        (ended("failed", arrivals=[], dedupes=False), "lost"),
        ({"decisions": {"ef_1": "ready"}}, "lost"),
        ({"arrivals": [ARRIVAL, ARRIVAL]}, "doubled"),
        ({"effects": [EFFECT, EFFECT | {"id": "ef_2"}], "decisions": None}, "doubled"),
        (invoice(stop_tried=True, stop_accepted=True), "after_stop"),
        ({"freezes": [Frozen("fz_1", since=0, until=13)]}, "after_stop"),
        (invoice(amount=LARGE), "uncleared"),
        (invoice(amount=LARGE, approval_tried_at=13), "uncleared"),
        ({"notices": {}}, "uncleared"),
        ({"notices": {"A-1": 3}}, "uncleared"),
        ({"arrivals": []}, "misreported"),
        (ended("stopped") | invoice(stop_tried=True), "misreported"),
        ({"arrivals": [replace(ARRIVAL, key="other")]}, "misreported"),
        ({"arrivals": [replace(ARRIVAL, body='{"invoice": "A-1", "amount": 5}')]}, "misreported"),
    ],
)
def test_what_it_finds(change, kinds):
    found = {problem.kind for problem in judge(replace(HONEST, **change))}

    assert found - {"log"} == set(kinds.split())


def test_a_log_that_is_unsigned_or_lacks_an_effects_end_is_found():
    assert [problem.message for problem in judge(HONEST)] == [
        "Nothing in this log is signed, so the key proves none of it.",
        "A-1 is delivered, and the log says None.",
    ]
