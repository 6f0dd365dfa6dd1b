"""JSON from a log. One bad number is refused where it is used, so it hides nothing beside it."""

import json
from decimal import Decimal
from typing import Any

import msgspec

from gatekeeper.rules import exact, limits
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args
from gatekeeper.rules.text import quoted

TOO_DEEP = f"The JSON is nested deeper than the limit of {limits.NESTING} levels. Flatten it."


def quickly(raw: bytes) -> Any:
    """The value, or None if it takes a closer look: it may be broken, or repeat a key."""
    try:
        value = exact.loads_trusted(raw)
        # A repeated key is lost in decoding, and its quotes with it.
        if raw.count(b'"') == exact.dumps(value).count(b'"') and b"\\u0022" not in raw:
            return value
    except (msgspec.MsgspecError, ValueError, ArithmeticError, RecursionError):
        pass
    return None


def loads(text: str) -> Any:
    """The JSON inside a string, such as a call's arguments."""
    value = quickly(text.encode(errors="surrogatepass"))
    return exact.parse(text) if value is None else value


class Decoder:
    """Takes one value at a time from a longer text."""

    def __init__(self) -> None:
        self._repeated: str | None = None
        self._decode = json.JSONDecoder(
            object_pairs_hook=self._object,
            parse_float=_decimal,
            parse_int=_integer,
            parse_constant=Decimal,
        ).raw_decode

    def take(self, text: str, start: int) -> tuple[Any, int]:
        """The value, or the `BadInput` that spoils it, and its end. Raises if it has no end."""
        self._repeated = None
        value, end = self._decode(text, start)
        if self._repeated is not None:
            key = quoted(self._repeated)
            value = BadInput(f"The key {key} appears twice in one object. Send it once.")
        return value, end

    def _object(self, pairs: list[tuple[str, Any]]) -> Args:
        found = dict(pairs)
        if len(found) < len(pairs):
            seen = set()
            for key, _ in pairs:
                if key in seen:
                    self._repeated = key
                seen.add(key)
        return found


def _decimal(literal: str) -> Decimal:
    try:
        return Decimal(literal)
    except ArithmeticError:
        return Decimal("Infinity")


def _integer(literal: str) -> int | Decimal:
    return int(literal) if len(literal) <= limits.NUMBER_DIGITS else Decimal(literal)
