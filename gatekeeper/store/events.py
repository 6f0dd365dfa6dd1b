"""Queries on events."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from gatekeeper.monitor.event import Event
from gatekeeper.monitor.views import Answer
from gatekeeper.store import database, documents
from gatekeeper.store.tables import events

c = events.c

_KNOWN = select(c.uid, c.digest, c.answer).where(c.uid.in_(bindparam("uids", expanding=True)))


class Known(NamedTuple):
    """An event that was taken in, as its source gave it, and what it was answered."""

    digest: str
    answer: Answer | None


Taken = tuple[str, Event, Known]  # with its `uid`


def known(connection: Connection, uids: Collection[str]) -> dict[str, Known]:
    return {
        uid: Known(digest, documents.read(answer, Answer) if answer else None)
        for uid, digest, answer in connection.execute(_KNOWN, {"uids": list(uids)})
    }


def add(connection: Connection, taken: Collection[Taken]) -> None:
    rows = [
        {"seq": event.line, "uid": uid, "digest": digest, "document": documents.write(event)}
        | {"answer": answer and documents.write(answer)}
        for uid, event, (digest, answer) in taken
    ]
    database.insert_many(connection, events, rows)
