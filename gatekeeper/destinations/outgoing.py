"""How an HTTP call that the gate makes failed, and when to try again."""

import os
import ssl
import time
from email.utils import parsedate_to_datetime

import aiohttp

from gatekeeper.rules.times import DAY, SECOND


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
