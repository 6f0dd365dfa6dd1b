"""What each benchmark is given: its size, empty databases, and a place for its figures."""

import contextlib
import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import psutil
import psycopg

from benchmarks.processes import Failed
from stack import postgres

SQLITE, POSTGRESQL = "SQLite", "PostgreSQL"


class Database(NamedTuple):
    name: str
    new: Callable[[], str]  # makes an empty one, and gives its URL
    pids: dict[str, int]  # of its server, if it has one


class Bench(contextlib.ExitStack):
    def __init__(self, *, quick=False, scale=1.0, only=None):
        super().__init__()
        self.quick, self._scale, self._only = quick, scale, only
        self.figures = {}
        self._root = self.enter_context(tempfile.TemporaryDirectory(prefix="gatekeeper-bench-"))

    def size(self, full, quick):
        return quick if self.quick else max(type(full)(full * self._scale), quick)

    def directory(self):
        return Path(tempfile.mkdtemp(dir=self._root))

    def databases(self):
        if self._only != "postgresql":
            yield Database(SQLITE, lambda: f"sqlite:///{self.directory()}/bench.db", {})
        if self._only != "sqlite":
            yield self.postgresql

    @functools.cached_property
    def postgresql(self):
        if not (programs := postgres.find_programs()):
            raise Failed("PostgreSQL is not installed. Install it, or give `--only sqlite`.")
        cluster = postgres.Cluster(programs)
        self.callback(cluster.remove)
        with psycopg.connect(cluster.new_database()) as connection:
            for setting in ("fsync", "synchronous_commit"):
                assert connection.execute(f"SHOW {setting}").fetchone() == ("on",), setting
            server = psutil.Process(connection.info.backend_pid).ppid()
        return Database(POSTGRESQL, cluster.new_database, {"database": server})

    def note(self, subject, **figures):
        """Keep figures, and show them at once. Each name ends in its unit."""
        self.figures[subject] = figures
        print(line(subject, figures), flush=True)


def line(subject, figures):
    shown = (f"{name.replace('_', ' ')} {number(value)}" for name, value in figures.items())
    return f"- {subject}: {'; '.join(shown)}"


def number(value):
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:,.0f}" if isinstance(value, int) or value >= 100 else f"{value:.3g}"
