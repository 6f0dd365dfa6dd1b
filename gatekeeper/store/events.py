"""Queries on events."""

from collections.abc import Collection
from hashlib import blake2b
from typing import NamedTuple

from sqlalchemy import Connection, select

from gatekeeper.monitor.event import Event
from gatekeeper.monitor.views import RequestAnswer
from gatekeeper.store import bulk, documents
from gatekeeper.store.tables import events

c = events.c

_KNOWN = select(c.uid, c.digest, c.answer).where(bulk.among(c.uid, "uids"))


class Known(NamedTuple):
    """An event that was taken in, as its source gave it, and what it was answered."""

    digest: str
    answer: RequestAnswer | None


Taken = tuple[str, Event, Known]  # with its `uid`


def known(connection: Connection, uids: Collection[str]) -> dict[str, Known]:
    return {
        uid: Known(digest, documents.read(answer, RequestAnswer) if answer else None)
        for uid, digest, answer in connection.execute(_KNOWN, {"uids": uids})
    }


def latest_of_run(connection: Connection, run: str, most: int) -> list[Event]:
    query = select(c.document).where(c.run == run_mark(run)).order_by(c.seq.desc()).limit(most)
    return [documents.read(document, Event) for document in connection.scalars(query)]


def run_mark(run: str | None) -> int | None:
    """A number is a smaller key than the agent's own text, and can hold no NUL."""
    if run is None:
        return None
    return int.from_bytes(
        blake2b(run.encode(errors="replace"), digest_size=8).digest(), signed=True
    )


def add(connection: Connection, taken: Collection[Taken]) -> None:
    rows = [
        {
            "seq": event.line,
            "uid": uid,
            "digest": digest,
            "document": documents.write(event),
            "run": run_mark(event.run),
            "answer": answer and documents.write(answer),
        }
        for uid, event, (digest, answer) in taken
    ]
    bulk.insert(connection, events, rows)
