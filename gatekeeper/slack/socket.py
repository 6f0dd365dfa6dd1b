"""Socket Mode: taps come in over a WebSocket, and its pongs prove that they could.

slack-sdk's own socket client is not used. It hangs up before it reconnects, which loses taps at
each refresh, and it logs the URL's ticket when it cannot connect.
"""

import asyncio
import contextlib
import json
import logging
import secrets
from collections.abc import Awaitable, Callable
from typing import Any

import aiohttp
from aiohttp import WSMsgType

from gatekeeper.channels import Undelivered
from gatekeeper.gate import notices
from gatekeeper.proxies import proxy_for
from gatekeeper.rules.errors import GatekeeperError
from gatekeeper.rules.seldom import worth_saying
from gatekeeper.rules.text import visible
from gatekeeper.rules.times import SECOND, backoff_ms
from gatekeeper.rules.world import LONGEST_PULSE_MS, PULSE_MS
from gatekeeper.slack.client import TIMEOUT_SECONDS, SlackClient, reaching_slack
from gatekeeper.slack.tasks import spawn
from gatekeeper.store.store import Store

logger = logging.getLogger("gatekeeper")

# Slack gives up on a tap after 3 s, so a socket that is silent for as long may have lost one.
PONG_SECONDS = 3.0
_LONGEST_PAUSE_MS = 30 * SECOND
_STEADY_SECONDS = 10  # a connection that ends sooner counts as a failure to connect
_GRACE_SECONDS = 15  # Slack warns about 10 s before it hangs up

Take = Callable[[Any], Awaitable[dict[str, Any] | None]]


class _Connection:
    def __init__(self, websocket: aiohttp.ClientWebSocketResponse, now_ms: int) -> None:
        self.websocket = websocket
        self.proven_ms = now_ms
        self.pongs: dict[bytes, asyncio.Event] = {}
        self.ended = asyncio.Event()
        self.why = "Slack hung up"
        self.replaced = False  # Slack asked for a new one, and uses this one meanwhile


class Socket:
    def __init__(self, client: SlackClient, store: Store, take: Take) -> None:
        self._client, self._store, self._take = client, store, take
        self._connection: _Connection | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._answers: set[asyncio.Task[None]] = set()

    @property
    def up(self) -> bool:
        return self._connection is not None and not self._connection.ended.is_set()

    def start(self) -> None:
        if not self._tasks:
            spawn(self._stay_connected(), self._tasks)

    async def close(self) -> None:
        await self._answered()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, *self._answers, return_exceptions=True)

    async def pulse(self) -> None:
        """Ping, and if the pong comes in time, let the windows have the time since the last."""
        connection, clock = self._connection, self._store.clock
        if connection is None or not self.up:
            return None
        nonce, sent_ms = secrets.token_bytes(8), clock.monotonic_ms()
        pong = connection.pongs[nonce] = asyncio.Event()
        try:
            async with asyncio.timeout(PONG_SECONDS):
                await connection.websocket.ping(nonce)
                await pong.wait()
        except (OSError, aiohttp.ClientError):
            connection.why = "Slack stopped answering"
            return connection.ended.set()
        finally:
            del connection.pongs[nonce]
        for_ms = sent_ms - connection.proven_ms
        connection.proven_ms = max(connection.proven_ms, sent_ms)
        await self._answered()  # a stop that came before the pong goes first
        with contextlib.suppress(GatekeeperError):  # the time is lost, which is the safe side
            # A long gap was not watched, so none of it is proven.
            await notices.heard(self._store, for_ms if for_ms <= LONGEST_PULSE_MS else 0)

    async def _stay_connected(self) -> None:
        loop, failures = asyncio.get_running_loop(), 0
        while True:
            try:
                connection = self._connection = await self._connect()
                logger.info("Connected to Slack.")
                steady_at = loop.time() + _STEADY_SECONDS
                await self._use(connection)
                failures = 0 if loop.time() > steady_at else failures
                if connection.replaced and not failures:
                    failures = 1
                    continue
                why, after_ms = connection.why, 0
            except Undelivered as error:
                why, after_ms = str(error), error.retry_after_ms
            except Exception as error:
                why, after_ms = f"the socket raised {type(error).__name__}", 0
            failures += 1
            if worth_saying(failures):
                logger.warning("Slack's socket is down, so its windows are paused: %s.", why)
            pause_ms = min(backoff_ms(failures), _LONGEST_PAUSE_MS)
            await asyncio.sleep(max(pause_ms, after_ms) / SECOND)

    async def _connect(self) -> _Connection:
        url = await self._client.socket_url()
        with reaching_slack():
            websocket = await self._client.session.ws_connect(
                url,
                autoping=False,
                proxy=proxy_for(url),
                timeout=aiohttp.ClientWSTimeout(ws_close=1),
            )
            try:
                first = await websocket.receive(TIMEOUT_SECONDS)
                while first.type is WSMsgType.PING:
                    await websocket.pong(first.data)
                    first = await websocket.receive(TIMEOUT_SECONDS)
                if (hello := _parsed(first)).get("type") != "hello":
                    raise Undelivered(_hung_up(hello))
            except BaseException:
                await websocket.close()
                raise
        return _Connection(websocket, self._store.clock.monotonic_ms())

    async def _use(self, connection: _Connection) -> None:
        reader = spawn(self._read(connection), self._tasks)
        try:
            while not connection.ended.is_set():
                await self.pulse()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(connection.ended.wait(), PULSE_MS / SECOND)
        finally:
            grace = _GRACE_SECONDS if connection.replaced else 0
            asyncio.get_running_loop().call_later(grace, reader.cancel)

    async def _read(self, connection: _Connection) -> None:
        websocket = connection.websocket
        try:
            async for frame in websocket:
                if frame.type is WSMsgType.PING:
                    await websocket.pong(frame.data)
                elif frame.type is WSMsgType.PONG:
                    if pong := connection.pongs.get(bytes(frame.data)):
                        pong.set()
                elif "envelope_id" in (sent := _parsed(frame)):
                    spawn(self._answer(websocket, sent), self._answers)
                elif sent.get("type") == "disconnect":
                    connection.replaced = sent.get("reason") in ("warning", "refresh_requested")
                    connection.why = _hung_up(sent)
                    connection.ended.set()
        except (OSError, aiohttp.ClientError):
            connection.why = "the connection broke"
        finally:
            connection.ended.set()
            await websocket.close()

    async def _answer(
        self, websocket: aiohttp.ClientWebSocketResponse, envelope: dict[str, Any]
    ) -> None:
        acknowledgement = {"envelope_id": envelope["envelope_id"]}
        with contextlib.suppress(GatekeeperError):
            if answer := await self._take(envelope.get("payload")):
                acknowledgement["payload"] = answer
        with contextlib.suppress(OSError, aiohttp.ClientError):
            await websocket.send_json(acknowledgement)

    async def _answered(self) -> None:
        if self._answers:
            await asyncio.wait(self._answers)


def _parsed(frame: aiohttp.WSMessage) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        if frame.type is WSMsgType.TEXT and isinstance(sent := json.loads(frame.data), dict):
            return sent
    return {}


def _hung_up(sent: dict[str, Any]) -> str:
    if sent.get("reason") == "link_disabled":
        return "Socket Mode is off: turn it on in the app's settings"
    return f"Slack hung up ({visible(str(sent.get('reason', 'no reason given')), 60)})"
