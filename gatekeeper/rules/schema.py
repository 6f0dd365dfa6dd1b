"""The shared parts of every model of outside input, and their errors in plain words."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ModelWrapValidatorHandler,
    PlainSerializer,
    ValidationError,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from gatekeeper.rules import limits
from gatekeeper.rules.errors import did_you_mean
from gatekeeper.rules.text import listed, quoted
from gatekeeper.rules.times import format_duration, parse_duration

Place = tuple[str | int, ...]
Mistake = tuple[Place, str]

_MOST_UNKNOWN_KEYS = 20
_NAME = re.compile(rf"\w[\w.@+/-]{{0,{limits.NAME_CHARS - 1}}}")
_EXPECTED = {
    "dict_type": "must be a mapping of keys to values",
    "model_type": "must be a mapping of keys to values",
    "tuple_type": "must be a list, such as [a, b]",
    "string_type": "must be text",
    "int_parsing": "must be a whole number",
    "int_type": "must be a whole number",
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "path_type": "must be a path",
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
# `lee:` with nothing after it is a mapping with no keys.
OrEmpty = BeforeValidator(lambda value: {} if value is None else value)
Distinct = AfterValidator(lambda values: tuple(dict.fromkeys(values)))
Names = Annotated[tuple[Name, ...], OneOrMany, Distinct]


def refuse(mistakes: Iterable[Mistake]) -> None:
    """From a validator, raise all of `mistakes` at once, each at its own place in the model."""
    errors = [
        InitErrorDetails(
            type=PydanticCustomError("explained", "{sentence}", {"sentence": sentence}),
            loc=place,
            input=None,
        )
        for place, sentence in mistakes
    ]
    if errors:
        raise ValidationError.from_exception_data("mistakes", errors, hide_input=True)


class Model(BaseModel):
    """Immutable, and strict about keys: a misspelt safeguard must not be ignored."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    @model_validator(mode="wrap")
    @classmethod
    def _known_keys(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        fields = cls.model_fields
        if not isinstance(given, dict) or given.keys() <= fields.keys():
            return validate(given)
        known: dict[str, Any] = {}
        mistakes: list[Mistake] = []
        misspelt: set[Place] = set()
        for key, value in given.items():
            if (name := key.lower()) in fields and name not in known:
                known[name] = value
            elif name in known:
                mistakes.append(((key,), f"the key {quoted(name)} is given twice. Remove one."))
            elif len(mistakes) < _MOST_UNKNOWN_KEYS:
                hint = did_you_mean(key, fields)
                misspelt |= {(f,) for f in fields.keys() - given.keys() if f'"{f}"' in hint}
                if fields and not hint:
                    hint = f" The keys are {listed(list(fields))}."
                mistakes.append(((key,), f"unknown key {quoted(key)}.{hint}"))
        try:
            model = validate(known)
        except ValidationError as error:
            # A key that is misspelt is not missing as well.
            refuse([*mistakes, *(m for m in explain(error) if m[0] not in misspelt)])
            raise
        refuse(mistakes)
        return model


def explain(error: ValidationError) -> Iterator[Mistake]:
    """Each mistake's place and a sentence about it. Values are not echoed: they may be secret."""
    mistakes = error.errors(include_input=False)
    with_a_bad_item = {mistake["loc"][:-1] for mistake in mistakes}
    for mistake in mistakes:
        place, kind = mistake["loc"], mistake["type"]
        keys = [step for step in place if isinstance(step, str) and step != "[key]"]
        name = quoted(keys[-1]) if keys else "it"
        if kind == "explained":
            yield place, mistake["msg"]
        elif kind == "missing":
            yield place, f"{name} is required."
        elif kind == "value_error":
            yield place, f"{name}: {mistake['ctx']['error']}."
        elif kind != "too_short" or place not in with_a_bad_item:
            expected = re.sub(r"^\w+ should", "must", mistake["msg"])
            each = "each of " if place and isinstance(place[-1], int) else ""
            yield place, f"{each}{name} {_EXPECTED.get(kind, expected)}."
