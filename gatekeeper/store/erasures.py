"""Erasing effects and log records, with every copy that other tables keep of their content."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, bindparam, select, update

from gatekeeper.rules import chain, erasure, exact
from gatekeeper.rules.change import Notice
from gatekeeper.rules.effect import Effect
from gatekeeper.rules.erasure import Cause
from gatekeeper.rules.exact import Args
from gatekeeper.rules.text import ERASED
from gatekeeper.store import documents, log, outbox, search, tables
from gatekeeper.store.tables.quarantines import quarantined_subjects
from gatekeeper.store.tables.rewinds import steps
from gatekeeper.store.transaction import Snapshot, Transaction

# A stop waits for at most one transaction. Its work is measured in bytes, or what costs as much.
_BATCH_BYTES = 2 * 1024 * 1024
_ROW_BYTES = 4 * 1024
_BLOCK_BYTES = 128 * 1024  # of the search index
WEIGHT = 250
_ALL = 2**62
_BLANK: Args = {"args": {}, "held_because": [], "summary": ERASED, "message": ERASED}
_BLANK |= dict.fromkeys(("reason", "result", "decision_reason"))

c = tables.log.c


@dataclass(slots=True)
class Batch:
    """What one transaction erases."""

    records: list[int] = field(default_factory=list)
    edited: set[int] = field(default_factory=set)  # those that no longer match their digest
    effects: list[str] = field(default_factory=list)
    cost_bytes: int = 0


def readable(snapshot: Snapshot, ids: Collection[str]) -> dict[str, Effect]:
    """One damaged row must not keep the rest from being erased."""
    snapshot.prefetch(ids)
    return {id_: effect for id_ in sorted(ids) if (effect := snapshot.readable(id_))}


def undos_of(connection: Connection, ids: Collection[str]) -> list[tuple[str, str]]:
    """Each of these effects with each undo that any rewind has had for it."""
    s = steps.c
    query = select(s.about, s.undo).where(s.about.in_(list(ids)), s.undo.is_not(None))
    return [(row.about, row.undo) for row in connection.execute(query)] if ids else []


def plan(connection: Connection, effects: Collection[Effect], seqs: Collection[int]) -> list[Batch]:
    """Erase these effects with all their records, and the records `seqs`.

    The effects and `seqs` go last. They are what was found, and after a crash will be found again.
    """
    theirs = _held(connection, c.effect.in_([effect.id for effect in effects]))
    named = _held(connection, c.seq.in_(list(seqs)))
    batches = [Batch()]

    def with_room(cost_bytes: int) -> Batch:
        if batches[-1].cost_bytes >= _BATCH_BYTES:
            batches.append(Batch())
        batches[-1].cost_bytes += cost_bytes + _ROW_BYTES
        return batches[-1]

    def add(held: dict[int, tuple[int, bool]]) -> None:
        block = None
        for seq, (size, intact) in held.items():
            batch = with_room(size + (0 if seq // search.BLOCK == block else _BLOCK_BYTES))
            batch.records.append(seq)
            batch.edited.update([] if intact else [seq])
            block = seq // search.BLOCK

    add({seq: held for seq, held in theirs.items() if seq not in named})
    for effect in effects:
        if effect != erasure.erased(effect):
            with_room(len(exact.dumps(effect))).effects.append(effect.id)
    add(named)
    return [batch for batch in batches if batch.cost_bytes]


def erase(tx: Transaction, batch: Batch, *, by: str | None, cause: Cause) -> None:
    """Another node may have come first. Only what is still there is erased, and logged."""
    connection = tx.flush()
    whole = [e for e in readable(tx, batch.effects).values() if e != erasure.erased(e)]
    ids = [effect.id for effect in whole if erasure.erasable(effect, tx.world)]
    for effect in whole:
        if effect.id in ids:
            tx.reschedule(erasure.erased(effect))
            if cause == "request":
                tx.refresh(effect.id)  # so that Slack no longer shows it
    if ids:
        _erase_messages(connection, ids)
    there = c.seq.in_(batch.records), c.content.is_not(None)
    if seqs := list(connection.scalars(select(c.seq).where(*there))):
        search.forget(connection, seqs)
        connection.execute(update(tables.log).where(*there).values(salt=None, content=None))
        _erase_notes(connection, seqs)
    if ids or seqs:
        # An edited record is not accounted for, or erasing it would hide the edit.
        tx.record(erasure.record(by, cause, records=set(seqs) - batch.edited, effects=ids))


def erase_cited_notes(connection: Connection, which: ColumnElement[bool]) -> None:
    """From these findings' copies of events that have been erased."""

    def unnoted(finding: Args) -> Args:
        noted = [event["line"] for event in finding.get("events", ()) if "note" in event]
        blank = select(c.seq).where(c.seq.in_(noted), c.content.is_(None))
        if gone := set(connection.scalars(blank) if noted else ()):
            cited = [_without_note(e) if e["line"] in gone else e for e in finding["events"]]
            return finding | {"events": cited}
        return finding

    _edit(connection, tables.findings.c.document, which, unnoted)


