"""A short cut for the line that most logs are full of: a native event that needs no tidying.

It gives exactly what `native.entry` would, or else None. A test holds it to that.
"""

import re
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Any

import msgspec

from gatekeeper.monitor.event import RANKS, Entry, Event
from gatekeeper.readers import decode, native, times
from gatekeeper.rules import exact, limits
from gatekeeper.rules.errors import BadInput

_Label = Annotated[str, msgspec.Meta(min_length=1, max_length=limits.LABEL_CHARS)]
_Text = Annotated[str, msgspec.Meta(min_length=1)]
_Count = Annotated[int, msgspec.Meta(ge=0, lt=10**18)]

_OUTCOMES = {"reviewed": ("PASS", "FAIL", "TIMEOUT", "ERROR"), "executed": ("ok", "error")}
# The rank of each type, with each outcome that it can have as it stands.
_RANKS = {
    type_: dict.fromkeys((None, *_OUTCOMES.get(type_, ())), RANKS.get(type_, 0))
    for type_ in native.TYPES
}


class _Fields(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """In alphabetical order, so that it is encoded canonically with no sorting."""

    action: _Label | None = None
    agent: _Label | None = None
    args: dict[str, Any] | None = None
    error: _Text | None = None
    id: _Label
    key: _Label | None = None
    note: _Text | None = None
    outcome: _Label | None = None
    parent: _Label | None = None
    reason: _Text | None = None
    result: _Text | None = None
    run: _Label | None = None
    scope: _Label | None = None
    status: _Count | None = None
    subject: _Label | None = None
    text: _Text | None = None
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    tokens: _Count | None = None
    type: str
    version: _Label | None = None


_NAMES = frozenset(_Fields.__struct_fields__)
_decode = msgspec.json.Decoder(_Fields, float_hook=Decimal).decode
_encode = msgspec.json.Encoder(decimal_format="number", order="deterministic").encode
_as_dict = msgspec.to_builtins
_padded = re.compile(rb' (?:"|(?<=" ))').search
_BACKSLASH, _SPACE, _QUOTE = b'\\ "'
_UNUSUAL = (msgspec.MsgspecError, BadInput, KeyError, ValueError, ArithmeticError, RecursionError)


def entry(raw: bytes, source: str, line: int) -> Entry | None:
    if _BACKSLASH in raw or not raw.isascii():
        return None
    try:
        given = _decode(raw)
        type_, time, args = given.type, given.time, given.args
        rank = _RANKS[type_][given.outcome]
        if time.tzinfo is not UTC:
            given.time = time.astimezone(UTC)
        time_us = (time - times.EPOCH) // times.MICROSECOND
        if args:
            for name, value in args.items():
                if type(value) is not str:
                    args[name] = exact.clean(value, 2)
        spelt = _encode(given)
        if _SPACE in spelt and _padded(spelt):
            return None
        # A key that is repeated, null or unknown is lost on the way, and its quotes with it.
        if raw.count(_QUOTE) == spelt.count(_QUOTE):
            given.args = None  # or its decimals would become text
            fields = _as_dict(given)
        elif fields := _with_others(raw):
            fields["time"] = times.spelt(time_us)
            spelt = exact.canonical(fields if args is None else fields | {"args": args})
        else:
            return None
    except _UNUSUAL:
        return None
    if len(spelt) > limits.EVENT_BYTES or (not given.action and type_ in native.WITH_ACTION):
        return None
    if not 0 <= time_us < times.LAST_US or (given.status and not given.outcome):
        return None
    if args is not None:
        fields["args"] = args
    note = given.note or given.text or given.error
    event = Event(
        time_us,
        rank,
        given.id,
        native.digest(spelt),
        type_,
        given.run,
        given.agent,
        given.action,
        given.subject,
        given.version,
        given.outcome,
        given.key,
        given.scope,
        note and note[: native.NOTE_CHARS],
        True,
        source,
        line,
    )
    return Entry(event, fields)


def _with_others(raw: bytes) -> exact.Args | None:
    fields: exact.Args = decode.quickly(raw) or {}
    if None in fields.values():
        return None
    for name in fields.keys() - _NAMES:
        value = fields[name]
        if not _is_other(name) or (type(value) is str and not value.strip()):
            return None
        fields[name] = exact.clean(value, 1)
    return fields


@lru_cache(maxsize=256)
def _is_other(name: str) -> bool:
    special = name in native.FIELDS or name == "specversion" or name.startswith(native.ARGUMENT)
    return not special and name == native.name_of(name)
