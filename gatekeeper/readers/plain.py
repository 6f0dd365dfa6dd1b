"""A short cut for the line that most logs are full of: a native event that needs no tidying.

It gives exactly what `native.entry` would, or else nothing. A test holds it to that.
"""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec

from gatekeeper.monitor.event import RANKS, Entry, Event, digest_of
from gatekeeper.readers import decode, native, times
from gatekeeper.readers.lines import Line
from gatekeeper.rules import exact, limits
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.notes import NOTE_CHARS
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
if TYPE_CHECKING:
    _Type = str
    _Outcome = str
else:  # a known word is not made anew for each event, which saves time and memory
    _Type = Literal[*native.TYPES]
    _Outcome = Literal[*_OUTCOMES["reviewed"], *_OUTCOMES["executed"]]


class _Fields(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """In alphabetical order, so that it is encoded canonically with no sorting."""

    action: _Label | None = None
    agent: _Label | None = None
    args: dict[str, Any] | None = None
    error: _Text | None = None
    id: _Label
    key: _Label | None = None
    note: _Text | None = None
    outcome: _Outcome | None = None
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
    type: _Type
    version: _Label | None = None


_NAMES = frozenset(_Fields.__struct_fields__)
_decode = msgspec.json.Decoder(_Fields, float_hook=Decimal).decode
_encode = msgspec.json.Encoder(decimal_format="number", order="deterministic").encode
_padded = re.compile(rb' (?:"|(?<=" ))').search
_BACKSLASH, _BRACE, _QUOTE = b'\\}"'
_UNUSUAL = (msgspec.MsgspecError, BadInput, KeyError, ValueError, ArithmeticError, RecursionError)


def entries(block: Iterable[Line], source: str) -> dict[int, Entry]:
    """The plain events among these lines, by line. Each step is quicker on many lines at once."""
    events, raws, given = _decoded(block, source)
    spelt = list(map(_encode, given))
    usual = _all_usual(b"".join(raws), b"".join(spelt))
    arguments = [g.args for g in given]
    for g in given:
        g.args = None  # or its decimals would become text
    found = {}
    for event, raw, canonical, fields, args in zip(
        events, raws, spelt, msgspec.to_builtins(given), arguments, strict=True
    ):
        if args is not None:
            fields["args"] = args
        if usual or (canonical := _on_a_closer_look(raw, canonical, fields)):
            event.digest = digest_of(canonical)
            found[event.line] = Entry(event, fields)
    return found


def _decoded(block: Iterable[Line], source: str) -> tuple[list[Event], list[bytes], list[_Fields]]:
    """Of each line that may be plain: its event, with no digest yet, its bytes and its fields."""
    events, raws, given = [], [], []
    for line, raw in block:
        if not raw or raw[-1] != _BRACE:
            continue
        try:
            g = _decode(raw)
            rank = _RANKS[g.type][g.outcome]
            if g.time.tzinfo is not UTC:
                g.time = g.time.astimezone(UTC)
            if args := g.args:
                for name, value in args.items():
                    if type(value) is not str:
                        args[name] = exact.clean(value, 2)
        except _UNUSUAL:
            continue
        since = g.time - EPOCH
        time_us = (since.days * 86_400 + since.seconds) * 1_000_000 + since.microseconds
        complete = g.action or g.type not in native.WITH_ACTION
        if complete and (g.outcome or not g.status) and 0 <= time_us < times.LAST_US:
            note = g.note or g.text or g.error
            # By position, which is much quicker.
            event = Event(
                time_us, rank, g.id, "", g.type, g.run, g.agent, g.action, g.subject, g.version,
                g.outcome, g.key, g.scope, note and note[:NOTE_CHARS], True, source, line,
            )  # fmt: skip
            events.append(event)
            raws.append(raw)
            given.append(g)
    return events, raws, given


def _all_usual(raw: bytes, canonical: bytes) -> bool:
    """Whether these lines, taken together, are sure to need no closer look."""
    return (
        len(canonical) <= limits.EVENT_BYTES
        and _only_ascii(raw)
        # A key that is repeated, null or unknown is lost on the way, and its quotes with it.
        and raw.count(_QUOTE) == canonical.count(_QUOTE)
        and not _padded(canonical)
    )


def _only_ascii(raw: bytes) -> bool:
    return raw.isascii() and _BACKSLASH not in raw


def _on_a_closer_look(raw: bytes, canonical: bytes, fields: exact.Args) -> bytes:
    """Adds a team's own fields, and gives the new canonical form. Empty if it is not plain."""
    if (not _only_ascii(raw) or _padded(canonical)) and not _is_tidy(fields):
        return b""
    if raw.count(_QUOTE) != canonical.count(_QUOTE) or b"\\u0022" in raw:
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


def _is_tidy(fields: exact.Args) -> bool:
    for name, value in fields.items():
        if type(value) is str and (
            "\0" in value or value != value.strip() or not (value.isascii() or name in native.TEXTS)
        ):
            return False
    return True


@lru_cache(maxsize=256)
def _is_other(name: str) -> bool:
    special = name in native.FIELDS or name in ("specversion", "events")
    if special or name.startswith(native.ARGUMENT) or len(name) > limits.LABEL_CHARS:
        return False
    return name == native.name_of(name)
