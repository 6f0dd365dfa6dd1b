"""Queries for a postmortem. Each streams, so that memory does not grow with the log."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, or_, select

from gatekeeper.monitor.containment import Containment
from gatekeeper.monitor.event import US_PER_MS, Event
from gatekeeper.monitor.finding import Finding
from gatekeeper.monitor.incidents import Group
from gatekeeper.rules.exact import Args
from gatekeeper.rules.times import ms_of
from gatekeeper.store import bulk, documents, log, tables

c = tables.log.c

_ROWS_AT_ONCE = 64  # a record can hold a megabyte
_WITH_ARGUMENTS = ("event", "requested", "revised", "duplicate", "conflict")


class Entry(NamedTuple):
    """A log record. Its `content` is empty unless that was asked for."""

    seq: int
    time_us: int
    type: str
    actor: str | None
    effect: str | None
    action: str | None
    data: Args
    content: Args


def findings_of(connection: Connection, group: Group) -> list[tuple[int, Finding]]:
    """In order, each with the `seq` of the latest record about it."""
    f, first = tables.findings.c, group.first
    query = select(f.seq, f.document).where(
        *(f.check_name == first.check, f.action == first.action, f.timed == int(first.timed)),
        *(f.time_us.between(first.time_us, group.last.time_us), f.withdrawn == 0),
    )
    found = [(seq, documents.read(doc, Finding)) for seq, doc in connection.execute(query)]
    return sorted(found, key=lambda pair: (pair[1].time_us, pair[1].id))


def containment_seq(connection: Connection, containment: Containment) -> int:
    k = tables.containments.c
    rows = connection.execute(select(k.seq, k.document).where(k.time_us == containment.time_us))
    return int(min(seq for seq, doc in rows if documents.read(doc, Containment) == containment))


def event(connection: Connection, seq: int) -> Event | None:
    document = connection.scalar(select(tables.events.c.document).where(tables.events.c.seq == seq))
    return documents.read(document, Event) if document else None


def numbered(connection: Connection, seqs: Collection[int]) -> Iterator[Entry]:
    return _entries(connection, bulk.among(c.seq, "seqs"), full=True, seqs=seqs)


def of_types(connection: Connection, types: Collection[str], since_seq: int) -> Iterator[Entry]:
    return _entries(connection, c.type.in_(types), c.seq >= since_seq)


def naming(
    connection: Connection, id_: str, types: Collection[str], seqs: range
) -> Iterator[Entry]:
    """Those whose `data` holds one of the gate's own ids."""
    among = c.seq.between(seqs.start, seqs.stop - 1)
    return _entries(connection, among, c.type.in_(types), c.data.contains(id_, autoescape=True))


def of_action(
    connection: Connection, action: str, types: Collection[str], since: str, until: str
) -> Iterator[Entry]:
    return _entries(connection, c.action == action, c.type.in_(types), c.time.between(since, until))


def with_arguments(connection: Connection, names: Collection[str]) -> Iterator[Entry]:
    """Every record that may hold an argument or a result under one of these names."""
    holds = or_(*(c.content.contains(f'"{name}"', autoescape=True) for name in names))
    kinds = or_(c.type.in_(_WITH_ARGUMENTS), c.content.contains('"result"'))
    return _entries(connection, kinds, holds, full=True)


def held_by_a_freeze(connection: Connection, action: str) -> Iterator[Entry]:
    """The first record of each such effect."""
    e = tables.effects.c
    held = select(e.seq).where(e.state == "held", e.action == action)
    return _entries(connection, c.seq.in_(held.where(e.waiting_for.contains("freeze"))))


def rulebooks(connection: Connection) -> Iterator[tuple[int, int, Args]]:
    """Each that was ever in force, oldest first: its `seq`, its time and its policies."""
    r = tables.rulebooks.c
    query = select(r.seq, c.time, r.document).where(c.seq == r.seq).order_by(r.seq)
    with connection.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)) as rows:
        for seq, time, document in rows:
            yield seq, _microseconds(time), _object(document).get("policies", {})


def _entries(
    connection: Connection, *where: ColumnElement[bool], full: bool = False, **given: Any
) -> Iterator[Entry]:
    columns = (c.seq, c.time, c.type, c.actor, c.effect, c.action, c.data, *[c.content] * full)
    query = select(*columns).where(*where).order_by(c.seq)
    with connection.execute(query.execution_options(yield_per=_ROWS_AT_ONCE), given) as rows:
        for seq, time, type_, actor, effect, action, data, *content in rows:
            parts = _object(data), _object(content[0] if content else None)
            yield Entry(seq, _microseconds(time), type_, actor, effect, action, *parts)


def _object(document: str | None) -> Args:
    value: Any = log.parsed(document)
    return value if isinstance(value, dict) else {}


def _microseconds(time: str) -> int:
    return ms_of(datetime.fromisoformat(time)) * US_PER_MS
