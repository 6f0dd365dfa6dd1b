"""One HTTP request to a destination, made at most once, and what is known of how it went."""

import asyncio
from dataclasses import dataclass
from typing import Any

import aiohttp
from yarl import URL

from gatekeeper.destinations.outgoing import Connector, cause, one_request, retry_after_ms
from gatekeeper.rules import exact, limits
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.times import SECOND


@dataclass(frozen=True, slots=True)
class Reply:
    connected: bool  # only a failure before this proves that nothing was sent
    status: int = 0
    text: str = ""
    too_large: bool = False
    retry_after_ms: int = 0
    broke: str | None = None  # why the answer did not come, or came in part

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def body(self) -> Any:
        """As JSON, or else as text. None unless it is whole."""
        if self.broke or self.too_large:
            return None
        try:
            return exact.loads(self.text)
        except BadInput:
            return self.text or None


class Exchange:
    """It follows no redirect, uses no proxy and keeps no cookie."""

    def __init__(self, timeout_ms: int, *, keep_connections: bool) -> None:
        self._timeout_ms, self._keep_connections = timeout_ms, keep_connections
        self._session: aiohttp.ClientSession | None = None

    async def ask(
        self, method: str, url: URL, headers: dict[str, str], data: bytes | None = None
    ) -> Reply:
        response, body, broke = None, bytearray(), None
        try:
            with one_request() as progress:
                async with (
                    asyncio.timeout(self._timeout_ms / SECOND),
                    self._open().request(
                        method, url, data=data, headers=headers, allow_redirects=False
                    ) as response,
                ):
                    async for chunk in response.content.iter_any():
                        body += chunk
                        if len(body) > limits.RESULT_BYTES:
                            break
        except (TimeoutError, aiohttp.ClientError, OSError, RuntimeError) as error:
            broke = cause(error)
        if response is None:
            return Reply(progress.connected, broke=broke)
        return Reply(
            connected=True,
            status=response.status,
            text=body.decode(errors="replace"),
            too_large=len(body) > limits.RESULT_BYTES,
            retry_after_ms=retry_after_ms(response.headers.get("Retry-After", "")),
            broke=broke,
        )

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _open(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=Connector(limit=0, force_close=not self._keep_connections),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
                skip_auto_headers=["Content-Type"],
            )
        return self._session
