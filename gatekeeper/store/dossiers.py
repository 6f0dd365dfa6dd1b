"""Dossiers in SQL. Short ones are read whole, many to a query; long ones a stretch at a time."""

from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import Connection, bindparam, func, select

from gatekeeper.monitor.dossier import Case, Clue, Clues, Dossier
from gatekeeper.monitor.event import EARLIEST_US, LATEST_US, Event
from gatekeeper.rules import exact
from gatekeeper.store import bulk, documents
from gatekeeper.store.tables import clues, events

c = clues.c

_CLUES_EACH = 8
_ONE = c.dossier == bindparam("name")
_SPAN = (_ONE, c.time_us >= bindparam("since"), c.time_us <= bindparam("until"))
_DOCUMENT = select(events.c.document).where(events.c.seq == c.event).scalar_subquery()
_BETWEEN = select(_DOCUMENT, c.label).where(*_SPAN)
_NTH = select(c.time_us).where(*_SPAN).order_by(c.time_us).limit(1).offset(bindparam("skip"))
_BEFORE = select(func.max(c.time_us)).where(_ONE, c.time_us < bindparam("time"))
_AFTER = select(func.min(c.time_us)).where(_ONE, c.time_us > bindparam("time"))
_TALLY = select(c.label, func.count()).where(*_SPAN).group_by(c.label)
_MANY = (
    select(c.dossier, _DOCUMENT, c.label)
    .where(bulk.among(c.dossier, "names"))
    .order_by(c.dossier)
    .limit(bindparam("most"))
)


def name_of(case: Case) -> str:
    return exact.digest(case)[:32]


def add(connection: Connection, filed: Mapping[str, Clues]) -> None:
    rows = [
        {"dossier": name, "time_us": c.event.time_us, "event": c.event.line, "label": c.label}
        for name, new in filed.items()
        for c in new
    ]
    bulk.insert(connection, clues, rows)


def short(connection: Connection, names: Collection[str]) -> dict[str, Clues]:
    """Those of these dossiers that turn out short enough to read whole."""
    found: dict[str, Clues] = {}
    unread = set(names)
    while unread:
        most = _CLUES_EACH * (len(unread) + _CLUES_EACH)
        rows = connection.execute(_MANY, {"names": unread, "most": most}).all()
        cut_off = rows[-1].dossier if len(rows) == most else None
        for name, document, label in rows:
            unread.discard(name)
            if name != cut_off:
                found.setdefault(name, Clues()).append(_clue(document, label))
        if cut_off is None:
            found |= {name: Clues() for name in unread}
            break
    for dossier in found.values():
        dossier.sort()
    return found


class Stored(Dossier):
    """A dossier of any length. Each method is one probe of the primary key."""

    def __init__(self, connection: Connection, case: Case) -> None:
        self._connection, self._name = connection, name_of(case)

    def between(self, since_us: int, until_us: int, most: int | None = None) -> list[Clue]:
        span = self._span(since_us, until_us)
        if most is not None:
            # SQL does not know the order of equal times, so all that share the last are read.
            last_us = self._connection.scalar(_NTH, span | {"skip": most - 1})
            span["until"] = span["until"] if last_us is None else last_us
        return sorted(_clue(*row) for row in self._connection.execute(_BETWEEN, span))[:most]

    def before(self, time_us: int) -> int:
        found = self._connection.scalar(_BEFORE, {"name": self._name, "time": time_us})
        return time_us if found is None else int(found)

    def after(self, time_us: int) -> int:
        found = self._connection.scalar(_AFTER, {"name": self._name, "time": time_us})
        return time_us if found is None else int(found)

    def tally(self, since_us: int, until_us: int) -> Mapping[str, int]:
        rows = self._connection.execute(_TALLY, self._span(since_us, until_us))
        return {row[0]: row[1] for row in rows}

    def _span(self, since_us: int, until_us: int) -> dict[str, Any]:
        since_us, until_us = max(since_us, EARLIEST_US), min(until_us, LATEST_US)
        return {"name": self._name, "since": since_us, "until": until_us}


def _clue(document: str, label: str) -> Clue:
    return Clue(documents.read(document, Event), label)
