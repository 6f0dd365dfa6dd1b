"""The one judge of every case. It believes the receiver's store, and holds the gate to its word."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gatekeeper.drill.callers import Frozen, Invoice
from gatekeeper.drill.files import LARGE, PERFORMED
from gatekeeper.drill.receiver import Arrival
from gatekeeper.drill.report import Problem
from gatekeeper.rules.exact import Args
from gatekeeper.rules.verify import Verifier

UNFINISHED = ("held", "ready", "sending")
_FINAL = {"delivered", "stopped", "rejected", "expired", "failed"}


@dataclass(frozen=True)
class Evidence:
    # From outside the gate
    dedupes: bool
    least_window_seconds: float
    invoices: Sequence[Invoice]
    freezes: Sequence[Frozen]
    arrivals: Sequence[Arrival]
    notices: dict[str, float]
    decisions: dict[str, str] | None  # with Kafka, the newest state published for each effect
    # From the gate
    effects: Sequence[Args]
    log: Sequence[Args]
    public_key: str


def judge(evidence: Evidence) -> list[Problem]:
    effects, arrivals = defaultdict(list), defaultdict(list)
    for effect in evidence.effects:
        effects[effect["args"]["invoice"]].append(effect)
    for arrival in evidence.arrivals:
        arrivals[arrival.invoice].append(arrival)
    doubted = {record["effect"] for record in evidence.log if record["type"] == "attempt_unsettled"}
    problems = []
    for invoice in evidence.invoices:
        own, arrived = effects[invoice.name], arrivals[invoice.name]
        for kind, what in (
            *_kept(invoice, own, doubted, evidence),
            *_once(own, arrived),
            *_cleared(invoice, arrived, evidence),
            *_truthful(own, arrived),
        ):
            problems.append(Problem(kind, f"{invoice.name} {what}."))
    return [*problems, *_recorded(evidence)]


Found = Iterator[tuple[str, str]]


def _kept(invoice: Invoice, effects: list[Args], doubted: set[str], evidence: Evidence) -> Found:
    if (invoice.acknowledged and not effects) or invoice.ids - {e["id"] for e in effects}:
        yield "lost", "was acknowledged, and the gate no longer has it"
    # A no or a freeze ends the retries. An agent's act has none.
    retries_end = invoice.stop_tried or evidence.freezes
    may_doubt = retries_end or invoice.action == PERFORMED
    ends = {"delivered"}
    # A node that wakes to say that it never sent turns a doubt into a failure.
    ends |= {"in_doubt", "failed"} if may_doubt or not evidence.dedupes else set()
    ends |= {"stopped"} if invoice.stop_tried else set()
    for effect in effects:
        state = effect["state"]
        if state not in ends or (state == "failed" and effect["id"] not in doubted):
            yield "lost", f"ended as {state}, which nothing that happened accounts for"
        if said := (invoice.states & _FINAL) - {state}:
            yield "lost", f"was said to be {min(said)}, and is now {state}"
        if evidence.decisions is not None and evidence.decisions.get(effect["id"]) != state:
            yield "lost", f"is {state}, and Kafka was never told"


def _once(effects: list[Args], arrivals: list[Arrival]) -> Found:
    if (paid := sum(arrival.paid for arrival in arrivals)) > 1:
        yield "doubled", f"was paid {paid} times"
    elif len(effects) > 1:
        yield "doubled", f"became {len(effects)} effects"


def _cleared(invoice: Invoice, arrivals: list[Arrival], evidence: Evidence) -> Found:
    if not arrivals:
        return
    first = min(arrival.at for arrival in arrivals)
    if invoice.stop_accepted:
        yield "after_stop", "reached the receiver, though a stop was accepted"
    if any(f.since <= invoice.made_at and first < f.until for f in evidence.freezes):
        yield "after_stop", "was asked for and sent during a freeze"
    if invoice.approval_tried_at <= first:
        return  # which ends the window
    if invoice.amount >= LARGE:
        yield "uncleared", "was sent without its approval"
    elif (window := first - evidence.notices.get(invoice.name, first)) <= 0:
        yield "uncleared", "was sent before anyone was told"
    elif window < evidence.least_window_seconds:
        yield "uncleared", f"was sent {window:.3f} s after its notice, inside its window"


def _truthful(effects: list[Args], arrivals: list[Arrival]) -> Found:
    states = {effect["state"] for effect in effects}
    if "delivered" in states and not arrivals:
        yield "misreported", "is called delivered, and never reached the receiver"
    if arrivals and not states & {"delivered", "in_doubt", "sending"}:
        yield "misreported", f"was paid, and is {min(states, default='unknown to the gate')}"
    held = [(effect["key"], effect["args"]) for effect in effects]
    if held and any((arrival.key, json.loads(arrival.body)) not in held for arrival in arrivals):
        yield "misreported", "arrived with another key or other arguments than the gate holds"


def _recorded(evidence: Evidence) -> Iterator[Problem]:
    verifier = Verifier([evidence.public_key])
    for record in evidence.log:
        verifier.record(record)
    for problem in verifier.finish().problems:
        yield Problem("log", problem)
    logged = {record["effect"]: record["state"] for record in evidence.log if record["state"]}
    for effect in evidence.effects:
        if (last := logged.get(effect["id"])) != effect["state"]:
            name = effect["args"]["invoice"]
            yield Problem("log", f"{name} is {effect['state']}, and the log says {last}.")
