"""Queries on the sources that should report."""

from sqlalchemy import Connection, delete, select

from gatekeeper.monitor.checks.silent import Heard
from gatekeeper.store import documents
from gatekeeper.store.tables import sources


def heard(connection: Connection) -> dict[str, Heard]:
    rows = connection.execute(select(sources))
    return {row.name: documents.read(row.document, Heard) for row in rows}


def save(connection: Connection, name: str, heard: Heard | None) -> None:
    connection.execute(delete(sources).where(sources.c.name == name))
    if heard:
        connection.execute(sources.insert(), {"name": name, "document": documents.write(heard)})
