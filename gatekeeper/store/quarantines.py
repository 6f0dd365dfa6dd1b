"""Queries on quarantines and their subjects."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, exists, func, select, update

from gatekeeper.monitor.quarantine import QuarantinedSubject, Standing
from gatekeeper.rules.quarantine import Quarantined
from gatekeeper.store import bulk, documents
from gatekeeper.store.tables.quarantines import quarantined_subjects, quarantines

q, c = quarantines.c, quarantined_subjects.c

_HEADS = select(q.seq, q.id, q.incident, q.action, q.began_by, q.began_ms)
_NOT_CLEARED = c.state.in_([Standing.WAITING.value, Standing.FAILED.value])
_NAMED = select(c.document).where(bulk.among(c.subject, "names")).order_by(c.seq)
_SAVE = update(quarantined_subjects).where(c.id == bindparam("of"))


class Head(NamedTuple):
    """A quarantine, less its subjects."""

    seq: int
    id: str
    incident: str
    action: str
    began_by: str
    began_ms: int


class Filter(NamedTuple):
    """Of subjects. `reviewer` is one that is awaited."""

    subject: str | None = None
    version: str | None = None
    reviewer: str | None = None
    cleared: bool | None = None


def add(connection: Connection, head: Head) -> None:
    connection.execute(quarantines.insert(), head._asdict())


def by_id(connection: Connection, id_: str) -> Head | None:
    row = connection.execute(_HEADS.where(q.id == id_)).first()
    return Head(*row) if row else None


def page(
    connection: Connection, *, before: int, most: int, equal: Mapping[str, Any], having: Filter
) -> list[Head]:
    """Newest first."""
    query = _HEADS.where(
        *(q[name] == value for name, value in equal.items()),
        *([q.seq < before] if before else []),
        exists().where(c.quarantine == q.id, *_matching(having)),
    )
    return [Head(*row) for row in connection.execute(query.order_by(q.seq.desc()).limit(most))]


def add_subjects(connection: Connection, by_seq: Mapping[int, QuarantinedSubject]) -> None:
    fixed = ("id", "quarantine", "action", "subject", "version")
    rows = [
        {"seq": seq, **{name: getattr(subject, name) for name in fixed}, **_changing(subject)}
        for seq, subject in by_seq.items()
    ]
    bulk.insert(connection, quarantined_subjects, rows)


def save(connection: Connection, subject: QuarantinedSubject) -> None:
    connection.execute(_SAVE, {"of": subject.id, **_changing(subject)})


def subjects_by_id(connection: Connection, ids: Collection[str]) -> dict[str, QuarantinedSubject]:
    found = _read(connection.scalars(select(c.document).where(c.id.in_(ids))))
    return {subject.id: subject for subject in found}


def subjects_named(connection: Connection, names: Collection[str]) -> list[QuarantinedSubject]:
    return _read(connection.scalars(_NAMED, {"names": names})) if names else []


def subjects_of(connection: Connection, id_: str, only: Filter) -> list[QuarantinedSubject]:
    query = select(c.document).where(c.quarantine == id_, *_matching(only))
    return _read(connection.scalars(query.order_by(c.seq)))


def awaiting(connection: Connection, reviewer: str) -> list[QuarantinedSubject]:
    waits = (c.state == Standing.WAITING.value, *_matching(Filter(reviewer=reviewer)))
    return _read(connection.scalars(select(c.document).where(*waits).order_by(c.seq)))


def tally(connection: Connection, id_: str) -> Iterator[tuple[Standing, list[str], bool, int]]:
    """How many subjects there are of each state, awaited reviewers and having been executed."""
    alike = (c.state, c.awaited, c.executed)
    query = select(*alike, func.count()).where(c.quarantine == id_).group_by(*alike)
    for state, awaited, executed, count in connection.execute(query):
        yield Standing(state), awaited.split(), bool(executed), count


def in_force(connection: Connection) -> Quarantined:
    rows = connection.execute(select(c.action, c.subject, c.version).where(_NOT_CLEARED))
    return Quarantined((action, subject, version) for action, subject, version in rows)


def _matching(only: Filter) -> Iterator[ColumnElement[bool]]:
    if only.subject is not None:
        yield c.subject == only.subject
    if only.version is not None:
        # One that was approved with no version may be any.
        yield func.coalesce(c.version, only.version) == only.version
    if only.reviewer is not None:
        # Not LIKE, which ignores case on SQLite alone.
        yield func.replace(c.awaited, f" {only.reviewer} ", "") != c.awaited
    if only.cleared is not None:
        yield ~_NOT_CLEARED if only.cleared else _NOT_CLEARED


def _changing(subject: QuarantinedSubject) -> dict[str, Any]:
    return {
        "state": subject.state.value,
        "awaited": f" {' '.join(subject.awaited)} ",
        "executed": int(subject.executed),
        "document": documents.write(subject),
    }


def _read(stored: Iterator[str]) -> list[QuarantinedSubject]:
    return [documents.read(document, QuarantinedSubject) for document in stored]
