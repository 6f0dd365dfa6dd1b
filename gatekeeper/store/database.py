"""Connections and transactions. With `bulk.py`, all that differs between the two databases."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import filelock
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url
from sqlalchemy.engine import ExceptionContext

from gatekeeper.extras import needing
from gatekeeper.rules.errors import BadInput, Unavailable
from gatekeeper.rules.text import visible
from gatekeeper.store.urls import SQLITE

READERS = 4
_PATIENCE_SECONDS = 10
_POLL_SECONDS = 0.002
_PURGE_PATIENCE_MS = 200
_READ_ONLY = "25006"
_MIGRATION_LOCK = 0x6761_7465  # any number will do, as long as every node takes the same


class Database:
    def __init__(self, url: str) -> None:
        self._sqlite = url.startswith(SQLITE)
        self._turn: Callable[[], AbstractContextManager[None]] = nullcontext
        if self._sqlite:
            path = url.removeprefix(SQLITE)  # not parsed: a directory's name may hold ? or %
            self.name = path
            self._engine = _sqlite(path)
            self._path = os.path.abspath(path)
            self._file = _file_at(self._path)
            # Before 3.51.3, two processes that write and checkpoint at once can corrupt the WAL.
            self._turn = partial(_locked, f"{self._path}.lock")
        else:
            parsed = make_url(url)
            self.name = f"{parsed.database} on {parsed.host or 'this machine'}"
            self._engine = _postgresql(url)

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Commits on leaving, durably."""
        with self._answering(), self._turn(), self._engine.connect() as connection:
            if self._sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            try:
                connection.commit()
            except BaseException:
                connection.invalidate()  # it may still be in the transaction, and hold the lock
                raise

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Sees one moment throughout, and blocks no writer."""
        with self._answering(), self._engine.connect() as connection:
            if self._sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def migrating(self) -> Iterator[Connection]:
        """As `write`, for when there may be no head row to lock yet."""
        with self.write() as connection:
            if not self._sqlite:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
                # Importing Alembic can take longer than a node may otherwise sit on a lock.
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '2min'")
            yield connection

    def purge(self) -> bool:
        """Empty SQLite's WAL, which keeps old copies of erased pages. False if a reader needs it.

        PostgreSQL drops its old copies when it vacuums.
        """
        if not self._sqlite:
            return True
        with self._answering(), self._turn(), self._engine.connect() as connection:
            # No write can begin while this waits for readers.
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {_PURGE_PATIENCE_MS}")
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {_PATIENCE_SECONDS * 1000}")

    def close(self) -> None:
        self._engine.dispose()

    def damaged(self, table: str) -> Unavailable:
        return Unavailable(
            f"The database ({self.name}) is damaged in its {table}. "
            "Something other than the gate has written to it."
        )

    @contextmanager
    def _answering(self) -> Iterator[None]:
        try:
            self._check_in_place()
            yield
            self._check_in_place()
        except (exc.IntegrityError, exc.DataError):
            raise  # the fault of one command, not of the database
        except (exc.DBAPIError, exc.TimeoutError, OSError) as error:
            cause = visible(str(getattr(error, "orig", error)).partition("\n")[0], 200)
            raise Unavailable(f"The database ({self.name}) cannot be used: {cause}") from error

    def _check_in_place(self) -> None:
        """SQLite would go on committing to a file that has been deleted, moved or replaced."""
        if self._sqlite and _file_at(self._path) != self._file:
            raise OSError("its file is not the one that was opened. Put that back, or restart.")


@contextmanager
def _locked(path: str) -> Iterator[None]:
    """Not `FileLock`, whose bookkeeping is a quarter of a small transaction."""
    file = os.open(path, os.O_CREAT | os.O_RDWR | getattr(os, "O_NOFOLLOW", 0), 0o666)
    try:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not filelock.lock_descriptor(file, blocking=False):
            if time.monotonic() > deadline:
                raise OSError(f"another process has held {path} for {_PATIENCE_SECONDS} s.")
            time.sleep(_POLL_SECONDS)
        try:
            yield
        finally:
            filelock.unlock_descriptor(file)  # closing would not, if a fork has copied it
    finally:
        os.close(file)


def _file_at(path: str) -> tuple[int, int] | None:
    try:
        found = os.stat(path)
    except FileNotFoundError:
        return None
    return found.st_dev, found.st_ino


def _engine(url: URL | str, **connect_args: Any) -> Engine:
    # Parameters hold agents' arguments, which must not reach a log by way of an exception.
    return create_engine(
        url, pool_size=READERS + 1, hide_parameters=True, connect_args=connect_args
    )


def _sqlite(path: str) -> Engine:
    # Only if it is missing: closing any descriptor of the file would drop this process's locks.
    if not os.path.exists(path):
        try:
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY | os.O_EXCL, 0o600))
        except FileExistsError:
            pass
        except OSError as error:
            raise BadInput(f"{path}: cannot create the database: {error.strerror}.") from None
    url = URL.create("sqlite", database=path)
    engine = _engine(url, timeout=_PATIENCE_SECONDS, isolation_level=None, cached_statements=512)

    @event.listens_for(engine, "connect")
    def be_durable(connection: Any, _: object) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "cache_size=-16000"):
            connection.execute(f"PRAGMA {pragma}")
        connection.execute("PRAGMA secure_delete=ON")  # or erased text would stay in free space

    return engine


def _postgresql(url: str) -> Engine:
    with needing("postgres", "PostgreSQL"):
        engine = _engine(
            "postgresql+psycopg://" + url.partition("://")[2],
            connect_timeout=_PATIENCE_SECONDS,
            tcp_user_timeout=3000 * _PATIENCE_SECONDS,
            client_encoding="utf8",
        )

    @event.listens_for(engine, "connect")
    def be_durable(connection: Any, _: object) -> None:
        if connection.execute("SHOW synchronous_commit").fetchone()[0] == "off":
            connection.execute("SET synchronous_commit = on")
        connection.execute("SET default_transaction_isolation = 'read committed'")
        # Queries are written as index probes. A plan made while a table was small would scan it.
        connection.execute("SET enable_seqscan = off")
        connection.execute("SET jit = off")
        connection.execute(f"SET lock_timeout = '{_PATIENCE_SECONDS}s'")
        # A node that is paused while it holds the head row must not hold up the others.
        connection.execute(f"SET idle_in_transaction_session_timeout = '{_PATIENCE_SECONDS // 2}s'")
        connection.commit()

    @event.listens_for(engine, "handle_error")
    def start_afresh(context: ExceptionContext) -> None:
        # A session stays read-only when its database no longer is, or a failover has moved on.
        if getattr(context.original_exception, "sqlstate", None) == _READ_ONLY:
            context.is_disconnect = True

    return engine
