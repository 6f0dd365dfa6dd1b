"""Runs a node behind uvicorn."""

import contextlib
import logging
import signal
import socket
import sys
import threading
from collections.abc import Generator

import uvicorn

from gatekeeper.api.app import create_app
from gatekeeper.config.load import Configuration
from gatekeeper.node.node import Node
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.text import counted

logger = logging.getLogger("gatekeeper")

_OPEN_FILES = 65_536


async def serve(configuration: Configuration, listen: str) -> None:
    """Until SIGINT or SIGTERM."""
    # Bound first, so that a second `serve` by mistake changes no rulebook.
    with _bind(listen) as listener:
        node = await Node.open(configuration)
        # Each wait holds a socket, and a stop must always find one free.
        node.gate.waiters.room = _raise_open_file_limit() // 2
        server = _Server(node)
        with server.stopping_on_signals():
            try:
                async with node.up():
                    logger.info(
                        "Listening on http://%s:%s, for %s.",
                        listen.rpartition(":")[0],
                        listener.getsockname()[1],
                        counted(len(configuration.rulebook.policies), "action"),
                    )
                    await server.serve([listener])
            finally:
                await node.close()
    logger.info("Stopped.")


class _Server(uvicorn.Server):
    def __init__(self, node: Node) -> None:
        config = uvicorn.Config(
            create_app(node.gate),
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

    @contextlib.contextmanager
    def capture_signals(self) -> Generator[None]:
        yield  # uvicorn's own would raise the signal again, before the receipts are stored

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


def _raise_open_file_limit() -> int:
    if sys.platform == "win32":
        return _OPEN_FILES
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 < soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return wanted
    return soft if soft > 0 else wanted


def _bind(listen: str) -> socket.socket:
    host, _, port = listen.rpartition(":")
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), int(port)), family=family, backlog=2048)
    except (OSError, ValueError, OverflowError) as error:
        cause = str(getattr(error, "strerror", None) or "it is not HOST:PORT").partition(" (")[0]
        raise BadInput(f'Cannot listen on {listen}: {cause}. Change "listen".') from None
    # asyncio sets this only on sockets that it made. Without it, each answer takes 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
