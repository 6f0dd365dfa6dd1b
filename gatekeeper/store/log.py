"""Queries on the log and its checkpoints."""

from collections.abc import Iterator
from typing import Any

import msgspec
from sqlalchemy import Connection, select

from gatekeeper.rules import chain, exact
from gatekeeper.rules.exact import Args
from gatekeeper.rules.views import Checkpoint
from gatekeeper.store import documents
from gatekeeper.store.tables import checkpoints, log

_INSERT = log.insert()


def append(connection: Connection, entries: list[Args]) -> None:
    rows = [
        entry
        | {
            "data": documents.write(entry["data"]),
            "content": entry["content"] and documents.write(entry["content"]),
        }
        for entry in entries
    ]
    connection.execute(_INSERT, rows)


def page(
    connection: Connection, *, after: int, most: int, effect: str | None
) -> Iterator[tuple[int, Args]]:
    """Each record with its size, and with the checkpoint that was signed at it, if any."""
    query = (
        select(log, checkpoints.c.document)
        .outerjoin(checkpoints, checkpoints.c.seq == log.c.seq)
        .where(log.c.seq > after, *([log.c.effect == effect] if effect else []))
        .order_by(log.c.seq)
        .limit(most)
    )
    for row in connection.execute(query).mappings():
        entry = {name: row[name] for name in (*chain.HASHED, *chain.BESIDE)}
        entry["data"], entry["content"] = _parsed(row["data"]), _parsed(row["content"])
        if row["document"] is not None:
            entry["checkpoint"] = _parsed(row["document"])
        yield len(row["content"] or ""), entry


def effects_changed_after(connection: Connection, seq: int, most: int) -> list[str | None]:
    query = select(log.c.effect).where(log.c.seq > seq).order_by(log.c.seq).limit(most)
    return list(connection.scalars(query))


def hash_at(connection: Connection, seq: int) -> str | None:
    found: str | None = connection.scalar(select(log.c.hash).where(log.c.seq == seq))
    return found


def newest_checkpoint(connection: Connection) -> Checkpoint | None:
    query = select(checkpoints.c.document).order_by(checkpoints.c.seq.desc()).limit(1)
    document = connection.scalar(query)
    return documents.read(document, Checkpoint) if document else None


def add_checkpoint(connection: Connection, checkpoint: Checkpoint) -> None:
    row = {"seq": checkpoint.seq, "document": documents.write(checkpoint)}
    connection.execute(checkpoints.insert(), row)


def _parsed(document: str | None) -> Any:
    """A column that is no longer JSON is passed on as it is, for the verifier to report."""
    try:
        return None if document is None else exact.loads_trusted(document)
    except (msgspec.DecodeError, TypeError, RecursionError):
        return str(document)
