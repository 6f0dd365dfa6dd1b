"""A socket to listen on, and uvicorn as part of a process that has more to do."""

import contextlib
import socket
import sys
from collections.abc import Generator

import uvicorn

from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.text import visible

_OPEN_FILES = 65_536


class Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Generator[None]:
        yield  # uvicorn's own would raise the signal again, before the receipts are stored


def bind(listen: str, setting: str) -> socket.socket:
    """`listen` is HOST:PORT, and `setting` is where the user gave it."""
    host, _, port = listen.rpartition(":")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), int(port)), family=family, backlog=2048)
    except (OSError, ValueError, OverflowError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or "it is not HOST:PORT").partition(" (")[0]
        raise BadInput(f"Cannot listen on {visible(listen)}: {cause}. Change {setting}.") from None
    # asyncio sets this only on sockets that it made. Without it, each answer takes 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def raise_open_file_limit() -> int:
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
