"""Of an HTTP call that the gate makes: whether it left, how it failed, and when to try again."""

import os
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp

from gatekeeper.rules.times import DAY, SECOND


@dataclass(slots=True)
class Progress:
    connected: bool = False  # only a failure before this proves that nothing was sent


_progress: ContextVar[Progress] = ContextVar("progress")


@contextmanager
def one_request() -> Iterator[Progress]:
    """Around each request that goes through a `Connector`."""
    token = _progress.set(progress := Progress())
    try:
        yield progress
    finally:
        _progress.reset(token)


class Connector(aiohttp.TCPConnector):
    """Gives a request one connection, and no second.

    When one drops, aiohttp sends a PUT or a DELETE again, and has no option not to.
    """

    async def connect(self, *args: Any, **options: Any) -> aiohttp.connector.Connection:
        if (progress := _progress.get()).connected:
            raise aiohttp.ServerDisconnectedError
        connection = await super().connect(*args, **options)
        progress.connected = True
        return connection


def cause(error: Exception) -> str:
    """Never the exception's own text, which can hold the URL and the headers."""
    if isinstance(error, TimeoutError):
        return "timed out"
    if isinstance(error, ssl.SSLError | ssl.CertificateError):
        return "TLS failed"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "no such host"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    return "the connection broke"


def retry_after_ms(header: str) -> int:
    try:
        seconds = int(header) if header.isdecimal() else _seconds_until(header)
    except (ValueError, OverflowError):
        return 0
    return min(max(seconds * SECOND, 0), DAY)


def _seconds_until(date: str) -> int:
    return int(parsedate_to_datetime(date).timestamp() - time.time())
