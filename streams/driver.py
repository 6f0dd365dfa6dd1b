"""Faust's aiokafka driver, with the offsets taken out of Faust's hands.

Faust commits what was acknowledged, guesses at gaps, and drops fetched records in a rebalance.
Here one rule stands in for all that: nothing more is fetched until the last fetch is stored, or
has been rewound. So all that lies before the consumer's position is stored, and the position is
always safe to commit, whatever markers, aborted transactions or compacted records lie between.

A fetch goes through Faust as one message. So it arrives whole or not at all, and Faust's cost for
each message, which is more than that of storing an event, is paid once.
"""

import asyncio
import contextlib
from collections.abc import Coroutine, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import CommitFailedError, KafkaConnectionError
from faust.transport.drivers import aiokafka as stock
from faust.types import TP
from mode import Service

from gatekeeper.rules.times import SECOND, backoff_ms
from gatekeeper.streams import decoding

T = TypeVar("T")

_FETCH_RECORDS = 1_000
_FETCH_BYTES = 16 * 2**20
_PATIENCE_SECONDS = 5


@dataclass
class Fetch:
    """The records of one poll, in order within each partition."""

    records: list[ConsumerRecord]
    starts: dict[TopicPartition, int]
    ends: dict[TopicPartition, int]
    arrived: bool = False  # at the agent
    rewound: bool = False
    stored: asyncio.Event = field(default_factory=asyncio.Event)

    async def wait(self, seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.stored.wait(), seconds)
        return self.stored.is_set()


class _Thread(stock.AIOKafkaConsumerThread):
    """aiokafka runs here, so that a busy gate misses no heartbeat."""

    consumer: "Consumer"

    def _create_worker_consumer(self, transport: Any) -> Any:
        decoding.tolerate_any_header_name()
        # Faust would read aborted transactions, unless it may start transactions of its own.
        return AIOKafkaConsumer(
            **self.consumer.options,
            isolation_level="read_committed",
            auto_offset_reset="earliest",
            enable_auto_commit=False,
            max_poll_records=_FETCH_RECORDS,
            fetch_max_bytes=_FETCH_BYTES,
            metadata_max_age_ms=30 * SECOND,
            rebalance_timeout_ms=30 * SECOND,
            # aiokafka rejoins only at the next poll, and Faust polls only once it has rejoined.
            max_poll_interval_ms=2**31 - 1,
        )

    async def on_start(self) -> None:
        failures = 0
        while not self.should_stop:
            try:
                return await super().on_start()
            except KafkaConnectionError:
                failures += 1
                await self._ensure_consumer().stop()
                await self.sleep(backoff_ms(min(failures, 4)) / SECOND)

    async def on_thread_stop(self) -> None:
        # There may be no broker. aiokafka then waits, or lets out a task's cancellation.
        with contextlib.suppress(Exception, asyncio.CancelledError):
            await asyncio.wait_for(super().on_thread_stop(), _PATIENCE_SECONDS)

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Unlike `call_thread`, this can be cancelled."""
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self.thread_loop))

    async def fetch(self, seconds: float) -> Fetch:
        client = self._ensure_consumer()
        fetched = await client.getmany(timeout_ms=int(seconds * SECOND))
        positions = client._subscription.subscription.assignment.all_consumed_offsets()
        return Fetch(
            records=[record for records in fetched.values() for record in records],
            starts={tp: records[0].offset for tp, records in fetched.items()},
            ends={tp: position.offset for tp, position in positions.items()},
        )

    async def rewind(self, starts: Mapping[TopicPartition, int]) -> None:
        client = self._ensure_consumer()
        for tp in starts.keys() & client.assignment():
            client.seek(tp, starts[tp])

    async def commit_ends(self, ends: Mapping[TopicPartition, int]) -> bool:
        client = self._ensure_consumer()
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                if ours := {tp: ends[tp] for tp in ends.keys() & client.assignment()}:
                    await client.commit(ours)
        except (CommitFailedError, TimeoutError):
            return False  # the next commit covers these, or the next owner reads them again
        return True

    async def check_group(self) -> None:
        self._ensure_consumer()._coordinator.check_errors()


class Consumer(stock.Consumer):
    options: Mapping[str, Any]
    _thread: _Thread
    _fetch: Fetch | None = None
    _committed: Mapping[TopicPartition, int] = {}
    _draining = False

    async def commit_fetch(self, fetch: Fetch) -> None:
        """Call only when every record of it is in the database or the dead-letter topic."""
        news = fetch.ends != self._committed
        if news and await self._thread.run(self._thread.commit_ends(fetch.ends)):
            self._committed = fetch.ends
        fetch.stored.set()

    async def drain(self, seconds: float) -> None:
        """Fetch no more, and give what is under way some time to be stored."""
        self._draining = True
        if self._fetch:
            await self._fetch.wait(seconds)

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        if self._fetch and not await self._settle(self._fetch):
            return {}
        if self._draining:
            await self.sleep(timeout)
            return {}
        fetch = self._fetch = await self._thread.run(self._thread.fetch(timeout))
        if not fetch.records:
            await self.commit_fetch(fetch)  # transaction markers move the position too
            return {}
        self._read_offset.clear()  # or Faust would drop a rewound fetch as a repeat
        envelope = replace(fetch.records[0], key=None, value=fetch, headers=())
        return {TP(envelope.topic, envelope.partition): [envelope]}

    async def _settle(self, fetch: Fetch) -> bool:
        """Whether the next fetch may start."""
        if not await fetch.wait(1):
            if fetch.arrived:
                return False
            fetch.rewound = True  # Faust has dropped it. If it is only late, the agent will.
            await self._thread.run(self._thread.rewind(fetch.starts))
        self._fetch = None
        return True

    async def wait_empty(self) -> None:
        """Before partitions are given up: committing now spares the next owner a repeat."""
        if self._fetch and self._fetch.arrived and not self._draining:
            await self._fetch.wait(_PATIENCE_SECONDS)

    async def perform_seek(self) -> None:
        """aiokafka starts each new assignment at its committed offsets, and `_settle` rewinds."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's search for stalls reads its own offsets. Lag shows ours."""

    def close(self) -> None:
        """Faust calls this in a rebalance while it stops, and closes sockets on the wrong loop."""

    @Service.task
    async def _watch_group(self) -> None:
        # Faust never asks, so a group that refused this worker would leave it waiting for ever.
        async for _ in self.itertimer(1.0, name="group"):
            if self._thread._consumer and self._thread._consumer._coordinator:
                await self._thread.run(self._thread.check_group())

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)


class Transport(stock.Transport):
    Consumer = Consumer
