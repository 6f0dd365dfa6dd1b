"""Brings a database to this version's schema, with Alembic."""

import threading
from pathlib import Path

from sqlalchemy import Connection, column, inspect, select, table

from gatekeeper.rules.errors import BadInput
from gatekeeper.store.database import Database

NEWEST = "0012"
VERSION_TABLE = "gatekeeper_version"
# Only a backup has it, so that no gate runs on one that was merely copied into place.
BACKUP_TABLE = "gatekeeper_backup"

_ALEMBIC_IS_GLOBAL = threading.Lock()


def upgrade(database: Database, to: str = NEWEST, *, backup_too: bool = False) -> None:
    with database.migrating() as connection:
        if not backup_too and inspect(connection).has_table(BACKUP_TABLE):
            raise BadInput(
                f"The database ({database.name}) is a backup, and what it holds may have been "
                "sent or stopped since. Run `gatekeeper restore` first."
            )
        if version(connection, database.name) == to:
            return
        # Imported late, as it would double the time that every command takes to start.
        from alembic import command
        from alembic.config import Config

        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
        with _ALEMBIC_IS_GLOBAL:
            command.upgrade(config, to)


def version(connection: Connection, name: str) -> str | None:
    """None for an empty database. One from a newer release is refused."""
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    found: str | None = connection.scalar(
        select(column("version_num")).select_from(table(VERSION_TABLE))
    )
    if found is not None and found > NEWEST:
        raise BadInput(
            f"The database ({name}) has format {found}, and this version reads up to {NEWEST}. "
            "Upgrade Gatekeeper."
        )
    return found
