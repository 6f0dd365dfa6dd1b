"""What the gate itself did about an incident, read from its log."""

from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import Connection

from gatekeeper.monitor.event import US_PER_MS
from gatekeeper.postmortem.evidence import AROUND_US, Doings, Evidence, Fact, Tally
from gatekeeper.rules.access import MONITOR
from gatekeeper.rules.times import format_time
from gatekeeper.store import evidence
from gatekeeper.store.evidence import Entry
from gatekeeper.store.transaction import Snapshot

_MOST_ROWS = 5  # of one kind, in a timeline
_NOTICES = ("told", "notice_delivered", "notice_failed")
_IN_THE_WINDOW = ("notice_delivered", "delivered", "in_doubt")
_KEPT_BACK = ("stopped", "rejected", "duplicate", "over_budget")
_REWINDING = ("rewind_began", "reversed", "not_undone", "ticked_off")
_SUBJECT_STATES = {
    "subject_quarantined": "waiting",
    "subject_waiting": "waiting",
    "subject_passed": "passed",
    "subject_failed": "failed",
}


def as_fact(entry: Entry) -> Fact:
    note = entry.content.get("reason") if entry.actor != MONITOR else None  # it repeats a finding
    return Fact(entry.seq, entry.time_us, entry.type, entry.data, entry.actor == MONITOR, note)


def read(snapshot: Snapshot, found: Evidence, gate: Doings, since_seq: int) -> None:
    connection, action = snapshot.connection, found.group.first.action
    onward = range(since_seq, snapshot.log_seq + 1)
    gate.told = list(map(as_fact, evidence.naming(connection, found.group.id, _NOTICES, onward)))
    effects: set[str | None] = set()
    if action:
        gate.freezes = _freezes(connection, found, since_seq)
        effects = _count_effects(connection, found, gate)
    _count_rewound(evidence.of_types(connection, _REWINDING, since_seq), found, gate, effects)
    _count_quarantined(connection, found, gate, onward)


def _freezes(connection: Connection, found: Evidence, since_seq: int) -> list[Fact]:
    """The freezes of the incident's action that began around its window, and their liftings."""
    agents, runs = ({None, *(getattr(f, key) for f in found.findings)} for key in ("agent", "run"))
    begun, seqs = set[str](), []
    for entry in evidence.of_types(connection, ("frozen", "unfrozen"), since_seq):
        data = entry.data
        covers = data["action"] in (None, found.first.action) and data["agent"] in agents
        timely = found.opened_us <= entry.time_us <= found.end_us + AROUND_US
        if entry.type == "frozen" and covers and data["run"] in runs and timely:
            begun |= {data["freeze"]} if len(begun) < _MOST_ROWS else set()
        if data["freeze"] in begun:
            seqs.append(entry.seq)
    return list(map(as_fact, evidence.numbered(connection, seqs)))


def _count_effects(connection: Connection, found: Evidence, gate: Doings) -> set[str | None]:
    """Each effect once for each thing that became of it. Return them all."""
    action, seen = found.group.first.action, defaultdict[str, set[str | None]](set)

    def count(key: str, entry: Entry) -> None:
        if entry.effect not in seen[key]:
            seen[key].add(entry.effect)
            gate.effects.setdefault(key, Tally()).add(as_fact(entry))

    since, until = (_as_logged(us) for us in (found.opened_us, found.end_us + AROUND_US))
    types = (*_IN_THE_WINDOW, *_KEPT_BACK, "opened")
    for entry in evidence.of_action(connection, action, types, since, until):
        if entry.type == "opened":
            first = entry.effect in seen["notice_delivered"] and entry.effect not in seen["opened"]
            if first and entry.data.get("in_time"):
                count("opened", entry)
                gate.opened_after_ms += [
                    ms for ms in [entry.data.get("after_ms")] if ms is not None
                ]
        elif entry.data.get("kind", "held") == "held" and (
            entry.type in _KEPT_BACK or entry.time_us <= found.end_us
        ):
            count(entry.type, entry)
    lifted = {fact.data["freeze"] for fact in gate.freezes if fact.type == "unfrozen"}
    if any(fact.data["freeze"] not in lifted for fact in gate.freezes):
        for entry in evidence.held_by_a_freeze(connection, action):
            count("frozen", entry)
    return set[str | None]().union(*seen.values())


def _count_rewound(
    entries: Iterable[Entry], found: Evidence, gate: Doings, effects: set[str | None]
) -> None:
    """What any rewind did about its effects or findings, and all that its own rewinds did."""
    ours = effects | {finding.id for finding in found.findings}
    begun: dict[str, Entry] = {}
    its_own, involved = set[str | None](), set[str | None]()
    latest: dict[str, dict[str | None, Fact]] = defaultdict(dict)
    for entry in entries:
        rewind, about = entry.data.get("rewind"), entry.effect or entry.data.get("about")
        if entry.type == "rewind_began":
            begun[entry.data["rewind"]] = entry
            its_own |= {rewind} if entry.data.get("incident") == found.group.id else set()
        elif about in ours or rewind in its_own:
            ours.add(about)
            involved.add(rewind)
            latest["ticked_off"].pop(about, None)  # it can be put in the ledger again
            latest[entry.type][about] = as_fact(entry)
    gate.rewinds = [as_fact(entry) for id_, entry in begun.items() if id_ in its_own | involved][
        :_MOST_ROWS
    ]
    for type_, facts in latest.items():
        for fact in facts.values():
            gate.rewound.setdefault(type_, Tally()).add(fact)


def _count_quarantined(connection: Connection, found: Evidence, gate: Doings, seqs: range) -> None:
    for began in list(evidence.naming(connection, found.group.id, ["quarantine_began"], seqs)):
        gate.quarantine = as_fact(began)
        steps = evidence.naming(connection, began.data["quarantine"], list(_SUBJECT_STATES), seqs)
        for fact in sorted({step.data["id"]: as_fact(step) for step in steps}.values()):
            gate.subjects.setdefault(_SUBJECT_STATES[fact.type], Tally()).add(fact)


def _as_logged(time_us: int) -> str:
    return format_time(time_us // US_PER_MS, "milliseconds")
