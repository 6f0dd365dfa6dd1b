"""Copying a whole database. A backup is a SQLite file, whichever kind of database it is of."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Column, Connection, MetaData, Table, Text, delete, inspect, select, update

from gatekeeper.rules.errors import BadInput, Unavailable
from gatekeeper.store import bulk, migrations
from gatekeeper.store.database import Database
from gatekeeper.store.tables import head
from gatekeeper.store.urls import SQLITE

_ROWS_AT_ONCE = 100  # a row can hold a megabyte
_MARK = Table(migrations.BACKUP_TABLE, MetaData(), Column("made_at", Text))


class Extent(NamedTuple):
    """How far a database goes, and whose it is."""

    records: int
    until_ms: int
    secret: str  # from which its keys are made, so each gate has its own


def of_file(path: Path) -> Database:
    return Database(f"{SQLITE}{path}")


def extent(database: Database) -> Extent | None:
    """None if it holds no gate."""
    with database.read() as connection:
        if migrations.version(connection, database.name) is None:
            return None
        found = connection.execute(select(head.c.log_seq, head.c.wall_ms, head.c.secret)).first()
    if found is None:
        raise database.damaged("head row")
    return Extent(*found)


def copy(source: Database, target: Database) -> int:
    """Replace all that `target` holds, in one commit, with `source` as it is at one moment.

    It keeps the source's format, so a backup from before an upgrade is a way back. Gives the
    number of log records.
    """
    with source.read() as reading:
        format_ = migrations.version(reading, source.name)
    if format_ is None:
        raise BadInput(f"{source.name} holds no gate's database.")
    migrations.upgrade(target, format_, backup_too=True)
    with target.write() as writing:
        _MARK.drop(writing, checkfirst=True)
        # A node that is still running waits here, and then finds that what is in force has changed.
        epoch = writing.scalar(select(head.c.epoch).with_for_update()) or 0
        tables = _tables(writing)
        for table in tables:
            writing.execute(delete(table))
        with closing(_rows(source, tables)) as batches:
            for table, rows in batches:
                bulk.insert(writing, table, rows)
        writing.execute(update(head).values(epoch=head.c.epoch + epoch + 1))
        return writing.scalar(select(head.c.log_seq)) or 0


def seal(database: Database, made_at: str) -> None:
    """Mark it as a backup, and make it whole without its -wal file."""
    with database.write() as connection:
        _MARK.create(connection)
        connection.execute(_MARK.insert(), {"made_at": made_at})
    if not database.purge():  # closing does the same, but says nothing if it fails
        raise Unavailable(f"Another program is reading {database.name}, so it was not finished.")


def is_backup(database: Database) -> bool:
    with database.read() as connection:
        return inspect(connection).has_table(_MARK.name)


def is_sound(database: Database) -> bool:
    """A SQLite file is not, once it has been copied in beside the -wal file of another."""
    with database.read() as connection:
        if connection.dialect.name != "sqlite":
            return True
        return connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() == "ok"


def _rows(source: Database, tables: list[Table]) -> Generator[tuple[Table, bulk.Rows]]:
    """Apart from the writing, so that an error names the database at fault.

    It also ends before the target's commit, which can outlast PostgreSQL's patience with a reader.
    """
    with source.read() as reading:
        for table in tables:
            with reading.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE)) as rows:
                for some in rows.mappings().partitions():
                    yield table, [dict(row) for row in some]


def _tables(connection: Connection) -> list[Table]:
    """As they are in this format. Only the gate's: an embedded gate may share its database."""
    present = MetaData()
    present.reflect(connection, only=lambda name, _: name in head.metadata.tables)
    return list(present.tables.values())
