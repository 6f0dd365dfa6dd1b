"""Queries on the log and its checkpoints."""

import contextlib
import sqlite3
from collections.abc import Generator, Iterator
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, case, func, select

from gatekeeper.rules import chain, exact, limits
from gatekeeper.rules.errors import BadInput, Conflict
from gatekeeper.rules.exact import Args
from gatekeeper.rules.history import WORDINGS
from gatekeeper.rules.views import Checkpoint
from gatekeeper.store import bulk, documents
from gatekeeper.store.tables import checkpoints, log

_ROWS_AT_ONCE = 32  # a record can hold a megabyte
_SMALL_CHARS = 8 * limits.TEXT_CHARS
_DEEPEST = 2 * limits.NESTING
# No record is numbered below 1, so the first page shows one that is, for the verifier to report.
_FIRST_SEQ = select(func.coalesce(func.max(log.c.seq), 1)).where(log.c.seq < 1).correlate(None)


def append(connection: Connection, entries: list[Args]) -> None:
    rows = [
        entry
        | {
            "data": documents.write(entry["data"]),
            "content": entry["content"] and documents.write(entry["content"]),
        }
        for entry in entries
    ]
    bulk.insert(connection, log, rows)


def page(
    connection: Connection, *, after: int, most: int, effect: str | None
) -> Iterator[tuple[int, Args]]:
    where = [log.c.seq > after if after else log.c.seq >= _FIRST_SEQ.scalar_subquery()]
    return read(connection, where + ([log.c.effect == effect] if effect else []), log.c.seq, most)


def read(
    connection: Connection, where: list[ColumnElement[bool]], order: ColumnElement[Any], most: int
) -> Generator[tuple[int, Args], None, None]:
    """Each record with its size, and with the checkpoint that was signed at it, if any."""
    query = (
        select(log, checkpoints.c.document)
        .outerjoin(checkpoints, checkpoints.c.seq == log.c.seq)
        .where(*where)
        .order_by(order)
        .limit(most)
        .execution_options(yield_per=_ROWS_AT_ONCE)
    )
    with reading_any_bytes(connection), connection.execute(query) as rows:
        for row in rows.mappings():
            entry = {name: _plain(row[name]) for name in (*chain.HASHED, *chain.BESIDE)}
            size = len(entry["content"] or "")
            entry["data"], entry["content"] = parsed(entry["data"]), parsed(entry["content"])
            if row["document"] is not None:
                entry["checkpoint"] = parsed(_plain(row["document"]))
            yield size, entry


def latest_of_effect(connection: Connection, effect: str, most: int) -> tuple[list[Args], int]:
    """Its last records, oldest first and with no bulky content, and how many come before them."""
    c, its = log.c, log.c.effect == effect
    small = case((func.length(c.content) < _SMALL_CHARS, c.content)).label("content")
    query = select(c.time, c.type, c.actor, c.data, small).where(its).order_by(c.seq.desc())
    rows = connection.execute(query.limit(most)).mappings().all()
    records = [
        {**row, "data": parsed(row["data"]), "content": parsed(row["content"])} for row in rows
    ]
    count = connection.scalar(select(func.count()).where(its)) if len(rows) == most else len(rows)
    return records[::-1], (count or 0) - len(rows)


def earlier_arguments(connection: Connection, effect: str) -> Args | None:
    """Those before its latest revision."""
    query = select(log.c.content).where(log.c.effect == effect, log.c.type.in_(WORDINGS))
    content = parsed(connection.scalar(query.order_by(log.c.seq.desc()).offset(1).limit(1)))
    return content.get("args") if isinstance(content, dict) else None


def effects_changed_after(connection: Connection, seq: int, most: int) -> list[str | None]:
    """None stands for a change, such as a freeze, that can touch any effect."""
    query = select(log.c.effect).where(log.c.seq > seq, log.c.type != "event")
    return list(connection.scalars(query.order_by(log.c.seq).limit(most)))


def holds(connection: Connection, checkpoint: Checkpoint) -> bool:
    query = select(log.c.hash).where(log.c.seq == checkpoint.seq)
    with reading_any_bytes(connection):
        return bool(connection.scalar(query) == checkpoint.hash)


def newest_checkpoint(connection: Connection) -> Checkpoint | None:
    query = select(checkpoints).order_by(checkpoints.c.seq.desc()).limit(1)
    with reading_any_bytes(connection):
        row = connection.execute(query).first()
    if row is None:
        return None
    checkpoint = chain.read_checkpoint(parsed(_plain(row.document)))
    if checkpoint is None or checkpoint.seq != row.seq:
        raise Conflict(f"The stored checkpoint of record {row.seq} is damaged.", code="log_altered")
    return checkpoint


def add_checkpoint(connection: Connection, checkpoint: Checkpoint) -> None:
    row = {"seq": checkpoint.seq, "document": documents.write(checkpoint)}
    connection.execute(checkpoints.insert(), row)


def parsed(document: str | None) -> Any:
    """A column that is not JSON as the gate writes it stays text, for the verifier to report."""
    if document is not None:
        with contextlib.suppress(msgspec.DecodeError, ArithmeticError, RecursionError, BadInput):
            value = exact.loads_trusted(document)
            if document.count("[") + document.count("{") > _DEEPEST:
                exact.clean(value, limits.NESTING - _DEEPEST)  # or a later encoder could overflow
            if isinstance(value, dict) and documents.write(value) == document:
                return value
    return document


def _plain(value: Any) -> Any:
    """SQLite lets any column hold a blob or a float."""
    return repr(value) if isinstance(value, bytes | float) else value


@contextlib.contextmanager
def reading_any_bytes(connection: Connection) -> Iterator[None]:
    """SQLite also lets text be invalid UTF-8, on which its driver would fail the whole query."""
    driver = connection.connection.driver_connection
    if not isinstance(driver, sqlite3.Connection):
        yield
        return
    driver.text_factory = _decoded
    try:
        yield
    finally:
        driver.text_factory = str


def _decoded(raw: bytes) -> str | bytes:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw
