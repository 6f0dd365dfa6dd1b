"""Queries on rewinds and their steps."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    Connection,
    Row,
    bindparam,
    func,
    literal_column,
    or_,
    select,
    union_all,
    update,
)

from gatekeeper.rules import canary
from gatekeeper.rules.rewind import UNDER_WAY, Fate, Rewind, Step
from gatekeeper.store import bulk, documents
from gatekeeper.store.effects import IS_AN_UNDO
from gatekeeper.store.tables import effects
from gatekeeper.store.tables.rewinds import rewinds, steps

c, e = steps.c, effects.c

# What can still leave, or has just moved, is seen to before any undo is asked for.
FIRST, LATER = 1, 2
_DUE = select(steps).where(c.due > literal_column("0")).order_by(c.due, c.rewind, c.position)
# Built once: building a statement costs more than running it, and these run for every step.
_ITS = c.rewind == bindparam("of")
_NEWEST = select(steps).where(_ITS).order_by(c.position).limit(1)
_UNDER_WAY = union_all(*(select(_NEWEST.where(c.fate == f.value).subquery()) for f in UNDER_WAY))
_SAVE_STEP = update(steps).where(_ITS, c.position == bindparam("at"))
_MAKE_DUE = [
    update(steps).where(bulk.among(id_, "moved")).values(due=FIRST) for id_ in (c.about, c.undo)
]
_BY_ID = select(rewinds.c.document).where(rewinds.c.id == bindparam("id"))


@dataclass(frozen=True, slots=True)
class Reach:
    """Which effects a scope means. None is any."""

    action: str | None
    agents: Collection[str] | None
    runs: Collection[str] | None
    since_ms: int | None
    until_ms: int | None
    unsent_too: bool = False  # whenever they were asked for


def within(connection: Connection, reach: Reach, most: int) -> list[tuple[str, bool]]:
    """Each effect that stands, newest first, and whether it has yet to leave."""
    where = [e.stands == 1, e.agent != canary.AGENT]
    where += [] if reach.action is None else [e.action == reach.action]
    where += [] if reach.agents is None else [e.agent.in_(reach.agents)]
    # Running a rewind twice must not undo its undos. Naming it as the run does.
    where.append(~IS_AN_UNDO if reach.runs is None else e.run.in_(reach.runs))
    if reach.until_ms is not None:
        unsent = [e.left_ms.is_(None)] if reach.unsent_too else []
        where.append(or_(e.created_ms <= reach.until_ms, *unsent))
    if reach.since_ms is not None:
        where.append(or_(e.left_ms.is_(None), e.left_ms >= reach.since_ms))
    rows = connection.execute(select(e.left_ms, e.seq, e.id).where(*where).limit(most)).all()
    ordered = sorted(rows, key=lambda r: (r.left_ms is None, r.left_ms or 0, r.seq), reverse=True)
    return [(row.id, row.left_ms is None) for row in ordered]


def ever_asked(connection: Connection, run: str | None, agent: str | None) -> bool:
    given = [column == value for column, value in ((e.run, run), (e.agent, agent)) if value]
    return connection.scalar(select(e.seq).where(*given).limit(1)) is not None


def add(connection: Connection, seq: int, rewind: Rewind, of: Sequence[tuple[str, bool]]) -> None:
    row = {"seq": seq, "id": rewind.id, "document": documents.write(rewind)}
    connection.execute(rewinds.insert(), row)
    rows = [
        {"rewind": rewind.id, "position": position, "about": about, "why": None, "undo": None}
        | {"due": FIRST if unsent else LATER, "fate": str(Fate.TO_STOP if unsent else Fate.TO_UNDO)}
        for position, (about, unsent) in enumerate(of)
    ]
    bulk.insert(connection, steps, rows)


def save(connection: Connection, rewind: Rewind) -> None:
    its = update(rewinds).where(rewinds.c.id == rewind.id)
    connection.execute(its.values(document=documents.write(rewind)))


def by_id(connection: Connection, id_: str) -> Rewind | None:
    document = connection.scalar(_BY_ID, {"id": id_})
    return documents.read(document, Rewind) if document else None


def page(connection: Connection, *, before: int, most: int) -> list[tuple[int, Rewind]]:
    r = rewinds.c
    query = select(r.seq, r.document).where(r.seq < before).order_by(r.seq.desc()).limit(most)
    return [(seq, documents.read(document, Rewind)) for seq, document in connection.execute(query)]


def steps_of(connection: Connection, rewind: str, *, start: int, most: int) -> Sequence[Row[Any]]:
    query = select(steps).where(c.rewind == rewind, c.position >= start)
    return connection.execute(query.order_by(c.position).limit(most)).all()


def counts(connection: Connection, rewind: str) -> dict[str, int]:
    query = select(c.fate, func.count()).where(c.rewind == rewind).group_by(c.fate)
    return {row[0]: row[1] for row in connection.execute(query)}


def due(connection: Connection, most: int) -> Sequence[Row[Any]]:
    return connection.execute(_DUE.limit(most)).all()


def next_in_turn(connection: Connection, rewind: str) -> Row[Any] | None:
    """Its newest step that has not ended."""
    firsts = connection.execute(_UNDER_WAY, {"of": rewind}).all()
    return min(firsts, key=lambda row: row.position, default=None)


def undoes_another(connection: Connection, undo: str, about: str) -> bool:
    query = select(c.about).where(c.undo == undo, c.about != about).limit(1)
    return connection.scalar(query) is not None


def save_step(connection: Connection, row: Row[Any], step: Step, undo: str | None) -> None:
    values = {"due": 0, "fate": step.fate.value, "why": step.why and step.why.value, "undo": undo}
    connection.execute(_SAVE_STEP, values | {"of": row.rewind, "at": row.position})


def make_due(connection: Connection, moved: Collection[str]) -> None:
    for statement in _MAKE_DUE:
        connection.execute(statement, {"moved": moved})
