"""The files of a backup or a restore. No step leaves half of one, or a database that could send."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from gatekeeper.cli import output
from gatekeeper.client import loop
from gatekeeper.clock import SystemClock
from gatekeeper.gate import restoring
from gatekeeper.gate.restoring import Restored
from gatekeeper.rules.errors import BadInput, Unavailable
from gatekeeper.rules.text import counted
from gatekeeper.rules.times import format_time
from gatekeeper.store import backup
from gatekeeper.store.backup import Extent
from gatekeeper.store.database import Database
from gatekeeper.store.store import Store
from gatekeeper.store.urls import SQLITE, sqlite_file

_MAKE_WAY = (
    "To restore over a database that is damaged, or of a newer release, stop every node. Then move "
    "it aside with its -wal and -shm files or, on PostgreSQL, name an empty one."
)


def named_for_now(stem: str) -> Path:
    return Path(f"{stem}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.db")


def back_up(url: str, file: Path) -> int:
    if file.exists():
        raise BadInput(f"{file} exists already, and may be your only backup. Choose another name.")
    with _scratch(file.parent) as scratch, closing(_existing(url)) as source:
        made_at = datetime.now(UTC).isoformat()
        with closing(backup.of_file(scratch)) as target:
            records = backup.copy(source, target)
            backup.seal(target, made_at)
        scratch.rename(file)
    _sync(file.parent)
    return records


def restore(file: Path, url: str, *, by: str, yes: bool) -> tuple[Restored, Path | None]:
    """With the file in which what it replaced is kept. It is made safe apart, then put in place."""
    if not file.is_file():
        raise BadInput(f"There is no file {file}. Give one that `gatekeeper backup` wrote.")
    with _scratch(Path()) as scratch:
        with closing(_opened(file, scratch.parent)) as source:
            if (saved := backup.extent(source)) is None:
                raise BadInput(f"{file} holds no gate's database.")
            output.say(f"{file} has {_told(saved)}.")
            replaces = _agree_to_replace(url, saved, yes=yes)
            restored = _make_safe(source, scratch, by)
        kept = named_for_now("gatekeeper-replaced") if replaces else None
        if kept:
            with _saying_how_to_make_way():
                back_up(url, kept)
        _put_in_place(scratch, url)
    return restored, kept


def settle_in_place(url: str, *, by: str, yes: bool) -> Restored:
    with closing(_existing(url)) as database:
        if (held := backup.extent(database)) is None:
            raise BadInput(f"{database.name} is empty. Give the backup to restore.")
        if not backup.is_sound(database):
            raise BadInput(
                f"{database.name} is damaged, as a file is that was copied in beside another's "
                "-wal file. Move it aside with its -wal and -shm files, and give the backup itself."
            )
        output.say(f"{database.name} has {_told(held)}.")
        if not backup.is_backup(database):  # so it may be a healthy gate, and FILE forgotten
            output.confirm(
                "No backup was given. Freeze this gate as it is, and put all that is unfinished "
                "in doubt, which cannot be undone?",
                yes=yes,
            )
            return _settle(url, by)
        with _scratch(Path()) as scratch:
            restored = _make_safe(database, scratch, by)
            _put_in_place(scratch, url)
    return restored


def _opened(file: Path, spare: Path) -> Database:
    """SQLite reads only what it may write, and write beside. Anything else is copied to `spare`."""
    path = file.resolve()
    if not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
        # A snapshot of a gate's directory has its latest commits in the -wal file alone.
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{path}-wal", spare / "given.db-wal")
        path = shutil.copyfile(path, spare / "given.db")
    database = backup.of_file(path)
    database.name = str(file)
    return database


def _agree_to_replace(url: str, saved: Extent, *, yes: bool) -> bool:
    """False if there is nothing to replace."""
    if (file := sqlite_file(url)) and not file.exists():
        return False
    with closing(Database(url)) as target, _saying_how_to_make_way():
        if (held := backup.extent(target)) is None:
            return False
    output.say(f"{target.name} has {_told(held)}.")
    if held.secret != saved.secret:
        output.say("warning: the backup is of another gate, which has other keys and tokens.")
    output.confirm(f"Replace all that {target.name} holds? Stop every node first.", yes=yes)
    return True


@contextmanager
def _saying_how_to_make_way() -> Iterator[None]:
    try:
        yield
    except (BadInput, Unavailable) as error:
        raise type(error)(f"{error.message}\n{_MAKE_WAY}") from None


def _told(extent: Extent) -> str:
    until = f", up to {format_time(extent.until_ms)}" if extent.records else ""
    return counted(extent.records, "record") + until


def _make_safe(source: Database, scratch: Path, by: str) -> Restored:
    with closing(backup.of_file(scratch)) as apart:
        backup.copy(source, apart)
    return _settle(f"{SQLITE}{scratch}", by)


def _put_in_place(scratch: Path, url: str) -> None:
    with closing(backup.of_file(scratch)) as apart, closing(Database(url)) as target:
        backup.copy(apart, target)


def _settle(url: str, by: str) -> Restored:
    store = Store(url, SystemClock())
    try:
        return loop.block_on(restoring.settle(store, by=by))
    finally:
        loop.block_on(store.close())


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
