"""A gate over HTTP."""

import asyncio
import os
import random
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import msgspec

from gatekeeper.client import loop
from gatekeeper.client.backend import Backend
from gatekeeper.routes import EVENTS, ROUTES, Route
from gatekeeper.rules import errors, exact, limits
from gatekeeper.rules.errors import BadInput, GatekeeperError, Unauthenticated, Unavailable
from gatekeeper.rules.exact import Args

if TYPE_CHECKING:
    import aiohttp

DEFAULT_URL = "http://127.0.0.1:8470"

_ERRORS = {
    error.status: error
    for error in (
        *(BadInput, errors.TooLarge, Unauthenticated, errors.Forbidden),
        *(errors.NotFound, errors.Conflict, errors.TooMany),
    )
}
_MOST_BYTES = {EVENTS: limits.EVENTS_BODY_BYTES}
_PROBLEM_FIELDS = {"type", "title", "status", "detail", "code", "message"}


class Remote(Backend):
    def __init__(self, url: str | None, token: str | None, timeout: float) -> None:
        self._url = (url or os.environ.get("GATEKEEPER_URL") or DEFAULT_URL).strip().rstrip("/")
        self._token = (os.environ.get("GATEKEEPER_TOKEN", "") if token is None else token).strip()
        self._timeout = timeout
        self._sessions: dict[int, aiohttp.ClientSession] = {}  # by process, for forking workers
        self._opened = loop.Opened(self.close)
        if not self._url.startswith(("http://", "https://")) or "@" in self._url:
            raise BadInput(f"The gate's URL must look like {DEFAULT_URL}. Check GATEKEEPER_URL.")

    async def call(self, name: str, fields: Args) -> Any:
        return await self._send(ROUTES[name], dict(fields))

    async def report(self, events: list[Args]) -> None:
        await self._send(EVENTS, {"events": events})

    async def _send(self, route: Route, fields: Args) -> Any:
        if not (self._token and self._token.isascii() and self._token.isprintable()):
            raise Unauthenticated(
                "There is no usable token. Set GATEKEEPER_TOKEN to one from "
                "`gatekeeper token create`."
            )
        path = route.path.format(id=quote(str(fields.pop("id", "")), safe=""))
        body = exact.dumps(fields) if route.method == "POST" else None
        exact.refuse_past_limit(len(body or b""), _MOST_BYTES.get(route, limits.BODY_BYTES))
        query = {} if body else {key: str(value) for key, value in fields.items()}
        seconds = self._timeout + float(fields.get("wait", 0))
        paused = 0.0
        while True:
            try:
                return self._answer(*await self._exchange(route.method, path, query, body, seconds))
            except errors.TooMany as error:
                # Spread out, or all that were refused together would come back together.
                pause = error.details.get("retry_after", 1) * random.uniform(1, 1.5)  # noqa: S311
                paused += pause
                # Room for an effect may be hours away, so that is for the caller to hear.
                if paused > self._timeout or error.code == "too_many_pending":
                    raise
            await asyncio.sleep(pause)

    async def _exchange(
        self, method: str, path: str, query: Args, body: bytes | None, seconds: float
    ) -> tuple[int, bytes]:
        import aiohttp  # on first use, to keep `import gatekeeper` quick

        try:
            async with self._session().request(
                method,
                self._url + path,
                params=query,
                data=body,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(seconds),
            ) as response:
                return response.status, await response.read()
        except (TimeoutError, aiohttp.ClientError, RuntimeError) as error:
            raise self._unreached(error) from None

    def _unreached(self, error: Exception) -> Unavailable:
        how = "did not answer in time" if isinstance(error, TimeoutError) else "cannot be reached"
        return Unavailable(
            f"The gate at {self._url} {how}. Check that `gatekeeper serve` is running there."
        )

    @property
    def _headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}

    async def close(self) -> None:
        if session := self._sessions.pop(os.getpid(), None):
            self._opened.clear()
            await session.close()

    def _session(self) -> "aiohttp.ClientSession":
        import aiohttp

        if os.getpid() not in self._sessions:
            self._sessions[os.getpid()] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),  # long waits must not starve a heartbeat
                headers=self._headers,
            )
            self._opened.set()
        return self._sessions[os.getpid()]

    def _answer(self, status: int, raw: bytes) -> Any:
        try:
            answer = exact.loads_trusted(raw)
        except (msgspec.DecodeError, UnicodeError):
            answer = None
        if isinstance(answer, dict) and status in (200, 201):
            return answer
        if not isinstance(answer, dict) or not answer.keys() >= _PROBLEM_FIELDS:
            raise Unavailable(f"{self._url} answered HTTP {status}, and not as a gate would.")
        error = _ERRORS.get(status, Unavailable if status >= 500 else GatekeeperError)
        details = {key: value for key, value in answer.items() if key not in _PROBLEM_FIELDS}
        raise error(answer["detail"], code=answer["code"], **details)
