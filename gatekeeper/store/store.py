"""The store. Commands that arrive while one commit is under way share the next."""

import asyncio
import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from sqlalchemy import Connection, Executable, Row, select

from gatekeeper.clock import Clock, Uptime
from gatekeeper.rules import limits
from gatekeeper.rules.effect import Moment, Request
from gatekeeper.rules.errors import GatekeeperError, Unavailable
from gatekeeper.store import in_force, log, migrations, tables
from gatekeeper.store.commands import Command, Queue
from gatekeeper.store.database import READERS, Database
from gatekeeper.store.in_force import InForce
from gatekeeper.store.threads import Threads
from gatekeeper.store.transaction import Commit, Snapshot, Transaction

T = TypeVar("T")

# Past this, the rest of a batch waits for the next, behind any stop that has come meanwhile.
_BATCH_MS = 250
_CATCH_UP_RECORDS = 10_000
_HEAD = select(tables.head)
_LOCK_HEAD = _HEAD.with_for_update()


class Store:
    def __init__(self, url: str, clock: Clock) -> None:
        self.clock = clock
        self.uptime = Uptime(clock)
        self.listeners: list[Callable[[Commit], None]] = []
        self.in_force: InForce | None = None  # as of the latest transaction
        self._database = Database(url)
        try:
            migrations.upgrade(self._database)
        except BaseException:
            self._database.close()
            raise
        self._writer = Threads(1, "gatekeeper-write")
        self._readers = Threads(READERS, "gatekeeper-read")
        self._queue, self._urgent = Queue(limits.QUEUED_COMMANDS), Queue(limits.QUEUED_COMMANDS)
        self._committing: asyncio.Task[None] | None = None
        self._reads = Queue(math.inf)  # each is a call that is open, and those are bounded
        self._reading: asyncio.Task[None] | None = None
        self._seen_seq: int | None = None

    async def write(
        self,
        command: Callable[[Transaction], T],
        *,
        about: str | Request | None = None,
        by: str | None = None,
        urgent: bool = False,
        weight: int = 1,
    ) -> T:
        """Run `command`, and answer once its work is durable.

        It may be run again if another command spoils the batch, so it must touch only its
        transaction. `about` is the effect id or the request that it will look up, so that the
        whole batch's can be fetched at once. `by` is whose turn it takes: the node's own, if
        nobody's. `urgent` skips the queue. `weight` is how many ordinary commands it is worth, so
        that no batch keeps a stop waiting for long.
        """
        queue = self._urgent if urgent else self._queue
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        queue.add(Command(command, about, by, urgent, weight, answer))
        if self._committing is None or self._committing.done():
            self._committing = asyncio.create_task(self._commit_queued())
        return await answer

    async def read(self, query: Callable[[Snapshot], T], *, by: str | None = None) -> T:
        return await asyncio.wrap_future(self._readers.submit_for(by, lambda: self._read(query)))

    async def read_about(self, about: str, query: Callable[[Snapshot], T], *, by: str) -> T:
        """As `read`, for a query on one effect. Those that come together share a snapshot."""
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._reads.add(Command(query, about, by, False, 1, answer))
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(self._read_queued())
        return await answer

    async def purge(self) -> bool:
        """See `Database.purge`. It takes its turn between two commits."""
        return await asyncio.get_running_loop().run_in_executor(self._writer, self._database.purge)

    async def close(self) -> None:
        for task in filter(None, (self._reading, self._committing)):
            await task
        self._writer.shutdown()
        self._readers.shutdown()
        self._database.close()

    async def _commit_queued(self) -> None:
        while self._urgent or self._queue:
            urgent, others = self._urgent.next_batch(), self._queue.next_batch()
            if urgent and any(command.weight > 1 for command in others):
                await self._commit(urgent)  # a stop does not wait for heavy work behind it
                urgent = []
            await self._commit(urgent + others)

    async def _commit(self, batch: list[Command]) -> None:
        loop, commits = asyncio.get_running_loop(), []
        try:
            commits = await loop.run_in_executor(self._writer, self._run, batch)
        except Unavailable as closed:
            for command in batch:
                command.error = closed
        self._urgent.settle([command for command in batch if command.urgent])
        self._queue.settle([command for command in batch if not command.urgent])
        for commit in commits:
            for listener in self.listeners:
                loop.call_soon(listener, commit)

    async def _read_queued(self) -> None:
        while batch := self._reads.next_batch():
            try:
                await self.read(partial(self._read_batch, batch))
            except Exception as error:
                for command in batch:
                    command.error, command.put_off = error, False
            self._reads.settle(batch)

    def _read_batch(self, batch: list[Command], snapshot: Snapshot) -> None:
        snapshot.prefetch({str(command.about) for command in batch})
        self._run_in_time(batch, snapshot, Exception)  # a read spoils nothing for the rest

    def _run(self, batch: list[Command]) -> list[Commit]:
        try:
            return [self._transact(batch)]
        except Exception as error:
            if isinstance(error, Unavailable):
                self.uptime.failed()
            elif len(batch) > 1:
                # One command is at fault, and nothing was committed. It must not fail the rest.
                tried = [command for command in batch if not command.put_off]
                return [commit for command in tried for commit in self._run([command])]
            for command in batch:
                command.error, command.put_off = error, False
            return []

    def _transact(self, batch: list[Command]) -> Commit:
        with self._database.write() as connection:
            head = self._head(connection, _LOCK_HEAD)
            monotonic_ms = self.clock.monotonic_ms()
            now = Moment(self.clock.wall_ms(), self.uptime.gate_ms(head.gate_ms, monotonic_ms))
            transaction = Transaction(connection, head, self._in_force(connection, head), now)
            self._catch_up(transaction)
            subjects = [command.about for command in batch]
            transaction.prefetch({about for about in subjects if isinstance(about, str)})
            transaction.prefetch_marks([about for about in subjects if isinstance(about, Request)])
            self._run_in_time(batch, transaction, GatekeeperError)
            transaction.finish()
        if transaction.saves_head or not self.uptime.counting:
            self.uptime.committed(now.gate_ms, monotonic_ms)
        self._seen_seq, self.in_force = transaction.log_seq, transaction.in_force
        transaction.commit.commands = sum(not command.put_off for command in batch)
        return transaction.commit

    def _run_in_time(
        self, batch: list[Command], snapshot: Snapshot, harmless: type[Exception]
    ) -> None:
        """However slow the others are, each name has one turn from each queue."""
        deadline_ms, served = self.clock.monotonic_ms() + _BATCH_MS, set()
        for command in batch:
            turn = (command.by, command.urgent)
            command.put_off = turn in served and self.clock.monotonic_ms() > deadline_ms
            served.add(turn)
            if not command.put_off:
                try:
                    command.result, command.error = command.run(snapshot), None
                except harmless as error:
                    command.error = error

    def _catch_up(self, transaction: Transaction) -> None:
        """Learn what other processes have changed, so that this one's waiters hear of it."""
        if self._seen_seq is None:
            transaction.commit.anything = True
        elif self._seen_seq != transaction.log_seq:
            ids = log.effects_changed_after(
                transaction.connection, self._seen_seq, _CATCH_UP_RECORDS
            )
            transaction.commit.effects.update(filter(None, ids))
            transaction.commit.anything = None in ids or len(ids) == _CATCH_UP_RECORDS

    def _read(self, query: Callable[[Snapshot], T]) -> T:
        with self._database.read() as connection:
            head = self._head(connection, _HEAD)
            wall_ms = self.clock.wall_ms()
            # Only an estimate, for `release_at`: a reader decides nothing.
            since_ms = wall_ms - head.wall_ms
            running = 0 <= since_ms <= self.clock.longest_silence_ms
            now = Moment(wall_ms, head.gate_ms + (since_ms if running else 0))
            return query(Snapshot(connection, head, self._in_force(connection, head), now))

    def _head(self, connection: Connection, query: Executable) -> Row[Any]:
        head = connection.execute(query).one_or_none()
        if head is None or not _sound(head):
            raise self._database.damaged("head row")
        return head

    def _in_force(self, connection: Connection, head: Row[Any]) -> InForce:
        force = self.in_force
        if force is None or force.epoch != head.epoch:
            try:
                force = self.in_force = in_force.load(connection, head.epoch)
            except (ValueError, TypeError) as error:
                raise self._database.damaged("rulebook, freezes or tokens") from error
        return force


def _sound(head: Row[Any]) -> bool:
    """SQLite lets any column hold any type."""
    numbers = (
        head.gate_ms,
        head.wall_ms,
        head.log_seq,
        head.epoch,
        head.heard_gate_ms,
        head.deaf_ms,
    )
    secret = re.fullmatch("[0-9a-f]{64}", str(head.secret))
    return bool(secret) and all(isinstance(number, int) for number in numbers)
