"""A short cut for the line that most logs are full of: a native event that needs no tidying.

It gives exactly what `native.entry` would, or else None. A test holds it to that.
"""

from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Any

import msgspec
from msgspec import UNSET

from gatekeeper.monitor.event import RANKS, Entry, Event
from gatekeeper.readers import decode, native, times
from gatekeeper.rules import exact, limits
from gatekeeper.rules.errors import BadInput

_Label = Annotated[str, msgspec.Meta(min_length=1, max_length=limits.LABEL_CHARS)]
_Text = Annotated[str, msgspec.Meta(min_length=1)]
_Count = Annotated[int, msgspec.Meta(ge=0, lt=10**18)]

_OUTCOMES = dict.fromkeys(native.TYPES, ("",)) | {
    "reviewed": ("PASS", "FAIL", "TIMEOUT", "ERROR", ""),
    "executed": ("ok", "error", ""),
}


class _Fields(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """In alphabetical order, so that it is encoded canonically with no sorting."""

    action: _Label = ""
    agent: _Label = ""
    args: dict[str, Any] | msgspec.UnsetType = UNSET
    error: _Text = ""
    id: _Label
    key: _Label = ""
    note: _Text = ""
    outcome: _Label = ""
    parent: _Label = ""
    reason: _Text = ""
    result: _Text = ""
    run: _Label = ""
    scope: _Label = ""
    status: _Count = -1
    subject: _Label = ""
    text: _Text = ""
    time: str
    tokens: _Count = -1
    type: str
    version: _Label = ""


_NAMES = frozenset(_Fields.__struct_fields__)
_decode = msgspec.json.Decoder(_Fields, float_hook=Decimal).decode
_encode = msgspec.json.Encoder(decimal_format="number", order="deterministic").encode
_BACKSLASH, _SPACE = b"\\ "


def entry(raw: bytes, source: str, line: int) -> Entry | None:
    if _BACKSLASH in raw or not raw.isascii():
        return None
    try:
        given = _decode(raw)
        type_ = given.type
        if given.outcome not in _OUTCOMES.get(type_, ()):
            return None
        time_us, given.time, zoned = times.read(given.time)
        if (args := given.args) is not UNSET:
            given.args = args = exact.clean(args, 1)
        spelt = _encode(given)
        if _SPACE in spelt and (b'" ' in spelt or b' "' in spelt):
            return None
        # A key that is repeated or unknown is lost in decoding, and its quotes with it.
        if raw.count(b'"') == spelt.count(b'"'):
            given.args = UNSET  # or its decimals would become text
            fields = msgspec.to_builtins(given)
        elif fields := _with_others(raw):
            fields["time"] = given.time
            spelt = exact.canonical(fields if args is UNSET else fields | {"args": args})
        else:
            return None
    except (msgspec.MsgspecError, BadInput, ValueError, ArithmeticError, RecursionError):
        return None
    if not zoned or len(spelt) > limits.EVENT_BYTES:
        return None
    if not given.action and type_ in native.WITH_ACTION:
        return None
    if args is not UNSET:
        fields["args"] = args
    event = Event(
        time_us,
        RANKS.get(type_, 0),
        given.id,
        native.digest(spelt),
        type_,
        given.run or None,
        given.agent or None,
        given.action or None,
        given.subject or None,
        given.version or None,
        given.outcome or None,
        given.key or None,
        given.scope or None,
        (given.note or given.text or given.error)[: native.NOTE_CHARS] or None,
        True,
        source,
        line,
    )
    return Entry(event, fields)


def _with_others(raw: bytes) -> exact.Args | None:
    fields: exact.Args = decode.quickly(raw) or {}
    for name in fields.keys() - _NAMES:
        value = fields[name]
        if not _is_other(name) or value is None or (type(value) is str and not value.strip()):
            return None
        fields[name] = exact.clean(value, 1)
    return fields


@lru_cache(maxsize=256)
def _is_other(name: str) -> bool:
    special = name in native.FIELDS or name == "specversion" or name.startswith(native.ARGUMENT)
    return not special and name == native.name_of(name)
