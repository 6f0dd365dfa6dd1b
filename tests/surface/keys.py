"""A JSON Schema, as a flat list of its keys."""

import json
from typing import NamedTuple

from gatekeeper.schemas.models import TEXT, VARIABLE

_WORDS = {"string": "text", "integer": "whole number", "boolean": "true or false"}


class Key(NamedTuple):
    path: str
    schema: dict
    required: bool

    @property
    def default(self):
        default = self.schema.get("default")
        if isinstance(default, list):
            return f"[{', '.join(default)}]"
        return default if isinstance(default, str | None) else json.dumps(default)


def forms(schema):
    """The ways to write a value, less those that are only other spellings of one of them."""
    if "anyOf" not in schema:
        spelling = schema == VARIABLE or schema.get("pattern") == "," or schema == {"type": "null"}
        return [] if spelling else [schema]
    found = [form for each in schema["anyOf"] for form in forms(each)]
    items = [item for form in found for item in forms(form.get("items", {"type": "null"}))]
    return [form for form in found if form not in items]


def objects(schema, path=""):
    """Each mapping with keys of its own that this value is or holds, by its path."""
    for form in forms(schema):
        if "properties" in form:
            kind = form["properties"].get("type", {}).get("const")
            yield f"{path}(type: {kind})" if kind else path, form
        elif isinstance(form.get("additionalProperties"), dict):
            yield from objects(form["additionalProperties"], f"{path}.NAME")
        elif "items" in form:
            yield from objects(form["items"], f"{path}[]")


def own_keys(mapping, path=""):
    for name, schema in mapping["properties"].items():
        yield Key(f"{path}.{name}".lstrip("."), schema, name in mapping.get("required", ()))


def all_keys(mapping, path=""):
    for key in own_keys(mapping, path):
        yield key
        for inner_path, inner in objects(key.schema, key.path):
            yield from all_keys(inner, inner_path)


def kinds(schema):
    """In words. Each value of a choice is one of them."""
    for form in forms(schema):
        if "$ref" in form:
            yield form["$ref"].rpartition("/")[2]
        elif "enum" in form or "const" in form:
            yield from (f"`{value}`" for value in form.get("enum") or [form["const"]])
        elif form.get("type") == "array":
            yield from (f"list of {kind}" for kind in kinds(form.get("items", {})))
        elif form.get("type") == "object":
            yield "mapping"
            yield from (f"mapping by `{n}`" for n in form.get("propertyNames", {}).get("enum", ()))
            values = form.get("additionalProperties")
            choices = kinds(values) if isinstance(values, dict) else ()
            yield from (f"mapping to {kind}" for kind in choices if not kind[0].islower())
        elif form.get("title") in ("duration", "time"):
            yield form["title"]
        else:
            types = form.get("type", "any")
            types = [types] if isinstance(types, str) else [t for t in types if t != "null"]
            yield from ["text"] if types[:2] == TEXT["type"] else (_WORDS.get(t, t) for t in types)


def taken(mapping, path):
    """The facts about input. A new required key takes one away, as it breaks what was written."""
    keys = list(all_keys(mapping, path))
    for at, each in [(path, mapping), *(o for key in keys for o in objects(key.schema, key.path))]:
        yield f"{at} requires {', '.join(sorted(each.get('required', ()))) or 'nothing'}"
    for key in keys:
        yield from (f"{key.path}: {kind}".replace("`", "'") for kind in kinds(key.schema))
        if key.default is not None:
            yield f"{key.path} defaults to {key.default}"
