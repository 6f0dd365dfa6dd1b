"""Between Python's values and the exact JSON that the gate holds."""

import functools
from decimal import Decimal
from typing import Any

import msgspec

from gatekeeper.rules import exact, limits
from gatekeeper.rules.errors import BadInput


def to_json(value: Any, *, whole: bool = False) -> Any:
    """Takes dates, UUIDs, enums, dataclasses and pydantic models, as well as JSON's own types.

    `whole` refuses a model whose JSON hides some of it, since that part would run unseen.
    """
    other = functools.partial(_other, whole=whole)
    try:
        plain = msgspec.to_builtins(
            value, builtin_types=(Decimal,), str_keys=True, order="deterministic", enc_hook=other
        )
    except (TypeError, RecursionError, UnicodeError) as error:
        raise BadInput(f"The arguments cannot be written as JSON: {error}.") from None
    return exact.clean(plain)


def as_result(value: Any) -> Any:
    """As the gate would keep it for a retry. Raises `BadInput` if it cannot."""
    kept = to_json({"result": value})["result"]  # as deep as it is in a receipt
    if len(exact.dumps(kept)) > limits.RESULT_BYTES:
        raise BadInput(f"It is past the limit of {limits.RESULT_BYTES:,} bytes.")
    return kept


def from_json(value: Any, type_: Any) -> Any:
    """`value` as a `type_`. Raises ValueError if it is not one."""
    from pydantic import PydanticUserError, TypeAdapter

    try:
        return TypeAdapter(type_).validate_python(value)
    except PydanticUserError:
        raise ValueError(f"a {type_} cannot be made from JSON") from None


def _other(value: Any, *, whole: bool) -> Any:
    if hasattr(value, "model_dump"):
        if whole and not _survives_its_dump(value):
            raise TypeError(f"{type(value).__name__} hides or alters a field when it is dumped")
        return value.model_dump(by_alias=True)
    for base in (str, int, float):
        if isinstance(value, base):
            return base(value)
    raise TypeError(f"one is of the type {type(value).__name__}")


def _survives_its_dump(model: Any) -> bool:
    try:
        again = type(model).model_validate(model.model_dump(round_trip=True), by_name=True)
    except ValueError:
        return False
    return all(getattr(again, name) == getattr(model, name) for name in type(model).model_fields)
