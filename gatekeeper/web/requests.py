"""Reading a stranger's request, and what they may be told when it fails."""

import asyncio
import logging
from collections.abc import Callable

from starlette.requests import ClientDisconnect, Request

from gatekeeper.rules import exact, limits
from gatekeeper.rules.errors import BadInput, GatekeeperError, Unavailable

logger = logging.getLogger("gatekeeper")


class _CutShort(BadInput):
    status = 400


async def raw_body(
    request: Request, most_bytes: int, grows: Callable[[int], None] = lambda _: None
) -> bytes:
    """`grows` is told each size before that much is kept, and may refuse it."""

    def allow(size_bytes: int) -> None:
        exact.refuse_past_limit(size_bytes, most_bytes)
        grows(size_bytes)

    allow(int(request.headers.get("content-length", 0)))
    raw = bytearray()
    try:
        async with asyncio.timeout(limits.BODY_SECONDS):  # or a dead peer would hold it for ever
            async for chunk in request.stream():
                allow(len(raw) + len(chunk))
                raw += chunk
    except TimeoutError:
        why = f"The body did not arrive within {limits.BODY_SECONDS} s. Send it again."
        raise Unavailable(why, code="too_slow") from None
    return bytes(raw)


def to_tell(error: Exception, doing: str) -> GatekeeperError:
    """Call it while handling `error`. A fault of the gate's own goes only to its log."""
    if isinstance(error, Unavailable) and error.__cause__ is not None:
        # The database's own complaint names its host and user.
        outage = "The gate cannot use its database. Ask again in a moment."
        return type(error)(outage, code=error.code, **error.details)
    if isinstance(error, GatekeeperError):
        return error
    if isinstance(error, ClientDisconnect):
        return _CutShort("The body ended early.")
    logger.exception("%s failed.", doing)
    return GatekeeperError("The gate failed. Its own log says why.")
