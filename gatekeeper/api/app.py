"""The ASGI application: the API's addresses, and who gets through to them."""

from collections.abc import Sequence
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl

from starlette import routing
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from gatekeeper.api import events, openapi
from gatekeeper.api.answers import HEADERS, Answering, Endpoint, document, problem, table
from gatekeeper.api.bodies import Bodies, Body
from gatekeeper.api.metrics import CONTENT_TYPE, Metrics
from gatekeeper.gate import tokens
from gatekeeper.gate.gate import OPERATIONS, Gate, authorize
from gatekeeper.gate.senders import Sender
from gatekeeper.readers.mapping import FieldMapping
from gatekeeper.routes import EVENTS, METRICS, ROUTES, TRACES, Route
from gatekeeper.rules import exact
from gatekeeper.rules.access import Actor
from gatekeeper.rules.errors import BadInput, Unauthenticated, Unavailable
from gatekeeper.rules.exact import Args
from gatekeeper.rules.quotas import Rates
from gatekeeper.rules.text import quoted

_NOBODY = ""  # whose turn a caller with no token takes


def create_app(gate: Gate, formats: Sequence[FieldMapping] = ()) -> Starlette:
    app = Starlette(exception_handlers={HTTPException: _no_such_route})
    app.router.redirect_slashes = False
    app.state.metrics = metrics = Metrics(gate.store)
    bodies, admit = Bodies(), partial(_admit, gate, Rates())

    def endpoint_of(name: str) -> Endpoint:
        route, operation = ROUTES[name], OPERATIONS[name]
        urgent = operation.how == "urgent"

        async def endpoint(request: Request) -> Response:
            actor = await admit(request, route, urgent=urgent)
            with bodies.holding(request, actor.name, urgent=urgent) as body:
                fields = await _fields(request, route, body)
                answer = await gate.call(actor, name, fields, size_bytes=body.held_bytes)
            if operation.tabular and "text/csv" in request.headers.get("accept", ""):
                return table(answer)
            return document(answer, 201 if operation.created(answer) else 200)

        return endpoint

    async def take_events(request: Request) -> Response:
        actor = await admit(request, EVENTS)
        with bodies.holding(request, actor.name) as body:
            sender = Sender.of_token(actor)
            return document(await events.events(gate, sender, body, request.headers, formats))

    async def take_traces(request: Request) -> Response:
        actor = await admit(request, TRACES)
        protobuf = "protobuf" in request.headers.get("content-type", "").lower()
        with bodies.holding(request, actor.name) as body:
            answer = await events.traces(gate, Sender.of_token(actor), body, protobuf=protobuf)
        return Response(answer, 200, HEADERS, events.PROTOBUF if protobuf else "application/json")

    async def scrape(request: Request) -> Response:
        actor = await admit(request, METRICS)
        return Response(await metrics.render(actor), media_type=CONTENT_TYPE)

    async def healthz(_: Request) -> Response:
        return document({"status": "ok"})

    async def readyz(_: Request) -> Response:
        if gate.waiters.dismissed:
            raise Unavailable("The gate is shutting down.")
        await gate.store.write(lambda _: None, by=_NOBODY, urgent=True)
        return document({"status": "ready"})

    async def describe(_: Request) -> Response:
        return document(openapi.document())

    for name, route in ROUTES.items():
        add_route(app, name, route.method, route.path, endpoint_of(name))
    add_route(app, "events", EVENTS.method, EVENTS.path, take_events)
    add_route(app, "traces", TRACES.method, TRACES.path, take_traces)
    add_route(app, "metrics", METRICS.method, METRICS.path, scrape)
    add_route(app, "healthz", "GET", "/healthz", healthz)
    add_route(app, "readyz", "GET", "/readyz", readyz)
    add_route(app, "openapi", "GET", "/openapi.json", describe)
    return app


def add_route(app: Starlette, name: str, method: str, path: str, endpoint: Endpoint) -> None:
    answering = Answering(name, endpoint, app.state.metrics)
    app.router.routes.append(routing.Route(path, answering, methods=[method], name=name))


async def _admit(
    gate: Gate, rates: Rates, request: Request, route: Route, *, urgent: bool = False
) -> Actor:
    """Before any body is read. What is urgent is neither counted nor refused for its rate."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated("Send a token, as `Authorization: Bearer TOKEN`.")
    actor = await tokens.authenticate(gate.store, token.strip())
    authorize(actor, route)
    if not urgent and (force := gate.store.in_force):
        per_second = force.rulebook.limits.rate_of(actor.name)
        rates.admit(actor.name, per_second, gate.store.clock.monotonic_ms())
    return actor


async def _fields(request: Request, route: Route, body: Body) -> Args:
    """The body, query and path as one mapping. Nothing that was sent is silently dropped."""
    fields = await body.read(_object) if route.method == "POST" else {}
    query = request.scope["query_string"].decode("latin-1")
    pairs = parse_qsl(query, keep_blank_values=True) if query else ()
    for key, value in (*pairs, *request.path_params.items()):
        if not value and route.method == "GET":
            continue  # an empty filter is no filter, but an empty scope must not freeze everything
        if key == "state" and isinstance(fields.get(key), str):
            fields[key] += f",{value}"
        elif key in fields:
            raise BadInput(f"{quoted(key)} is given twice. Give it once.")
        else:
            fields[key] = value
    return fields


def _object(raw: bytes) -> Args:
    body = exact.loads(raw) if raw else {}
    if not isinstance(body, dict):
        raise BadInput("The body must be a JSON object.")
    return body


async def _no_such_route(request: Request, error: Any) -> Response:
    message = f"There is no {request.method} {quoted(request.url.path)}. See /openapi.json."
    response = problem(error.status_code, "no_such_route", message)
    if error.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
        # Starlette names only the methods of the first route that has this path.
        routes = [route for route in request.app.routes if route.path_regex.match(request.url.path)]
        response.headers["Allow"] = ", ".join(sorted({m for one in routes for m in one.methods}))
    return response
