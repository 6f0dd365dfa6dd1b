"""Queries on notices."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam, func, select, update

from gatekeeper.rules.change import Look, Notice
from gatekeeper.rules.rulebook import CONSOLE
from gatekeeper.store import bulk, documents
from gatekeeper.store.tables import notices

c = notices.c

_TOLD_OF = select(c.about).where(bulk.among(c.about, "ids"))
_LOOK = (
    update(notices)
    .where(c.about == bindparam("effect"), c.person == bindparam("who"))
    .where(c.digest == bindparam("shown"))
    .values(
        opened_ms=func.coalesce(c.opened_ms, bindparam("now")),
        in_time=func.coalesce(c.in_time, bindparam("timely")),
        decided_ms=func.coalesce(c.decided_ms, bindparam("decided")),
        decision=func.coalesce(c.decision, bindparam("how")),
    )
)
_COPIED = ("id", "about", "action", "digest", "person", "channel", "told_ms")


def add(connection: Connection, new: Collection[tuple[int, Notice]]) -> None:
    """Each comes with the length of the log so far, which orders them."""
    rows = [
        dict.fromkeys(c.keys())
        | {name: getattr(notice, name) for name in _COPIED}
        | {"seq": seq, "kind": notice.kind.value, "document": documents.write(notice)}
        | {"delivered_ms": notice.told_ms if notice.channel == CONSOLE else None}
        for seq, notice in new
    ]
    bulk.insert(connection, notices, rows)


def note_delivered(
    connection: Connection, ids: Collection[str], now_ms: int, place: str | None
) -> None:
    delivered_ms = func.coalesce(c.delivered_ms, now_ms)
    connection.execute(
        update(notices).where(c.id.in_(ids)).values(delivered_ms=delivered_ms, place=place)
    )


def note_failed(connection: Connection, id_: str, now_ms: int) -> bool:
    """Whether that is news."""
    first = update(notices).where(c.id == id_, c.failed_ms.is_(None), c.delivered_ms.is_(None))
    return bool(connection.execute(first.values(failed_ms=now_ms)).rowcount)


def note_looks(connection: Connection, looks: Collection[tuple[str, Look]], now_ms: int) -> None:
    rows = [
        {"effect": effect, "who": look.person, "shown": look.digest, "timely": int(look.in_time)}
        | {"now": now_ms, "decided": now_ms if look.decision else None, "how": look.decision}
        for effect, look in looks
    ]
    if rows:
        connection.execute(_LOOK, rows)


def places(connection: Connection, ids: Collection[str] | Select[str]) -> list[tuple[str, str]]:
    """The channel and the place of each message that shows any of these effects."""
    query = select(c.channel, c.place).where(c.about.in_(ids), c.place.is_not(None)).distinct()
    return [(row.channel, row.place) for row in connection.execute(query)]


def by_id(connection: Connection, ids: Collection[str]) -> list[Notice]:
    return _read(connection, c.id.in_(ids))


def at_place(connection: Connection, channel: str, place: str) -> list[Notice]:
    return _read(connection, c.place == place, c.channel == channel)


def about(connection: Connection, id_: str, most: int) -> list[Row[Any]]:
    """The latest, oldest first."""
    query = select(notices).where(c.about == id_).order_by(c.seq.desc(), c.person.desc(), c.id)
    return list(connection.execute(query.limit(most)))[::-1]


def untold(connection: Connection, ids: list[str]) -> set[str]:
    """Of these effects or incidents, those that no notice is about."""
    return set(ids).difference(connection.scalars(_TOLD_OF, {"ids": ids}))


def _read(connection: Connection, *where: ColumnElement[bool]) -> list[Notice]:
    query = select(c.document).where(*where).order_by(c.seq, c.person, c.id)
    return [documents.read(document, Notice) for document in connection.scalars(query)]
