"""Between Python's values and the exact JSON that the gate holds."""

from decimal import Decimal
from typing import Any

import msgspec

from gatekeeper.rules import exact
from gatekeeper.rules.errors import BadInput


def to_json(value: Any) -> Any:
    """Takes dates, UUIDs, enums, dataclasses and pydantic models, as well as JSON's own types."""
    try:
        plain = msgspec.to_builtins(
            value, builtin_types=(Decimal,), str_keys=True, order="deterministic", enc_hook=_other
        )
    except (TypeError, RecursionError, UnicodeError) as error:
        raise BadInput(f"The arguments cannot be written as JSON: {error}.") from None
    return exact.clean(plain)


def from_json(value: Any, type_: Any) -> Any:
    """`value` as a `type_`. Raises ValueError if it is not one."""
    from pydantic import PydanticUserError, TypeAdapter

    try:
        return TypeAdapter(type_).validate_python(value)
    except PydanticUserError:
        raise ValueError(f"a {type_} cannot be made from JSON") from None


def _other(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(by_alias=True)
    for base in (str, int, float):
        if isinstance(value, base):
            return base(value)
    raise TypeError(f"it holds a {type(value).__name__}")
