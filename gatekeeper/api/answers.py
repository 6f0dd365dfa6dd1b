"""What the API says back: JSON, a table, or a problem document for whatever went wrong."""

import logging
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from gatekeeper.api.metrics import Metrics
from gatekeeper.rules import exact
from gatekeeper.rules.errors import GatekeeperError, Unavailable
from gatekeeper.rules.exact import Args
from gatekeeper.rules.questions import RECORD_COLUMNS, as_csv

logger = logging.getLogger("gatekeeper")

HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_HEADERS_BY_STATUS = {
    401: {"WWW-Authenticate": "Bearer"},
    503: {"Retry-After": "1", "Connection": "close"},
}
_OUTAGE = "The gate cannot use its database. Ask again in a moment."

Endpoint = Callable[[Request], Awaitable[Response]]


class Answering:
    """An endpoint as an ASGI application, which answers whatever happens and counts the answer."""

    def __init__(self, name: str, endpoint: Endpoint, metrics: Metrics) -> None:
        self._name, self._endpoint, self._metrics = name, endpoint, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._endpoint(Request(scope, receive))
        except GatekeeperError as error:
            # The database's own complaint names its host and user, so it stays in the gate's log.
            outage = isinstance(error, Unavailable) and error.__cause__ is not None
            message = _OUTAGE if outage else error.message
            response = problem(error.status, error.code, message, error.details)
        except ClientDisconnect:
            response = problem(400, "bad_input", "The body ended early.")
        except Exception:
            logger.exception("The operation %s failed.", self._name)
            response = problem(500, "internal_error", "The gate failed. Its own log says why.")
        self._metrics.answered(self._name, response.status_code)
        await response(scope, receive, send)


def document(value: object, status: int = 200) -> Response:
    return Response(exact.dumps(value), status, HEADERS, "application/json")


def table(page: Any) -> Response:
    text = as_csv(page.items, getattr(page, "columns", RECORD_COLUMNS))
    more = {"Gatekeeper-Next": page.next} if page.next else {}
    return Response(text, 200, HEADERS | more, "text/csv")


def problem(status: int, code: str, message: str, details: Args | None = None) -> Response:
    said = {
        "type": f"urn:gatekeeper:problem:{code}",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": message,
        "code": code,
        "message": message,
        **(details or {}),
    }
    headers = HEADERS | _HEADERS_BY_STATUS.get(status, {})
    if "retry_after" in said:
        headers["Retry-After"] = str(said["retry_after"])
    return Response(exact.dumps(said), status, headers, "application/problem+json")
