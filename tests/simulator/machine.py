"""Real nodes on one SQLite file, with the threads, the clocks and the random names taken over."""

import asyncio
import contextlib
import logging
import random
import selectors
import sqlite3
import tempfile
from concurrent.futures import Executor, Future
from pathlib import Path
from unittest import mock

from gatekeeper.clock import SystemClock
from gatekeeper.config.load import Configuration, load_storage
from gatekeeper.node.node import Node
from gatekeeper.store import log, migrations
from gatekeeper.store.database import SQLITE, Database
from gatekeeper.testing.rig import START_MS

_MEMORY = Path("/dev/shm")


@contextlib.contextmanager
def scratch():
    """In memory where there is such a place, so that a commit waits for no disk."""
    with tempfile.TemporaryDirectory(dir=_MEMORY if _MEMORY.is_dir() else None) as directory:
        yield Path(directory)


class Loop(asyncio.SelectorEventLoop):
    """`run_forever` returns once every task is waiting. Time passes only when it is told to."""

    def __init__(self):
        self.now_ms, loop = 0, self

        class Idle(selectors.SelectSelector):
            def select(self, timeout=None):
                if timeout != 0:
                    loop.stop()
                return []

        super().__init__(Idle())

    def time(self):
        return self.now_ms / 1000

    def run_in_executor(self, executor, call, *arguments):
        return _done(self.create_future(), call, *arguments)


class NoThreads(Executor):
    def __init__(self, *_):
        pass

    def submit(self, call, *arguments):
        return _done(Future(), call, *arguments)

    def submit_for(self, _name, call):
        return self.submit(call)


def _done(future, call, *arguments):
    try:
        future.set_result(call(*arguments))
    except Exception as error:
        future.set_exception(error)
    return future


class Clock:
    longest_silence_ms = SystemClock.longest_silence_ms

    def __init__(self, loop):
        self.loop, self.wrong_by_ms = loop, 0

    def wall_ms(self):
        return START_MS + self.loop.now_ms + self.wrong_by_ms

    def monotonic_ms(self):
        return self.loop.now_ms


class Disk(Database):
    """All nodes share it, as compiling its statements anew would take most of a run."""

    def __init__(self, url):
        super().__init__(url)
        self._turn = contextlib.nullcontext  # the file lock is for other processes
        self.faults = []  # for each of the next commits: "refused", "unconfirmed" or None
        self.transactions = 0

    @contextlib.contextmanager
    def write(self):
        self.transactions += 1
        fault = self.faults.pop(0) if self.faults else None
        with super().write() as connection:
            yield connection
            if fault == "refused":
                raise OSError("the disk is full")
        if fault == "unconfirmed":
            with self._answering():
                raise OSError("the connection broke after the commit")

    def close(self):
        pass


class Errors(logging.Handler):
    """The gate puts off what it breaks on, and carries on. Here that is a failure."""

    def __init__(self):
        super().__init__()
        self.raised = []

    def emit(self, record):
        if record.exc_info:
            self.raised.append(record.exc_info[1])


class Machine:
    """Made once, and wiped for each run."""

    def __init__(self, directory):
        (file := directory / "gatekeeper.yaml").write_text(f"database: {SQLITE}gate.db")
        self._settings, self._names = load_storage(file), random.Random()
        self.disk, self.errors = Disk(self._settings.database), Errors()
        migrations.upgrade(self.disk)
        # The auditor's own connection, which sees only what has been committed.
        self.reader = sqlite3.connect(directory / "gate.db", isolation_level=None)
        self.reader.execute("UPDATE head SET secret = ?", ["5e" * 32])
        self._empty = sqlite3.connect(":memory:")
        self.reader.backup(self._empty)

    def close(self):
        self.reader.close()
        self._empty.close()
        Database.close(self.disk)

    @contextlib.contextmanager
    def wiped(self):
        self._empty.backup(self.reader)
        self._names.seed(0)
        self.loop, self.nodes, self.disk.faults, self.errors.raised = Loop(), {}, [], []
        with (
            contextlib.closing(self.loop),
            mock.patch("gatekeeper.store.store.Database", return_value=self.disk),
            mock.patch("gatekeeper.store.store.Threads", NoThreads),
            mock.patch("gatekeeper.node.node.Threads", NoThreads),
            mock.patch("secrets.token_hex", lambda size: self._names.randbytes(size).hex()),
            mock.patch.multiple(
                logging.getLogger("gatekeeper"), handlers=[self.errors], propagate=False
            ),
        ):
            try:
                yield self
            finally:
                for task in asyncio.all_tasks(self.loop):
                    task.cancel()
                self.loop.run_forever()

    def start(self, work):
        """It runs at the next `rest`, in one batch with whatever else has been started."""
        task = self.loop.create_task(work)
        task.add_done_callback(self._ended)
        return task

    def rest(self):
        self.loop.run_forever()

    def finish(self, work):
        task = self.start(work)
        self.rest()
        return task.result()

    def boot(self, name, rulebook, destinations, channels):
        self.kill(name)
        self.disk.faults = []
        outside = {"clock": Clock(self.loop), "destinations": destinations, "channels": channels}
        opening = Node.open(Configuration(self._settings, rulebook, []), quiet=True, **outside)
        self.nodes[name] = self.finish(opening)
        self.nodes[name].gate.store.uptime.set_up(True)

    def kill(self, name):
        """Nothing is finished, stored or signed."""
        if node := self.nodes.pop(name, None):
            for job in [job for service in node._services for job in service.jobs]:
                job.cancel()
            self.rest()

    def service(self, name, kind):
        return next((s for s in self.nodes[name]._services if type(s).__name__ == kind), None)

    def log(self):
        with self.disk.read() as connection:
            return [entry for _, entry in log.page(connection, after=0, most=10**6, effect=None)]

    def _ended(self, task):
        if not task.cancelled() and task.exception():
            self.errors.raised.append(task.exception())
