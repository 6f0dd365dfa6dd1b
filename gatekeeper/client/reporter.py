"""Sends a run's events to the monitor in the background. They are evidence, so no call waits."""

import asyncio
import logging
import os
from collections import deque
from collections.abc import Awaitable, Callable

from gatekeeper.client import loop
from gatekeeper.rules import exact, limits
from gatekeeper.rules.errors import GatekeeperError
from gatekeeper.rules.exact import Args
from gatekeeper.rules.seldom import worth_saying
from gatekeeper.rules.text import counted

logger = logging.getLogger("gatekeeper")

FLUSH_SECONDS = 5.0
_WAITING_BYTES = 64 * 1024 * 1024
_BODY_BYTES = limits.EVENTS_BODY_BYTES // 4


class Reporter:
    def __init__(self, send: Callable[[list[Args]], Awaitable[None]]) -> None:
        self._send = send
        self._waiting: deque[tuple[Args, int]] = deque()
        self._bytes = self._dropped = 0
        self._sending: asyncio.Task[None] | None = None
        self._process = os.getpid()

    def add(self, event: Args) -> None:
        """From any thread."""
        loop.submit(self._add(event, len(exact.dumps(event))))

    async def flush(self) -> None:
        """Wait a little for what was added to be stored."""
        await asyncio.sleep(0)  # so that what was added a moment ago is waiting
        if self._sending and self._process == os.getpid():
            await asyncio.wait([self._sending], timeout=FLUSH_SECONDS)
            if self._sending.cancel():
                self._lose(len(self._waiting), "The gate did not take them before the end.")
                self._waiting, self._bytes = deque(), 0

    async def _add(self, event: Args, size: int) -> None:
        if self._process != os.getpid():  # what waits is the parent's to send
            self._process, self._waiting, self._bytes, self._sending = os.getpid(), deque(), 0, None
        if self._bytes + size > _WAITING_BYTES:
            return self._lose(1, "Too many are waiting for the gate.")
        self._waiting.append((event, size))
        self._bytes += size
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send_what_waits())
        return None

    async def _send_what_waits(self) -> None:
        while self._waiting:
            batch, size = [], 0
            for event, its_size in self._waiting:
                batch.append(event)
                if (size := size + its_size) > _BODY_BYTES:
                    break
            try:
                await self._send(batch)
            except GatekeeperError as error:
                self._lose(len(batch), error.message)
            for _ in batch:
                self._waiting.popleft()
            self._bytes -= size

    def _lose(self, count: int, why: str) -> None:
        before, self._dropped = self._dropped, self._dropped + count
        if worth_saying(self._dropped, before):
            logger.warning("The monitor has missed %s. %s", counted(self._dropped, "event"), why)
