"""The routes: who may call each, what it takes, and what it answers."""

import re
from pathlib import Path

from gatekeeper.api import openapi
from gatekeeper.routes import EVENTS, METRICS, ROUTES, TRACES
from gatekeeper.rules.access import Role
from tests.surface import keys
from tests.surface.markdown import code, table

_ROOT = Path(__file__).parents[2]
_ROLES = {(r.method, r.path): r.roles for r in (*ROUTES.values(), EVENTS, TRACES, METRICS)}


def _operations():
    for path, methods in openapi.document()["paths"].items():
        for method, operation in methods.items():
            yield f"{method.upper()} {path}", _ROLES.get((method.upper(), path), ()), operation


def _input(operation):
    """Its query and its JSON body, as one mapping."""
    query = {p["name"]: p["schema"] for p in operation.get("parameters", ()) if p["in"] == "query"}
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
    return body.get("schema") or {"properties": query}


def facts():
    for route, roles, operation in _operations():
        yield f"{route} is {operation['operationId']}"
        yield from (f"{route} is for {role}" for role in roles)
        yield from (
            fact.replace(" .", " takes ").replace("  ", " ")
            for fact in keys.taken(_input(operation), f"{route} ")
        )
        for media_type in operation.get("requestBody", {}).get("content", ()):
            yield f"{route} reads {media_type}"
        for status, answer in operation["responses"].items():
            for media_type, content in answer["content"].items() if status < "300" else ():
                kind = next(keys.kinds(content.get("schema", {})))
                yield f"{route} answers {status}, {media_type}: {kind}"
    for name, schema in openapi.document()["components"]["schemas"].items():
        given = (
            keys.own_keys(schema, name)
            if "properties" in schema
            else [keys.Key(name, schema, True)]
        )
        for key in given:
            yield from (f"{key.path}: {kind}".replace("`", "'") for kind in keys.kinds(key.schema))
    yield from (f"error {code}" for code in _error_codes())


def _error_codes():
    """Those in the manual's table that the code still spells."""
    rows = (_ROOT / "docs/reference/api.md").read_text().partition("\n## Errors")[2]
    cells = "".join(re.findall(r"^\| [\d, ]+ \|([^|]+)", rows, re.MULTILINE))
    source = "".join(path.read_text() for path in (_ROOT / "gatekeeper").rglob("*.py"))
    return [name for name in re.findall(r"`(\w+)`", cells) if f'"{name}"' in source]


def reference():
    rows = [
        (f"`{route}`", operation["summary"], _who(roles), _takes(operation), _gives(operation))
        for route, roles, operation in _operations()
    ]
    return {"routes": table(("Route", "To", "Role", "Takes", "Gives"), rows)}


def _who(roles):
    if set(Role) - set(roles) == {Role.METRICS}:
        return "any but metrics"
    return ", ".join(sorted(roles)) or "none"


def _takes(operation):
    return code(key.path + "?" * (not key.required) for key in keys.own_keys(_input(operation)))


def _gives(operation):
    answers = [a["content"] for status, a in operation["responses"].items() if status < "300"]
    schema = answers[0].get("application/json", {}).get("schema", {})
    return code(keys.kinds(schema)) if "$ref" in schema else ""
