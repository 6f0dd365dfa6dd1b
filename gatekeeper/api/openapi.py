"""Describes the routes for OpenAPI.

FastAPI cannot infer this: bodies bypass its JSON parser, which would round their numbers.
"""

import msgspec
from fastapi import FastAPI

from gatekeeper.gate.gate import OPERATIONS
from gatekeeper.routes import ROUTES, Route
from gatekeeper.rules import views
from gatekeeper.rules.exact import Args
from gatekeeper.rules.text import listed

_REF = "#/components/schemas/{name}"
_SUCCESSES = {
    "request": {"201": "A new effect. A denied one is `rejected`.", "200": "A duplicate."},
    "freeze": {"201": "The freeze is in force."},
}


def guarded(route: Route) -> Args:
    problem = _content("application/problem+json", views.Problem)
    return {
        "summary": route.summary,
        "description": f"Needs the role {listed(sorted(route.roles), 'or')}.",
        "security": [{"token": []}],
        "responses": {
            "4XX": {"description": "Refused. `code` says why.", "content": problem},
            "503": {"description": "Unavailable. Asking again is safe.", "content": problem},
        },
    }


def operation(name: str) -> Args:
    route, described = ROUTES[name], guarded(ROUTES[name])
    schema = OPERATIONS[name].takes.model_json_schema(ref_template=_REF.replace("name", "model"))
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
    content = _content("application/json", OPERATIONS[name].gives)
    for status, meaning in _SUCCESSES.get(name, {"200": "Done."}).items():
        described["responses"][status] = {"description": meaning, "content": content}
    return described


def add_components(app: FastAPI) -> None:
    """Complete the document with what the routes refer to."""
    answers = [views.Problem, *(operation.gives for operation in OPERATIONS.values())]
    _, schemas = msgspec.json.schema_components(answers, ref_template=_REF)
    for operation in OPERATIONS.values():
        schemas = operation.takes.model_json_schema().get("$defs", {}) | schemas
    token = {"type": "http", "scheme": "bearer"}
    document = app.openapi() | {
        "components": {"schemas": schemas, "securitySchemes": {"token": token}}
    }
    app.openapi = lambda: document  # type: ignore[method-assign]


def _content(media_type: str, view: type) -> Args:
    return {media_type: {"schema": {"$ref": _REF.format(name=view.__name__)}}}
