"""Takes records into the gate. It returns only when each is stored or is a dead letter."""

import asyncio
import contextlib
import itertools
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from aiokafka import ConsumerRecord

from gatekeeper import readers
from gatekeeper.gate.gate import Gate
from gatekeeper.gate.senders import Sender
from gatekeeper.kafka.connection import Trouble
from gatekeeper.kafka.producer import Producer
from gatekeeper.monitor.event import Entry, Problem
from gatekeeper.node.service import report
from gatekeeper.readers.cloudevents import is_attribute
from gatekeeper.readers.mapping import FieldMapping
from gatekeeper.rules.errors import BadInput, Unavailable
from gatekeeper.rules.times import SECOND, backoff_ms
from gatekeeper.streams import dead_letters
from gatekeeper.streams.dead_letters import DeadLetter, place_of
from gatekeeper.streams.status import Status

T = TypeVar("T")
Read = list[tuple[int, Entry]]  # each with the number of its record
Reasons = defaultdict[int, list[str]]

# One record may hold many events, so a fetch is read a part at a time.
_PART_ENTRIES = 1_000
_LONGEST_PAUSE_MS = 4 * SECOND


class Intake:
    def __init__(
        self, gate: Gate, formats: Sequence[FieldMapping], producer: Producer, status: Status
    ) -> None:
        self._gate, self._formats, self._producer, self._status = gate, formats, producer, status
        self.stalled = False

    async def store(self, records: Sequence[ConsumerRecord]) -> None:
        for topic in dict.fromkeys(record.topic for record in records):
            own = [record for record in records if record.topic == topic]
            reasons: Reasons = defaultdict(list)
            sender, unread = Sender.of_topic(topic), self._entries(own, reasons)
            # In a thread, so that a stop is answered while a large record is parsed.
            while part := await asyncio.to_thread(_next_part, unread):
                ingest = partial(self._gate.ingest, sender, [entry for _, entry in part])
                for no in (await self._insist("Storing events", ingest)).rejected:
                    reasons[part[no.index][0]].append(no.message)
            if letters := [DeadLetter(own[n], reasons[n]) for n in sorted(reasons)]:
                send = partial(dead_letters.send, self._producer, letters)
                await self._insist("Sending dead letters", send)
            self._status.dead_letters.labels(topic).inc(len(letters))
            self._status.consumed.labels(topic).inc(len(own))

    def _entries(self, records: Sequence[ConsumerRecord], reasons: Reasons) -> Iterator[Read]:
        """Those of each record in turn. All are of one topic."""
        bodies = [
            None if any(is_attribute(name) for name, _ in r.headers) else r.value for r in records
        ]
        plain = {}
        with contextlib.suppress(Exception):  # alone, the record at fault becomes a dead letter
            plain = readers.read_plain(bodies, records[0].topic, self._formats)
        for n, record in enumerate(records):
            try:
                items = [plain[n]] if n in plain else self._read(record)
            except Exception as error:
                reasons[n].append(_reason(record, error))
                continue
            for item in items:
                if isinstance(item, Problem):
                    line = f"Line {item.line}: " if len(items) > 1 else ""
                    reasons[n].append(line + item.message)
            yield [(n, item) for item in items if isinstance(item, Entry)]

    def _read(self, record: ConsumerRecord) -> list[Entry | Problem]:
        if record.value is None:
            raise BadInput("The record is a tombstone, with no event in it.")
        headers = {
            name.lower(): value.decode(errors="replace")
            for name, value in record.headers
            if value is not None
        }
        return readers.read_bytes(record.value, record.topic, self._formats, headers)

    async def _insist(self, work: str, attempt: Callable[[], Awaitable[T]]) -> T:
        """An outage is waited out. To move on would lose events."""
        for failures in itertools.count(1):
            try:
                result = await attempt()
            except Trouble as trouble:
                self._status.failing(work, trouble)
            except Unavailable as error:
                self._status.failing(work, Trouble("The database is away.", error.message))
            else:
                break
            self.stalled = True
            await asyncio.sleep(min(backoff_ms(failures), _LONGEST_PAUSE_MS) / SECOND)
        self.stalled = False
        self._status.working(work)
        return result


def _next_part(unread: Iterator[Read]) -> Read:
    part: Read = []
    while len(part) < _PART_ENTRIES and (more := next(unread, None)) is not None:
        part += more
    return part


def _reason(record: ConsumerRecord, error: Exception) -> str:
    if isinstance(error, BadInput):
        return error.message
    report(f"{place_of(record)} could not be processed", error)
    return f"The gate failed on it, with {type(error).__name__}. The worker's log says why."
