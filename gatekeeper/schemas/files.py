"""The schema of each kind of file."""

from gatekeeper.config.settings import Settings
from gatekeeper.readers import native
from gatekeeper.rules.cases import Cases
from gatekeeper.rules.exact import Args
from gatekeeper.rules.policy import Policy
from gatekeeper.rules.reads import Read
from gatekeeper.schemas import Schema
from gatekeeper.schemas.meanings import described
from gatekeeper.schemas.models import TEXT, schema_of

_DRAFT = "http://json-schema.org/draft-07/schema#"  # the one that every editor reads
_EVENT_FIELDS: dict[str, Args] = {
    **dict.fromkeys(native.LABELS | {"time"}, TEXT),
    "type": {"type": "string", "examples": sorted(native.TYPES)},
    "args": {"type": ["object", "string"]},
    "tokens": {"type": "integer", "minimum": 0},
    "retryable": {"type": "boolean"},
}


def document(name: Schema) -> Args:
    match name:
        case Schema.CONFIGURATION:
            body = schema_of(Settings, variables=True)
        case Schema.POLICY:
            body = _one_or_a_list(policy=schema_of(Policy), read=schema_of(Read))
        case Schema.CASES:
            body = _one_or_a_list(cases=schema_of(Cases))
        case Schema.EVENT:
            body = _event()
    return {"$schema": _DRAFT, **body, "title": f"Gatekeeper {name}"}


def _one_or_a_list(**kinds: Args) -> Args:
    each = [{"$ref": f"#/definitions/{kind}"} for kind in kinds]
    return {"anyOf": [*each, {"type": "array", "items": {"anyOf": each}}], "definitions": kinds}


def _event() -> Args:
    """The native format. Its reader is written for speed, and has no model."""
    fields = [*native.REQUIRED, *sorted(native.FIELDS - set(native.REQUIRED))]
    properties = {name: dict(_EVENT_FIELDS.get(name, {})) for name in fields}
    for name, field in properties.items():
        field |= described(["Event"], name)
        if name not in native.REQUIRED and "type" in field:  # a null field is dropped
            kinds = field["type"]
            field["type"] = [*([kinds] if isinstance(kinds, str) else kinds), "null"]
    return {
        "type": "object",
        "properties": properties,
        "required": list(native.REQUIRED),
        "if": {"properties": {"type": {"enum": list(native.WITH_ACTION)}}},
        "then": {"required": ["action"]},
    }
