"""The files of a backup or a restore. No step leaves half of one, or a database that could send."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from gatekeeper.cli import output
from gatekeeper.client import loop
from gatekeeper.clock import SystemClock
from gatekeeper.gate import restoring
from gatekeeper.gate.restoring import Restored
from gatekeeper.rules.errors import BadInput, Unavailable
from gatekeeper.store import backup, migrations
from gatekeeper.store.database import Database
from gatekeeper.store.store import Store
from gatekeeper.store.urls import SQLITE, sqlite_file


def named_for_now(stem: str) -> Path:
    return Path(f"{stem}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.db")


def back_up(url: str, file: Path) -> int:
    if file.exists():
        raise BadInput(f"{file} exists already, and may be your only backup. Choose another name.")
    with _scratch(file.parent) as scratch, closing(_existing(url)) as source:
        made_at = datetime.now(UTC).isoformat()
        with closing(backup.of_file(scratch)) as target:
            records = backup.copy(source, target)
        backup.mark(scratch, made_at)
        scratch.rename(file)
    _sync(file.parent)
    return records


def restore(file: Path, url: str, *, by: str, yes: bool) -> tuple[Restored, Path | None]:
    """With the file in which what it replaced is kept. It is made safe apart, then put in place."""
    if not file.is_file():
        raise BadInput(f"There is no file {file}. Give one that `gatekeeper backup` wrote.")
    kept = None
    with _scratch(Path()) as scratch:
        if not os.access(file.parent, os.W_OK):  # SQLite reads only where it may write beside
            file = Path(shutil.copyfile(file, scratch.with_name(file.name + ".copy")))
        with closing(backup.of_file(file)) as source, closing(backup.of_file(scratch)) as apart:
            backup.copy(source, apart)
        restored = _settle(f"{SQLITE}{scratch}", by)
        with closing(Database(url)) as target, closing(backup.of_file(scratch)) as apart:
            if _holds_a_gate(target):
                output.confirm(
                    f"Replace all that {target.name} holds? Stop every node first.", yes=yes
                )
                back_up(url, kept := named_for_now("gatekeeper-replaced"))
            backup.copy(apart, target)
    return restored, kept


def settle_in_place(url: str, *, by: str) -> Restored:
    with closing(_existing(url)) as database:
        if not _holds_a_gate(database):
            raise BadInput(f"{database.name} is empty. Give the backup to restore.")
        if not backup.is_backup(database):
            return _settle(url, by)
        with _scratch(Path()) as scratch, closing(backup.of_file(scratch)) as apart:
            backup.copy(database, apart)
            restored = _settle(f"{SQLITE}{scratch}", by)
            backup.copy(apart, database)
    return restored


def _settle(url: str, by: str) -> Restored:
    store = Store(url, SystemClock())
    try:
        return loop.block_on(restoring.settle(store, by=by))
    finally:
        loop.block_on(store.close())


def _holds_a_gate(database: Database) -> bool:
    try:
        with database.read() as connection:
            return migrations.version(connection, database.name) is not None
    except Unavailable as error:
        fix = "If it is damaged, stop every node, and move it aside with its -wal and -shm files."
        raise Unavailable(f"{error.message}. {fix}") from None


def _existing(url: str) -> Database:
    if (file := sqlite_file(url)) and not file.exists():
        raise BadInput(f"There is no database at {file}.")
    return Database(url)


@contextmanager
def _scratch(beside: Path) -> Iterator[Path]:
    """Not in the system's temporary directory, which may be memory, and another file system."""
    if not beside.is_dir():
        raise BadInput(f"There is no directory {beside}.")
    with tempfile.TemporaryDirectory(prefix=".gatekeeper-", dir=beside) as directory:
        yield Path(directory).absolute() / "copy.db"


def _sync(directory: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
