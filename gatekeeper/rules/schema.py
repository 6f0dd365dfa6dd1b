"""The shared parts of every model of outside input, and their errors in plain words."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    ValidationError,
    model_validator,
)
from pydantic_core import PydanticCustomError

from gatekeeper.rules import limits
from gatekeeper.rules.errors import did_you_mean
from gatekeeper.rules.text import listed, quoted
from gatekeeper.rules.times import format_duration, parse_duration

Place = tuple[str | int, ...]

_NAME = re.compile(rf"\w[\w.@+/-]{{0,{limits.NAME_CHARS - 1}}}")
_EXPECTED = {
    "dict_type": "must be a mapping of keys to values",
    "model_type": "must be a mapping of keys to values",
    "tuple_type": "must be a list, such as [a, b]",
    "string_type": "must be text",
    "int_parsing": "must be a whole number",
    "int_type": "must be a whole number",
    "bool_parsing": "must be true or false",
    "too_short": "must not be empty",
    "string_too_short": "must not be empty",
}


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(
            f"{quoted(name)} is not a name: use up to {limits.NAME_CHARS} letters, digits "
            "and . _ - @ + /"
        )
    return name


def _as_list(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


Name = Annotated[str, AfterValidator(check_name)]
Duration = Annotated[
    int,
    BeforeValidator(lambda value: parse_duration(str(value))),
    PlainSerializer(format_duration),
]
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
OneOrMany = BeforeValidator(_as_list)
Distinct = AfterValidator(lambda values: tuple(dict.fromkeys(values)))
Names = Annotated[tuple[Name, ...], OneOrMany, Distinct]


def mistake_at(key: str, message: str) -> PydanticCustomError:
    """An error from a whole-model check that should point at one of its keys."""
    return PydanticCustomError("at_key", "{message}", {"key": key, "message": message})


class Model(BaseModel):
    """Immutable, and strict about keys: a misspelt safeguard must not be ignored."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields = cls.model_fields
        if given.keys() <= fields.keys():
            return given
        found: dict[str, Any] = {}
        for key, value in given.items():
            if (name := key.lower()) not in fields:
                hint = did_you_mean(key, fields) or f" The keys are {listed(list(fields))}."
                raise mistake_at(key, f"unknown key {quoted(key)}.{hint}")
            if name in found:
                raise mistake_at(key, f"the key {quoted(name)} is given twice.")
            found[name] = value
        return found


def explain(error: ValidationError) -> Iterator[tuple[Place, str]]:
    """Each mistake's place and a sentence about it. Values are not echoed: they may be secret."""
    mistakes = error.errors(include_input=False)
    for mistake in mistakes:
        place, kind = mistake["loc"], mistake["type"]
        keys = [step for step in place if isinstance(step, str) and step != "[key]"]
        name = quoted(keys[-1]) if keys else "it"
        if kind == "at_key":
            yield (*place, mistake["ctx"]["key"]), mistake["msg"]
        elif kind == "missing":
            yield place, f"{name} is required."
        elif kind == "value_error":
            yield place, f"{name}: {mistake['ctx']['error']}."
        elif kind != "too_short" or not any(m["loc"][:-1] == place for m in mistakes):
            expected = re.sub(r"^\w+ should", "must", mistake["msg"])
            yield place, f"{name} {_EXPECTED.get(kind, expected)}."
