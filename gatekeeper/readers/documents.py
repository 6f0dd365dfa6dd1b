"""The records of a JSON file: one on each line, in arrays, or in documents of many lines."""

import codecs
import json
import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from gatekeeper.readers import decode, lines
from gatekeeper.readers.lines import Damaged, Line
from gatekeeper.rules.errors import BadInput

# Each break costs a pass over its document, so there is a limit to them.
BREAKS = 100
# Stands for a value at the end of an array, where a conversation ends too.
END = object()

# A line's number; the place in an array, from 1, or else 0; a value, `END` or a `BadInput`.
Record = tuple[int, int, Any]

starts_json = re.compile(rb'\s*(?:\{\s*(?:["}]|$)|\[\s*(?:[\[{\]]|$))').match
_SPACE = re.compile(r"[\s\ufeff,]*")
_WRAPPER = re.compile(r'\{\s*"events"\s*:\s*\[', re.IGNORECASE)
_MEMBER = re.compile(r'"(?!events")[^"\\]*"\s*:\s*', re.IGNORECASE)
_NOT_UTF8 = re.compile("[\udc80-\udcff]")


def records(given: Iterator[Line], known: Mapping[int, Any]) -> Iterator[Record]:
    """A record on a line of its own comes out before the next line is asked for.

    `known` has what some of the lines have been read as already.
    """
    quickly, by_line = decode.quickly, False
    opened: tuple[int, bytes] | None = None
    try:
        for number, raw in given:
            if number in known and not opened:
                by_line = True
                yield number, 0, known[number]
                continue
            value = quickly(raw) if raw else None
            if opened and (raw is None or raw.strip()):
                first, opened = opened, None
                if raw and _goes_on(first[1], raw, isinstance(value, dict), by_line):
                    blanks = [(0, b"")] * (number - first[0] - 1)
                    yield from _document(first[0], chain([first], blanks, [(number, raw)], given))
                    return
                yield from _Scan(*first).records()
            if type(value) is dict and "events" not in value:
                by_line = True
                yield number, 0, value
            elif raw is None:
                yield number, 0, BadInput(lines.too_long("line"))
            elif value is None and _is_open(raw := raw.removeprefix(codecs.BOM_UTF8)):
                opened = number, raw
            elif raw.strip():
                yield from _Scan(number, raw).records()
    except Damaged:
        if opened:
            yield from _Scan(*opened).records()
        raise
    if opened:
        yield from _Scan(*opened).records()


def _is_open(raw: bytes) -> bool:
    """Whether the line is good JSON as far as it goes, and has not ended."""
    text = raw.decode(errors="replace").strip()
    try:
        decode.Decoder().take(text, 0)
    except json.JSONDecodeError as error:
        return bool(text) and error.pos == len(text)
    except RecursionError:
        pass
    return False


def _goes_on(first: bytes, second: bytes, whole: bool, by_line: bool) -> bool:
    """Whether `first` opens a document, and is not just a line that was cut short."""
    first = first.strip()
    if by_line:
        return first == b"[" or (first == b"{" and second[:1].isspace())
    return not whole or first.startswith(b"[") or first.endswith(b"[")


def _document(number: int, given: Iterator[Line]) -> Iterator[Record]:
    held, damage = bytearray(), None
    try:
        for _, raw in given:
            if raw is None or len(held) + len(raw) > lines.DOCUMENT_BYTES:
                yield number, 0, BadInput(lines.too_long("document"))
                return
            held += raw
            held += b"\n"
    except Damaged as error:
        damage = error
    yield from _Scan(number, held).records()
    if damage:
        raise damage


class _Scan:
    """Walks arrays itself, so that each item has its line, and a broken one spoils no other."""

    def __init__(self, line: int, raw: bytes | bytearray) -> None:
        self.text = raw.decode(errors="surrogateescape").rstrip()
        self.suspect = not self.text.isascii() and bool(_NOT_UTF8.search(self.text))
        self.decoder = decode.Decoder()
        self.at = self.counted_to = self.breaks = 0
        self.line = line

    def records(self) -> Iterator[Record]:
        while char := self._next():
            if wrapper := _WRAPPER.match(self.text, self.at):
                self.at = wrapper.end()
                yield from self._items()
                yield from self._rest_of_wrapper()
            elif char == "[":
                self.at += 1
                yield from self._items()
            else:
                yield self._value(0)

    def _items(self) -> Iterator[Record]:
        place, breaks = 0, self.breaks
        while (char := self._next()) not in ("]", ""):
            place, breaks = place + 1, self.breaks
            yield self._value(place)
        if not char and breaks == self.breaks:
            self.breaks += 1
            yield self._line(), 0, BadInput('The JSON is cut off here: its array has no "]".')
        self.at += len(char)
        yield self.line, 0, END

    def _rest_of_wrapper(self) -> Iterator[Record]:
        while self._next() and (member := _MEMBER.match(self.text, self.at)):
            self.at = member.end()
            if isinstance((record := self._value(0))[2], BadInput):
                yield record
        if self._next() == "}":
            self.at += 1
        elif not self._next() and not self.breaks:
            yield self._line(), 0, BadInput('The JSON is cut off here: it has no last "}".')

    def _value(self, place: int) -> Record:
        line, start = self._line(), self.at
        try:
            value, self.at = self.decoder.take(self.text, start)
        except json.JSONDecodeError as error:
            line += self.text.count("\n", start, error.pos)
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            value = self._skip(f"This is not JSON, at column {error.colno}: {cause}.")
        except RecursionError:
            value = self._skip(decode.TOO_DEEP)
        else:
            if self.suspect and _NOT_UTF8.search(self.text, start, self.at):
                value = BadInput("The JSON is not UTF-8. Save it as UTF-8.")
        return line, place, value

    def _skip(self, message: str) -> BadInput:
        """Go on at the next object that starts a line and is indented no further."""
        first, self.breaks = self.line, self.breaks + 1
        before = self.text[self.text.rfind("\n", 0, self.at) + 1 : self.at]
        indent = len(before) - len(before.lstrip())
        found = re.compile(rf"\n[ \t]{{0,{indent}}}\{{").search(self.text, self.at)
        self.at = found.start() if found and self.breaks < BREAKS else len(self.text)
        if self._line() > first:
            message += f" Lines {first} to {self.line} were not read."
        elif before.strip():
            message += " The rest of the line was not read."
        return BadInput(message)

    def _next(self) -> str:
        space = _SPACE.match(self.text, self.at)
        self.at = space.end() if space else self.at
        return self.text[self.at : self.at + 1]

    def _line(self) -> int:
        self.line += self.text.count("\n", self.counted_to, self.at)
        self.counted_to = self.at
        return self.line
