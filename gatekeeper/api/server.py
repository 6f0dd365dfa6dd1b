"""Runs a node behind uvicorn."""

import asyncio
import contextlib
import gc
import logging
import signal
import socket
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable, Collection, Generator
from pathlib import Path
from typing import Protocol

import uvicorn
from prometheus_client import CollectorRegistry
from starlette.types import ASGIApp, Receive, Scope, Send

from gatekeeper.api.answers import problem
from gatekeeper.api.app import create_app
from gatekeeper.api.pages import Pages
from gatekeeper.config.load import Configuration
from gatekeeper.gate.loading import Occasion
from gatekeeper.node.canary import Canary
from gatekeeper.node.node import Node
from gatekeeper.node.reloader import Reloader
from gatekeeper.rules.errors import Unavailable
from gatekeeper.rules.text import counted
from gatekeeper.web import serving

logger = logging.getLogger("gatekeeper")

_YOUNG_OBJECTS = 10_000  # at Python's 700, the objects of each batch are searched many times over


class Alongside(Protocol):
    """More work for a node that serves. No node runs windows without a way in for a stop."""

    def attach(self, node: Node, registry: CollectorRegistry) -> None:
        """Before the node is up."""

    async def run(self) -> None:
        """Until it is cancelled. If it raises, the node stops."""

    def unready(self) -> str | None:
        """What is wrong, in words that anyone may read."""

    async def close(self) -> None:
        """After the node has closed."""


def run(
    path: Path,
    configuration: Configuration,
    listen: str,
    alongside: Alongside | None = None,
    *,
    drop: Collection[str] = (),
) -> None:
    """`serve`, as the whole of a process."""
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%SZ")
    logger.setLevel(logging.INFO)
    for warning in configuration.warnings:
        logger.warning("warning: %s", warning)
    gc.freeze()  # what the imports made is never garbage
    gc.set_threshold(_YOUNG_OBJECTS)
    asyncio.run(serve(path, configuration, listen, alongside, drop))


async def serve(
    path: Path,
    configuration: Configuration,
    listen: str,
    alongside: Alongside | None,
    drop: Collection[str],
) -> None:
    """Until SIGINT or SIGTERM. `configuration` is what `path` held, and SIGHUP reads it again."""
    # Bound first, so that a second `serve` by mistake changes no rulebook.
    with serving.bind(listen, '"listen"') as listener, _hang_ups() as on_hang_up:
        name = f"{socket.gethostname()}:{listener.getsockname()[1]}"
        node = await Node.open(configuration, occasion=Occasion("start", name, drop=drop))
        node.add(Canary(node.gate))
        # Each wait holds a socket, and a stop must always find one free.
        node.gate.waiters.room = serving.raise_open_file_limit() // 2
        app = create_app(node.gate, configuration.settings.formats)
        pages = Pages(app, node.gate)
        pages.prepare(configuration.settings, node.channels)()
        reloader = Reloader(node, path, configuration, name, pages.prepare)
        node.gate.reload, app.state.metrics.reloader = reloader.on_request, reloader
        if alongside:
            alongside.attach(node, app.state.metrics.registry)
        server = _Server(node, _ready_only_with(alongside, app) if alongside else app)
        with server.stopping_on_signals():
            try:
                async with node.up(), server.running(alongside):
                    on_hang_up(reloader.on_signal)
                    logger.info(
                        "Listening on http://%s:%s, for %s.",
                        listen.rpartition(":")[0],
                        listener.getsockname()[1],
                        counted(len(configuration.rulebook.policies), "action"),
                    )
                    await server.serve([listener])
            finally:
                node.begin_closing()
                await reloader.finish()
                await node.close()
                if alongside:
                    await alongside.close()
    logger.info("Stopped.")


@contextlib.contextmanager
def _hang_ups() -> Generator[Callable[[Callable[[], None]], None]]:
    """Gives the way to say what SIGHUP does. One that comes sooner is kept until then."""
    loop, early = asyncio.get_running_loop(), asyncio.Event()
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield lambda _: None
        return

    def on_hang_up(reload: Callable[[], None]) -> None:
        loop.add_signal_handler(signal.SIGHUP, reload)
        if early.is_set():
            reload()

    loop.add_signal_handler(signal.SIGHUP, early.set)
    try:
        yield on_hang_up
    finally:
        loop.remove_signal_handler(signal.SIGHUP)


def _ready_only_with(alongside: Alongside, app: ASGIApp) -> ASGIApp:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        why = alongside.unready() if scope["path"] == "/readyz" else None
        await (problem(Unavailable.status, Unavailable.code, why) if why else app)(
            scope, receive, send
        )

    return answer


class _Server(serving.Server):
    def __init__(self, node: Node, app: ASGIApp) -> None:
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="warning",
            access_log=False,
            server_header=False,
            timeout_keep_alive=75,  # longer than clients keep theirs, so they close first
            timeout_graceful_shutdown=10,
        )
        super().__init__(config)
        self._node = node

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Once a stop cannot get in, nothing more may leave.
        self._node.begin_closing()
        logger.info("Shutting down, once the attempts under way have ended.")
        await super().shutdown(sockets)

    @contextlib.asynccontextmanager
    async def running(self, alongside: Alongside | None) -> AsyncIterator[None]:
        if alongside is None:
            yield
            return
        work = asyncio.create_task(alongside.run())
        work.add_done_callback(lambda _: setattr(self, "should_exit", True))
        try:
            yield
        finally:
            work.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await work

    @contextlib.contextmanager
    def stopping_on_signals(self) -> Generator[None]:
        main = threading.current_thread() is threading.main_thread()
        signals = (signal.SIGINT, signal.SIGTERM) if main else ()
        before = {number: signal.signal(number, self.handle_exit) for number in signals}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
