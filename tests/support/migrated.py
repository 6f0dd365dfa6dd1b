"""Migrating was a third of a story's time, so each test process does it once for each database."""

import functools
import re
import tempfile
from pathlib import Path

import psycopg

from gatekeeper.store import migrations
from gatekeeper.store.database import SQLITE, Database


def copy_if_missing(url):
    """Any URL but that of an SQLite file which is not there yet is left alone."""
    if url.startswith(SQLITE) and not (path := Path(url.removeprefix(SQLITE))).exists():
        path.touch(0o600)
        path.write_bytes(_file())


@functools.cache
def _file():
    with tempfile.TemporaryDirectory() as directory:
        _migrate(f"{SQLITE}{directory}/gate.db")
        return Path(directory, "gate.db").read_bytes()


class Migrated:
    """Gives an empty database the tables. A test that alters one must not use this."""

    def __init__(self):
        self._schema, self._head = None, None

    def prepare(self, url):
        if url.startswith(SQLITE):
            copy_if_missing(url)
            return
        schema = re.search(r"gate_\w+", url)[0]
        with psycopg.connect(url) as connection:
            if self._schema:
                self._take_over(connection, schema)
            else:
                _migrate(url)
                [self._head] = connection.execute("SELECT head::text FROM head").fetchone()
        self._schema = schema

    def _take_over(self, connection, schema):
        """The last test's tables, emptied. Under a new name, nothing that it left can find them."""
        connection.execute(f"DROP SCHEMA {schema}; ALTER SCHEMA {self._schema} RENAME TO {schema}")
        found = "SELECT relname, relkind FROM pg_class WHERE relnamespace = %s::regnamespace"
        for name, kind in connection.execute(found, [schema]).fetchall():
            if kind == "r" and name != migrations.VERSION_TABLE:
                connection.execute(f"DELETE FROM {name}")
            elif kind == "S":
                connection.execute("SELECT setval(%s, 1, false)", [name])
        connection.execute("INSERT INTO head SELECT (%s::head).*", [self._head])


def _migrate(url):
    database = Database(url)
    try:
        migrations.upgrade(database)
    finally:
        database.close()
