"""A short cut for the line that most logs are full of: a native event that needs no tidying.

It gives exactly what `native.entry` would, or else nothing. A test holds it to that.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Any

import msgspec

from gatekeeper.monitor.event import RANKS, Entry, Event
from gatekeeper.readers import decode, native, times
from gatekeeper.readers.lines import Line
from gatekeeper.rules import exact, limits
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.times import EPOCH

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
_padded = re.compile(rb' (?:"|(?<=" ))').search
_BACKSLASH, _BRACE, _QUOTE = b'\\}"'
_UNUSUAL = (msgspec.MsgspecError, BadInput, KeyError, ValueError, ArithmeticError, RecursionError)


def entries(block: list[Line], source: str) -> dict[int, Entry]:
    """The plain events among these lines, by line. Each step is quicker on many lines at once."""
    rows = list(_decoded(block))
    given = [row[2] for row in rows]
    spelt = list(map(_encode, given))
    together = b"".join(spelt)
    # A key that is repeated, null or unknown is lost on the way, and its quotes with it.
    usual = together.count(_QUOTE) == b"".join([row[1] for row in rows]).count(_QUOTE)
    usual = usual and len(together) <= limits.EVENT_BYTES and not _padded(together)
    arguments = [g.args for g in given]
    for g in given:
        g.args = None  # or its decimals would become text
    found = {}
    for (line, raw, g, rank, time_us), canonical, fields, args in zip(
        rows, spelt, msgspec.to_builtins(given), arguments, strict=True
    ):
        if args is not None:
            fields["args"] = args
        if not (usual or (canonical := _on_a_closer_look(raw, canonical, fields))):
            continue
        note = g.note or g.text or g.error
        event = Event(
            time_us,
            rank,
            g.id,
            native.digest(canonical),
            g.type,
            g.run,
            g.agent,
            g.action,
            g.subject,
            g.version,
            g.outcome,
            g.key,
            g.scope,
            note and note[: native.NOTE_CHARS],
            True,
            source,
            line,
        )
        found[line] = Entry(event, fields)
    return found


def _decoded(block: list[Line]) -> Iterator[tuple[int, bytes, _Fields, int, int]]:
    for line, raw in block:
        if not raw or raw[-1] != _BRACE or _BACKSLASH in raw or not raw.isascii():
            continue
        try:
            given = _decode(raw)
            rank = _RANKS[given.type][given.outcome]
            if given.time.tzinfo is not UTC:
                given.time = given.time.astimezone(UTC)
            if args := given.args:
                for name, value in args.items():
                    if type(value) is not str:
                        args[name] = exact.clean(value, 2)
        except _UNUSUAL:
            continue
        time_us = (given.time - EPOCH) // times.MICROSECOND
        complete = given.action or given.type not in native.WITH_ACTION
        if complete and (given.outcome or not given.status) and 0 <= time_us < times.LAST_US:
            yield line, raw, given, rank, time_us


def _on_a_closer_look(raw: bytes, canonical: bytes, fields: exact.Args) -> bytes:
    """Adds a team's own fields, and gives the new canonical form. Empty if it is not plain."""
    if _padded(canonical):
        return b""
    if raw.count(_QUOTE) != canonical.count(_QUOTE):
        whole = decode.quickly(raw)
        if whole is None or None in whole.values():
            return b""
        for name in whole.keys() - _NAMES:
            if not _is_other(name) or (type(value := whole[name]) is str and not value.strip()):
                return b""
            try:
                fields[name] = exact.clean(value, 1)
            except BadInput:
                return b""
        canonical = exact.canonical(fields)
    return canonical if len(canonical) <= limits.EVENT_BYTES else b""


@lru_cache(maxsize=256)
def _is_other(name: str) -> bool:
    special = name in native.FIELDS or name == "specversion" or name.startswith(native.ARGUMENT)
    return not special and name == native.name_of(name)
