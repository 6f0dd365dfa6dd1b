"""Copying a whole database. A backup is a SQLite file, whichever kind of database it is of."""

from contextlib import closing
from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, Table, Text, delete, inspect, select, update

from gatekeeper.rules.errors import BadInput
from gatekeeper.store import bulk, migrations
from gatekeeper.store.database import Database
from gatekeeper.store.tables import head
from gatekeeper.store.urls import SQLITE

_ROWS_AT_ONCE = 100  # a row can hold a megabyte
_MARK = Table(migrations.BACKUP_TABLE, MetaData(), Column("made_at", Text))


def of_file(path: Path) -> Database:
    return Database(f"{SQLITE}{path}")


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
    with source.read() as reading, target.write() as writing:
        _MARK.drop(writing, checkfirst=True)
        # A node that is still running waits here, and then finds that what is in force has changed.
        epoch = writing.scalar(select(head.c.epoch).with_for_update()) or 0
        for table in _tables(reading):
            writing.execute(delete(table))
            with reading.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE)) as rows:
                for some in rows.mappings().partitions():
                    bulk.insert(writing, table, [dict(row) for row in some])
        writing.execute(update(head).values(epoch=head.c.epoch + epoch + 1))
        return writing.scalar(select(head.c.log_seq)) or 0


def mark(path: Path, made_at: str) -> None:
    with closing(of_file(path)) as database, database.write() as connection:
        _MARK.create(connection)
        connection.execute(_MARK.insert(), {"made_at": made_at})


def is_backup(database: Database) -> bool:
    with database.read() as connection:
        return inspect(connection).has_table(_MARK.name)


def _tables(connection: Connection) -> list[Table]:
    """As they are in this format. Only the gate's: an embedded gate may share its database."""
    present = MetaData()
    present.reflect(connection, only=lambda name, _: name in head.metadata.tables)
    return list(present.tables.values())
