"""Keeps checkpoints outside the database, where they show it if the log's end is cut off."""

import asyncio
import contextlib
import logging
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from gatekeeper.config.settings import Settings
from gatekeeper.gate.gate import Gate
from gatekeeper.gate.signer import Kept
from gatekeeper.node.service import Service
from gatekeeper.rules import chain, exact, feeds
from gatekeeper.rules.errors import BadInput, Conflict, GatekeeperError
from gatekeeper.rules.seldom import worth_saying
from gatekeeper.rules.times import backoff_ms
from gatekeeper.rules.views import Checkpoint
from gatekeeper.store.threads import Threads
from gatekeeper.webhooks.endpoint import Endpoint

logger = logging.getLogger("gatekeeper")

T = TypeVar("T")

_FILE_PATIENCE_SECONDS = 5
_TAIL_BYTES = 64 * 1024


@dataclass(slots=True)
class _Place:
    name: str
    keep: Callable[[Checkpoint], Awaitable[None]]  # raises OSError
    has_seq: int = 0
    failures: int = 0


class Witness(Service):
    """Nothing is queued: the newest checkpoint vouches for all that a lost one did."""

    def __init__(self, gate: Gate, settings: Settings) -> None:
        super().__init__()
        own = settings.checkpoints
        assert own is not None
        self._signer, self._clock, self._every_ms = gate.signer, gate.store.clock, own.every
        self._due_ms = self._clock.monotonic_ms()
        self._file = _File(own.file) if own.file else None
        self._endpoint = Endpoint(own.webhook) if own.webhook else None
        self._places = [_Place("the webhook", self._post)] if own.webhook else []
        if self._file:
            self._places.append(_Place(str(own.file), self._file.append))
            gate.signer.recall = self._file.recall

    async def run_once(self) -> int | None:
        if self._clock.monotonic_ms() >= self._due_ms:
            with contextlib.suppress(Conflict):  # `Checkpoints` reports a log that is not signed
                await self._send()
            pauses = [backoff_ms(place.failures) for place in self._places if place.failures]
            self._due_ms = self._clock.monotonic_ms() + min([self._every_ms, *pauses])
        return None

    async def close(self) -> None:
        with contextlib.suppress(GatekeeperError):  # the node has just reported it
            await self._send(last=True)
        if self._endpoint:
            await self._endpoint.close()
        if self._file:
            self._file.close()

    async def _send(self, *, last: bool = False) -> None:
        checkpoint = await self._signer.checkpoint()
        behind = [place for place in self._places if place.has_seq < checkpoint.seq]
        await asyncio.gather(*(_hand_over(place, checkpoint, last) for place in behind))

    async def _post(self, checkpoint: Checkpoint) -> None:
        assert self._endpoint is not None
        body = feeds.envelope("log.checkpoint", self._clock.wall_ms(), checkpoint=checkpoint)
        reply = await self._endpoint.post(f"msg_{checkpoint.hash[:32]}", body)
        if not reply.ok:
            raise OSError(reply.broke or f"HTTP {reply.status}")


async def _hand_over(place: _Place, checkpoint: Checkpoint, last: bool) -> None:
    try:
        await place.keep(checkpoint)
    except OSError as error:
        place.failures += 1
        if last or worth_saying(place.failures):
            logger.error(
                "The checkpoint of record %s did not reach %s: %s. "
                "Until one does, the log's newest records could be cut off unnoticed.",
                *(checkpoint.seq, place.name, error.strerror or error),
            )
    else:
        if place.failures:
            logger.warning("Checkpoints reach %s again.", place.name)
        place.has_seq, place.failures = checkpoint.seq, 0


class _File:
    """It is only ever appended to, and in a thread of its own, since a mount can hang."""

    def __init__(self, path: Path) -> None:
        self._path, self._thread = path, Threads(1, "gatekeeper-witness")
        self._kept: Kept | None = None
        self._unread: OSError | None = OSError("it has not been read")

    async def recall(self) -> Kept | None:
        """The newest checkpoint that the file held when it could first be read."""
        if self._unread:
            try:
                newest, self._unread = await self._in_thread(self._newest), None
                self._kept = Kept(newest, str(self._path)) if newest else None
            except OSError as error:
                self._unread = error
        return self._kept

    async def append(self, checkpoint: Checkpoint) -> None:
        if self._unread:  # so the log has not been held against it
            raise self._unread
        if self._kept is None or self._kept.checkpoint != checkpoint:
            await self._in_thread(lambda: self._write(exact.dumps({"checkpoint": checkpoint})))

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    async def _in_thread(self, work: Callable[[], T]) -> T:
        try:
            async with asyncio.timeout(_FILE_PATIENCE_SECONDS):
                return await asyncio.wrap_future(self._thread.submit(work))
        except TimeoutError:
            raise OSError(f"no answer in {_FILE_PATIENCE_SECONDS} s") from None

    def _newest(self) -> Checkpoint | None:
        found = []
        with contextlib.suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            for line in file:
                with contextlib.suppress(BadInput):  # half a line
                    found.append(chain.kept_checkpoint(exact.parse(line)))
        return max(filter(None, found), key=lambda checkpoint: checkpoint.seq, default=None)

    def _write(self, line: bytes) -> None:
        with self._path.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            torn = file.read(1) not in (b"", b"\n")  # by a crash, or a full disk
            file.write(b"\n" * torn + line + b"\n")
            file.flush()
            os.fsync(file.fileno())
