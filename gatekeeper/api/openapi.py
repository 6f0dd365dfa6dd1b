"""The OpenAPI document, from the routes and what each operation takes and gives."""

from functools import cache
from importlib.metadata import version

import msgspec

from gatekeeper.gate.gate import OPERATIONS, Operation
from gatekeeper.monitor.views import EventReceipt
from gatekeeper.routes import EVENTS, METRICS, ROUTES, TRACES, Route
from gatekeeper.rules import views
from gatekeeper.rules.exact import Args
from gatekeeper.rules.text import listed

_SCHEMAS = "#/components/schemas/"
_OTLP = ("application/json", "application/x-protobuf")
_EVENTS = (
    *("application/json", "application/x-ndjson", "text/csv"),
    *("application/cloudevents+json", "application/cloudevents-batch+json"),
)
_SECONDS = {"description": "Seconds.", "required": True, "schema": {"type": "integer"}}
_RETRY_AFTER = {"headers": {"Retry-After": _SECONDS}}


@cache
def document() -> Args:
    paths: Args = {}
    for name, route in ROUTES.items():
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(name, route)
    stored = {"description": "Committed.", "content": _content("application/json", EventReceipt)}
    paths[EVENTS.path] = {"post": _guarded("events", EVENTS, {"200": stored}) | _body(_EVENTS)}
    otlp = {"description": "An ExportTraceServiceResponse.", "content": _any_of(_OTLP)}
    paths[TRACES.path] = {"post": _guarded("traces", TRACES, {"200": otlp}) | _body(_OTLP)}
    text = {"description": "Prometheus's text format.", "content": {"text/plain": {}}}
    paths[METRICS.path] = {"get": _guarded("metrics", METRICS, {"200": text})}
    paths["/healthz"] = {"get": _probe("healthz", "Whether the process is alive")}
    paths["/readyz"] = {"get": _probe("readyz", "Whether the gate can take a stop")}
    paths["/readyz"]["get"]["responses"]["503"] = _problem("It cannot.")
    token = {"type": "http", "scheme": "bearer"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Gatekeeper", "version": version("rewind-gatekeeper")},
        "paths": paths,
        "components": {"schemas": _schemas(), "securitySchemes": {"token": token}},
    }


def _operation(name: str, route: Route) -> Args:
    described = _guarded(name, route, _successes(OPERATIONS[name]))
    schema = OPERATIONS[name].takes.model_json_schema(ref_template=_SCHEMAS + "{model}")
    schema.pop("$defs", None)
    fields, required = schema["properties"], schema.pop("required", [])
    parameters = described["parameters"] = []
    if "id" in fields:
        parameters.append(
            {"name": "id", "in": "path", "required": True, "schema": fields.pop("id")}
        )
        required.remove("id")
    if route.method == "GET":
        parameters += [{"name": key, "in": "query", "schema": of} for key, of in fields.items()]
    elif fields:
        body = {"application/json": {"schema": schema | {"required": required}}}
        described["requestBody"] = {"required": bool(required), "content": body}
    return described


def _successes(operation: Operation) -> Args:
    content = _content("application/json", operation.gives)
    if operation.tabular:
        content["text/csv"] = {}
    meanings = {"201": "Created."} if operation.creates else {"200": "Done."}
    if operation.creates and operation.gives is views.Effect:
        meanings = {"201": "A new effect. A denied one is `rejected`.", "200": "A duplicate."}
    return {status: {"description": said, "content": content} for status, said in meanings.items()}


def _guarded(name: str, route: Route, successes: Args) -> Args:
    return {
        "operationId": name,
        "summary": route.summary,
        "description": f"Needs the role {listed(sorted(route.roles), 'or')}.",
        "security": [{"token": []}],
        "responses": {
            **successes,
            "4XX": _problem("Refused. `code` says why."),
            "429": _problem("Past a limit on this token's name. Nothing was done.") | _RETRY_AFTER,
            "503": _problem("Unavailable. Asking again is safe."),
        },
    }


def _body(media_types: tuple[str, ...]) -> Args:
    return {"requestBody": {"required": True, "content": _any_of(media_types)}}


def _any_of(media_types: tuple[str, ...]) -> Args:
    return {media_type: {} for media_type in media_types}


def _probe(name: str, summary: str) -> Args:
    yes = {"description": "Yes.", "content": {"application/json": {"schema": {"type": "object"}}}}
    return {"operationId": name, "summary": summary, "responses": {"200": yes}}


def _schemas() -> Args:
    answers = [views.Problem, EventReceipt, *(operation.gives for operation in OPERATIONS.values())]
    _, schemas = msgspec.json.schema_components(answers, ref_template=_SCHEMAS + "{name}")
    for operation in OPERATIONS.values():
        schemas = operation.takes.model_json_schema().get("$defs", {}) | schemas
    return schemas


def _problem(description: str) -> Args:
    content = _content("application/problem+json", views.Problem)
    return {"description": description, "content": content}


def _content(media_type: str, view: type) -> Args:
    return {media_type: {"schema": {"$ref": _SCHEMAS + view.__name__}}}
