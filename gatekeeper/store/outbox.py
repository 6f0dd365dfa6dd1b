"""Queries on the outbox: what is committed, and what a channel has yet to take."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, delete, func, select, update

from gatekeeper.rules.change import Notice
from gatekeeper.store import bulk, documents
from gatekeeper.store.tables import outbox

c = outbox.c

_DUE = (
    select(c.id, c.key, c.attempts, c.document)
    .where(c.channel == bindparam("name"), c.due_ms <= bindparam("now"))
    .order_by(c.due_ms, c.id)
    .limit(bindparam("most"))
)
_OF_KEY = (
    _DUE.where(c.key == bindparam("of"), c.id > bindparam("after")).order_by(None).order_by(c.id)
)
_NEXT_KEY, _NEXT_DUE = (
    select(func.min(column)).where(c.channel == bindparam("name"), column > bindparam("after"))
    for column in (c.key, c.due_ms)
)
_NEVER = 2**62
_AMONG = bulk.among(c.id, "ids")
_LEASE = update(outbox).where(_AMONG).values(due_ms=bindparam("until"), attempts=c.attempts + 1)
_POSTPONE = update(outbox).where(_AMONG).values(due_ms=bindparam("until"))
_REMOVE = delete(outbox).where(_AMONG)


@dataclass(frozen=True, slots=True)
class Parcel:
    """One row of the outbox: a notice, a call to a reviewer, or a message for another system."""

    id: str
    key: str
    attempts: int
    document: str

    def notice(self) -> Notice:
        return documents.read(self.document, Notice)


def refreshes(channel: str) -> str:
    """The outbox channel of the messages that `channel` has to update. Their keys are places."""
    return f"{channel}:refresh"


def webhook(name: str) -> str:
    return f"webhook:{name}"


def reviewer(name: str) -> str:
    return f"reviewer:{name}"


def add(connection: Connection, parcels: list[tuple[str, Parcel]], now_ms: int) -> None:
    """Each parcel comes with its channel."""
    rows = [
        {"id": parcel.id, "channel": channel, "due_ms": now_ms, "attempts": 0}
        | {"key": parcel.key, "document": parcel.document}
        for channel, parcel in parcels
    ]
    bulk.insert(connection, outbox, rows)


def due(connection: Connection, channel: str, *, now_ms: int, most: int) -> list[Parcel]:
    """Each counts the attempt that is about to be made."""
    rows = connection.execute(_DUE, {"name": channel, "now": now_ms, "most": most})
    return [Parcel(row.id, row.key, row.attempts + 1, row.document) for row in rows]


def keys(connection: Connection, channel: str) -> list[str]:
    """One probe for each, however many parcels share it."""
    found = [""]
    while key := connection.scalar(_NEXT_KEY, {"name": channel, "after": found[-1]}):
        found.append(key)
    return found[1:]


def of_key(
    connection: Connection,
    channel: str,
    key: str,
    most: int,
    *,
    after: str = "",
    due_ms: int = _NEVER,
) -> list[Parcel]:
    """In the order in which they were added."""
    given = {"name": channel, "of": key, "after": after, "now": due_ms, "most": most}
    rows = connection.execute(_OF_KEY, given)
    return [Parcel(row.id, row.key, row.attempts + 1, row.document) for row in rows]


def next_due_ms(connection: Connection, channel: str, after_ms: int = -1) -> int | None:
    soonest: int | None = connection.scalar(_NEXT_DUE, {"name": channel, "after": after_ms})
    return soonest


def lease(connection: Connection, parcels: Collection[Parcel], until_ms: int) -> None:
    if parcels:
        connection.execute(_LEASE, {"ids": [parcel.id for parcel in parcels], "until": until_ms})


def count(connection: Connection) -> dict[str, int]:
    rows = connection.execute(select(c.channel, func.count()).group_by(c.channel))
    return {row[0]: row[1] for row in rows}


def postpone(connection: Connection, parcels: Collection[Parcel], until_ms: int) -> None:
    if parcels:
        connection.execute(_POSTPONE, {"ids": [parcel.id for parcel in parcels], "until": until_ms})


def remove(connection: Connection, ids: Collection[str]) -> int:
    return connection.execute(_REMOVE, {"ids": ids}).rowcount


def clear(connection: Connection, channel: str) -> int:
    return connection.execute(delete(outbox).where(c.channel == channel)).rowcount


def size(connection: Connection, channel: str) -> int:
    return connection.scalar(select(func.count()).where(c.channel == channel)) or 0


def oldest(connection: Connection, channel: str, most: int) -> list[str]:
    """An id begins with its place in the log."""
    ids = select(c.id).where(c.channel == channel).order_by(c.id).limit(most)
    return list(connection.scalars(ids))
