"""Serving the proxy over streamable HTTP. Whoever can call it speaks as its agent."""

import asyncio
import hmac
import logging
import os
from typing import Any

import uvicorn
from mcp.server import Server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from gatekeeper.config.hosts import is_loopback
from gatekeeper.integrations._mcp.target import KEY
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.text import quoted
from gatekeeper.web import serving

logger = logging.getLogger("gatekeeper")

_SHORTEST_KEY = 16


class Listener:
    """Made before anything else starts, so that a mistake in it has no consequence."""

    def __init__(self, listen: str) -> None:
        self._key = os.environ.get(KEY, "").strip()
        if len(self._key) < _SHORTEST_KEY:
            raise BadInput(
                f"Set {KEY} to a secret of {_SHORTEST_KEY} characters or more, which clients send "
                "as a bearer token. Even on loopback, any program could otherwise call the tools."
            )
        if self._key == os.environ.get("GATEKEEPER_TOKEN", "").strip():
            raise BadInput(f"{KEY} must differ from GATEKEEPER_TOKEN, which no client should hold.")
        host, _, port = listen.rpartition(":")
        self._host = host or "127.0.0.1"
        if not (port.isascii() and port.isdigit() and int(port) < 65_536):
            raise BadInput(f"--listen takes PORT or HOST:PORT, and {quoted(listen)} is neither.")
        self._socket = serving.bind(f"{self._host}:{port}", "--listen")

    async def serve(self, server: Server[Any], stop: asyncio.Event) -> None:
        local = is_loopback(self._host)
        hosts = [f"{host}:*" for host in (self._host, "127.0.0.1", "localhost", "[::1]")]
        # No web page may call, even one whose name has been pointed at this address.
        security = TransportSecuritySettings(
            validate_host=local, allowed_hosts=hosts, allowed_origins=[]
        )
        app = server.streamable_http_app(stateless_http=True, transport_security=security)
        config = uvicorn.Config(
            self._guarded(app),
            ws="none",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=1,
        )
        web = serving.Server(config)
        port = self._socket.getsockname()[1]
        logger.info("Listening on http://%s:%s/mcp", self._host, port)
        if not local:
            logger.warning("This is plain HTTP, so put a TLS proxy in front of it.")
        stopping = asyncio.create_task(stop.wait())
        stopping.add_done_callback(lambda _: setattr(web, "should_exit", True))
        await web.serve([self._socket])

    def _guarded(self, app: ASGIApp) -> ASGIApp:
        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] == "lifespan" or self._admits(Headers(scope=scope)):
                return await app(scope, receive, send)
            refusal = f"Send the proxy's {KEY} as a bearer token."
            reply = PlainTextResponse(refusal, 401, {"WWW-Authenticate": "Bearer"})
            return await reply(scope, receive, send)

        return guarded

    def _admits(self, headers: Headers) -> bool:
        scheme, _, key = headers.get("authorization", "").partition(" ")
        same = hmac.compare_digest(key.strip().encode("latin-1"), os.fsencode(self._key))
        return same and scheme.lower() == "bearer"
