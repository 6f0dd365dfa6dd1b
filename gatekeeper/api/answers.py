"""What the API says back: JSON, a table, or a problem document for whatever went wrong."""

from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from gatekeeper.api.metrics import Metrics
from gatekeeper.rules import exact
from gatekeeper.rules.exact import Args
from gatekeeper.rules.questions import RECORD_COLUMNS, as_csv
from gatekeeper.web.requests import to_tell

HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_HEADERS_BY_STATUS = {
    401: {"WWW-Authenticate": "Bearer"},
    503: {"Retry-After": "1", "Connection": "close"},
}

Endpoint = Callable[[Request], Awaitable[Response]]


class Answering:
    """An endpoint as an ASGI application, which answers whatever happens and counts the answer."""

    def __init__(self, name: str, endpoint: Endpoint, metrics: Metrics) -> None:
        self._name, self._endpoint, self._metrics = name, endpoint, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._endpoint(Request(scope, receive))
        except Exception as error:
            told = to_tell(error, f"The operation {self._name}")
            response = problem(told.status, told.code, told.message, told.details)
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
