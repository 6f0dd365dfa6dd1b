"""Requests' bodies. Each is bounded, and so are all that a node holds at once."""

import asyncio
import contextlib
import zlib
from collections import defaultdict
from collections.abc import Callable
from typing import Self, TypeVar

from starlette.requests import Request

from gatekeeper import readers
from gatekeeper.rules import exact, limits
from gatekeeper.rules.errors import BadInput, TooMany
from gatekeeper.rules.fairness import Shares
from gatekeeper.web.requests import raw_body

T = TypeVar("T")

# Up to this, a body costs no more than its connection, and a thread more than the parsing.
_SMALL_BYTES = 32 * 1024
# While it is parsed, a body can take many times its size.
_PARSED_AT_ONCE = 2


class Bodies:
    def __init__(self) -> None:
        self.room = Shares(limits.HELD_BODY_BYTES)
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._threads = asyncio.Semaphore(_PARSED_AT_ONCE)

    def holding(self, request: Request, by: str, *, urgent: bool = False) -> "Body":
        """Until the request is answered. A name's events cannot take its receipts' room."""
        return Body(request, self, by, urgent)

    async def in_a_thread(self, by: str, work: Callable[[bytes], T], raw: bytes) -> T:
        """Only one body of each name is in line for a thread, so names take turns."""
        async with self._turns[by], self._threads:
            return await asyncio.to_thread(work, raw)


class Body:
    def __init__(self, request: Request, bodies: Bodies, by: str, urgent: bool) -> None:
        self._request, self._bodies, self._by, self._urgent = request, bodies, by, urgent
        self.held_bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.held_bytes:
            self._bodies.room.give_back((self._by, self._urgent), self.held_bytes)

    async def read(self, parse: Callable[[bytes], T]) -> T:
        return await self._parsed(await self._raw(limits.BODY_BYTES), parse)

    async def read_packed(self, parse: Callable[[bytes], T]) -> T:
        """A body of events, which counts for what it unpacks to."""
        raw = await self._raw(limits.EVENTS_BODY_BYTES)
        if self._request.headers.get("content-encoding", "").strip().lower() == "deflate":
            raw = await self._bodies.in_a_thread(self._by, _inflated, raw)
        if readers.is_packed(raw):
            self._grow_to(await self._bodies.in_a_thread(self._by, readers.unpacked_size, raw))
        return await self._parsed(raw, parse)

    async def _raw(self, most_bytes: int) -> bytes:
        return await raw_body(self._request, most_bytes, self._grow_to)

    async def _parsed(self, raw: bytes, parse: Callable[[bytes], T]) -> T:
        self._grow_to(len(raw))
        if self._urgent or not self.held_bytes:  # a receipt does not wait behind any events
            return parse(raw)
        return await self._bodies.in_a_thread(self._by, parse, raw)

    def _grow_to(self, size_bytes: int) -> None:
        if size_bytes <= max(self.held_bytes, _SMALL_BYTES):
            return
        if not self._bodies.room.take((self._by, self._urgent), size_bytes - self.held_bytes):
            raise TooMany(
                f"{self._by} has too many large bodies under way on this node. "
                "Send this one again in a second.",
                code="too_many_bytes",
                retry_after=1,
            )
        self.held_bytes = size_bytes


def _inflated(raw: bytes) -> bytes:
    """The readers know gzip by its first bytes. `deflate`, which exporters offer too, has none."""
    inflater, most = zlib.decompressobj(), limits.EVENTS_BODY_BYTES
    with contextlib.suppress(zlib.error):
        body = inflater.decompress(raw, most + 1)
        exact.refuse_past_limit(len(body), most)
        if inflater.eof:
            return body
    raise BadInput("The body is said to be deflated, but is damaged. Send it again, or as gzip.")
