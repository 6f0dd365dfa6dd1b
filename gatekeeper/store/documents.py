"""Stored JSON, in and out, with numbers exact."""

import contextlib
from decimal import Decimal
from functools import cache
from typing import Any, TypeVar

import msgspec

from gatekeeper.rules import exact

T = TypeVar("T")


def write(value: object) -> str:
    return exact.dumps(value).decode()


def read(document: str, type_: type[T]) -> T:
    value: T = _decoder(type_).decode(document)  # type: ignore[arg-type]
    return value


def readable(document: str, type_: type[T]) -> T | None:
    """None if it is damaged, for where one such row must not hold up the rest."""
    try:
        return read(document, type_)
    except msgspec.DecodeError:
        return None


def as_object(document: str | None) -> exact.Args | None:
    """With no type, so that it can be edited and written back whole. None if it is damaged."""
    with contextlib.suppress(msgspec.DecodeError, ArithmeticError, RecursionError):
        if document and isinstance(value := exact.loads_trusted(document), dict):
            return value
    return None


@cache
def _decoder(type_: type[Any]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(type_, float_hook=Decimal)
