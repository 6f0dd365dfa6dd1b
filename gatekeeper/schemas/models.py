"""A model's schema, for the YAML that people write and not the values that it is read into."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema, to_jsonable_python

from gatekeeper.config.destinations import KINDS
from gatekeeper.rules.cases import Expect
from gatekeeper.rules.exact import Args
from gatekeeper.rules.schema import Model, OrEmpty
from gatekeeper.rules.times import format_duration
from gatekeeper.schemas.meanings import described

# To the gate `007` is text. To an editor it is a number.
TEXT = {"type": ["string", "number"]}
_NEEDS_A_UNIT = "Write a duration with its unit, such as 30s, 5m, 1h30m or 90d."
DURATION = {
    "title": "duration",
    "type": "string",
    "pattern": r"^([0-9]+(\.[0-9]+)? *[A-Za-z]+ *)+$",
    "errorMessage": _NEEDS_A_UNIT,
    "patternErrorMessage": _NEEDS_A_UNIT,
}
VARIABLE = {"type": "string", "pattern": r"\$\{[A-Za-z_][A-Za-z0-9_]*\}"}

_WITH_COMMAS = {"type": "string", "pattern": ","}
# Pydantic's own words, and bounds that it puts in milliseconds or on the wrong type.
_LEFT_OUT = {"$ref", "gt", "ge", "le", "format", "writeOnly", "minLength"}
_TYPES = {kind: name for name, kind in KINDS.items()}


def schema_of(model: type[Model], *, variables: bool = False) -> Args:
    """Whole, with no reference. With `variables`, any single value may be a `${NAME}`."""
    generated = model.model_json_schema(schema_generator=_AsWritten)
    definitions = generated.pop("$defs", {})

    def whole(given: Args) -> Args:
        named = definitions[given["$ref"].rpartition("/")[2]] if "$ref" in given else {}
        schema = {word: value for word, value in (named | given).items() if word not in _LEFT_OUT}
        if given.get("format") == "password":
            schema |= TEXT
        if "minLength" in given and "anyOf" in given:
            schema["minItems"] = given["minLength"]
        for word, value in schema.items():
            if word == "properties":
                schema[word] = {key: whole(each) for key, each in value.items()}
            elif word == "anyOf":
                schema[word] = list(map(whole, value))
            elif word in ("items", "additionalProperties", "propertyNames") and isinstance(
                value, dict
            ):
                schema[word] = whole(value)
        return _or_variable(schema) if variables else schema

    return whole(generated)


def _or_variable(schema: Args) -> Args:
    if not (schema.get("type") in ("integer", "boolean") or schema.keys() & {"enum", "title"}):
        return schema
    notes: Args = {key: schema.pop(key) for key in ("description", "default") if key in schema}
    return {"anyOf": [schema, VARIABLE], **notes}


def _key(model: type[Model], key: str, generated: Args) -> Args:
    schema = {word: value for word, value in generated.items() if word != "default"}
    if key == "type" and model in _TYPES:
        schema = {"const": _TYPES[model]}
    schema |= described((each.__name__ for each in model.__mro__), key)
    field = model.model_fields[key]
    default = field.get_default(call_default_factory=True)
    # What a case does not expect is not compared, so it has no default.
    if field.is_required() or model is Expect or isinstance(default, Model):
        return schema
    if default not in (None, (), {}, ""):
        is_duration = schema.get("title") == DURATION["title"]
        schema["default"] = format_duration(default) if is_duration else to_jsonable_python(default)
    return schema


class _AsWritten(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> Args:
        model, found = schema["cls"], super().model_schema(schema)
        keys = {key: _key(model, key, field) for key, field in found["properties"].items()}
        required = {"required": found["required"]} if "required" in found else {}
        return {"type": "object", "properties": keys, **required, "additionalProperties": False}

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> Args:
        """What a validator lets one write in place of the value, which its type tells."""
        inner = super().function_before_schema(schema)
        if schema["function"]["function"] is OrEmpty.func:
            return {"anyOf": [inner, {"type": "null"}]}
        if inner.get("type") == "integer":
            return dict(DURATION)
        if inner.get("type") == "array":
            with_commas = [_WITH_COMMAS] if "enum" in inner["items"] else []
            return {"anyOf": [inner, inner["items"], *with_commas]}
        return inner

    def nullable_schema(self, schema: core_schema.NullableSchema) -> Args:
        """A key with no value is better left out."""
        return self.generate_inner(schema["schema"])

    def dict_schema(self, schema: core_schema.DictSchema) -> Args:
        found = super().dict_schema(schema)
        if found.get("additionalProperties") == TEXT:  # such as `found_if: {paid: true}`
            found["additionalProperties"] = {"type": [*TEXT["type"], "boolean"]}
        return found

    def str_schema(self, schema: core_schema.StringSchema) -> Args:
        return dict(TEXT)

    def enum_schema(self, schema: core_schema.EnumSchema) -> Args:
        return {"enum": [member.value for member in schema["members"]]}

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> Args:
        return {"title": "time", "type": "string"}

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> Args:
        return {"type": "number", "minimum": 0}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: Args, parent_key: str | None = None) -> Args:
        return value