def erase_reasons(connection: Connection, freezes: Collection[str]) -> None:
    """Of freezes that have been lifted."""
    lifted = tables.lifted_freezes.c
    _edit(connection, lifted.document, lifted.id.in_(freezes), lambda f: f | {"reason": ERASED})


def erase_review_notes(connection: Connection, subjects: Collection[str]) -> None:
    """Of subjects that were quarantined."""

    def unnoted(subject: Args) -> Args:
        reviews = {name: _without_note(r) for name, r in subject.get("reviews", {}).items()}
        return subject | {"reviews": reviews} if reviews else subject

    q = quarantined_subjects.c
    _edit(connection, q.document, q.id.in_(subjects), unnoted)


def _held(connection: Connection, which: ColumnElement[bool]) -> dict[int, tuple[int, bool]]:
    """The size of each record that still has content, and whether that is as it was logged."""
    records = log.read(connection, [which, c.content.is_not(None)], c.seq, _ALL)
    return {entry["seq"]: (size, chain.content_intact(entry)) for size, entry in records}


def _erase_messages(connection: Connection, ids: list[str]) -> None:
    """A message that is still to go does go, so that nobody waits for it, but says no more."""
    n, o = tables.notices.c, tables.outbox.c
    lanes = set(_lanes(connection, ids))
    _edit(connection, n.document, n.about.in_(ids), _blanked)
    if channels := list(outbox.count(connection)):
        _edit(connection, o.document, o.channel.in_(channels) & o.key.in_(ids), _blanked)
        waiting = o.channel.in_(channels) & o.key.in_(lanes)
        _edit(connection, o.document, waiting, lambda m: _blanked(m) if m["about"] in ids else m)


def _lanes(connection: Connection, ids: list[str]) -> Iterator[str]:
    n = tables.notices.c
    unsent = select(n.document).where(n.about.in_(ids), n.delivered_ms.is_(None))
    for document in connection.scalars(unsent):
        if notice := documents.readable(document, Notice):
            yield notice.lane


def _blanked(message: Args) -> Args:
    if "data" in message:  # a webhook's envelope
        return message | {"data": _blanked(message["data"])}
    return message | {key: blank for key, blank in _BLANK.items() if key in message}


def _erase_notes(connection: Connection, seqs: list[int]) -> None:
    """The monitor keeps what its checks compare, and loses the free text."""
    events, containments, sources = tables.events.c, tables.containments.c, tables.sources.c
    _edit(connection, events.document, events.seq.in_(seqs), _without_note)
    _edit(connection, events.answer, events.seq.in_(seqs), _blanked)
    _edit(connection, containments.document, containments.seq.in_(seqs), _without_note)

    def unnoted(heard: Args) -> Args:
        latest = heard.get("event")
        return heard | {"event": _without_note(latest)} if latest else heard

    heard = connection.execute(select(sources.name, sources.document))
    names = [
        n for n, d in heard if (documents.as_object(d) or {}).get("event", {}).get("line") in seqs
    ]
    _edit(connection, sources.document, sources.name.in_(names), unnoted)


def _without_note(document: Args) -> Args:
    return {key: value for key, value in document.items() if key != "note"}


def _edit(
    connection: Connection,
    column: Column[Any],
    which: ColumnElement[bool],
    change: Callable[[Args], Args],
) -> None:
    [key] = column.table.primary_key
    changed = [
        {"which": id_, "edited": documents.write(after)}
        for id_, document in connection.execute(select(key, column).where(which)).all()
        if (before := documents.as_object(document)) and (after := change(before)) != before
    ]
    if changed:
        statement = update(column.table).where(key == bindparam("which"))
        connection.execute(statement.values({column.name: bindparam("edited")}), changed)
