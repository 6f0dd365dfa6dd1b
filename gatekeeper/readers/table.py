"""CSV, as programs and spreadsheets save it."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from gatekeeper.readers import calls, lines, native
from gatekeeper.readers.lines import Damaged, Line
from gatekeeper.readers.mapping import FieldMapping
from gatekeeper.rules import limits
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args
from gatekeeper.rules.text import listed, quoted

ROW_LINES = 10_000

_SEPARATORS = ",;\t|"
_HEADER_BYTES = 64 * 1024
# A quote that never closes costs a look at the lines after it, so there is a limit to them.
_OPEN_QUOTES = 100
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]{1,100})?(?:[eE][+-][0-9]{1,3})?")
_FLAGS = {"true": True, "false": False}

# A row's first line, and its cells by column, what is wrong with it, or a remark.
Row = tuple[int, Args | BadInput | str]


@dataclass
class Header:
    separator: str
    names: list[str]

    def fault(self, mappings: Sequence[FieldMapping]) -> str | None:
        named = [name for name in self.names if name]
        if len(set(named)) < len(named):
            twice = Counter(named).most_common(1)[0][0]
            return f"The column {quoted(twice)} appears twice, so no row was read. Remove one."
        missing = [quoted(name) for name in native.REQUIRED if name not in named]
        if missing and not _is_mapped(named, mappings):
            return (
                f"There is no column {listed(missing, 'or')}, so no row was read. "
                "Add it, or say under `formats:` which column holds it."
            )
        return None

    def could_be_a_row(self, raw: bytes) -> bool:
        return sum(map(bool, _cells(_text(raw), self.separator))) >= len(native.REQUIRED)


def header(raw: bytes, mappings: Sequence[FieldMapping], least: int = 2) -> Header | None:
    """The line as a header, if it names `least` of the required columns, or a mapping's."""
    text = _text(raw) if len(raw) < _HEADER_BYTES else ""
    for separator in filter(text.__contains__, _SEPARATORS):
        names = [native.name_of(cell[: limits.LABEL_CHARS]) for cell in _cells(text, separator)]
        if len(set(names) & set(native.REQUIRED)) >= least or _is_mapped(names, mappings):
            return Header(separator, names)
    return None


def typed(fields: Args) -> Args:
    """A cell is text. An argument or extra field that is spelt as JSON is taken as that."""
    return {k: v if k in native.FIELDS else _value(v) for k, v in fields.items()}


class Table:
    """Gives each row as soon as its last line is there."""

    def __init__(self, head: Header, given: Iterator[Line], mappings: Sequence[FieldMapping]):
        self._head, self._given, self._mappings = head, given, mappings
        self._again: deque[Line] = deque()
        self._damage: Damaged | None = None
        self._open_quotes = 0
        # The module's limit is lower than ours, and there is only the one setting.
        csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.EVENT_BYTES))

    def rows(self) -> Iterator[Row]:
        while line := self._next():
            number, raw = line
            try:
                if raw is None:
                    raise BadInput(lines.too_long("line"))
                yield from self._row(number, raw)
            except BadInput as error:
                yield number, error
        if self._damage:
            raise self._damage

    def _row(self, number: int, raw: bytes) -> Iterator[Row]:
        text, names = _text(raw), self._head.names
        if not raw.isascii() and text.encode() != raw:
            yield number, "Text that is not UTF-8 was taken as Windows-1252."
        cells = self._quoted(text) if '"' in text else text.split(self._head.separator)
        cells = [cell.strip() for cell in cells]
        if not any(cells) or text == "\x1a":  # how DOS ends a file
            return
        # Files that were joined together each bring a header, perhaps in another order.
        folded = list(map(str.lower, cells))
        again = all(name in folded for name in native.REQUIRED) or folded == names
        if again and (head := header(raw, self._mappings)) and not head.fault(self._mappings):
            self._head = head
            return
        if any(cells[len(names) :]):
            raise BadInput(
                f"The row has {len(cells)} cells, but the header has {len(names)}. "
                f"Put quotes round a cell that holds {quoted(self._head.separator)}."
            )
        if any(names[len(cells) :]):
            yield (
                number,
                BadInput(
                    f"The row has only {len(cells)} of {len(names)} cells, so it may be cut off. "
                    "Give every cell, even if it is empty."
                ),
            )
        row = {name: cell for name, cell in zip(names, cells, strict=False) if cell}
        if row.pop("", None):
            yield number, "A column with no name was left out."
        yield number, row

    def _quoted(self, text: str) -> list[str]:
        taken: list[Line] = []

        def texts() -> Iterator[str]:
            yield text + "\n"
            size, most = 0, ROW_LINES if self._open_quotes < _OPEN_QUOTES else 0
            while len(taken) < most and size < limits.EVENT_BYTES and (line := self._next()):
                taken.append(line)
                if line[1] is None:
                    return
                size += len(line[1])
                yield _text(line[1]) + "\n"

        separator = self._head.separator
        try:
            return next(
                csv.reader(texts(), delimiter=separator, skipinitialspace=True, strict=True)
            )
        except csv.Error:
            self._again.extendleft(reversed(taken))
            self._open_quotes += bool(taken)
        # Cells that were padded to line up have spaces after their closing quotes.
        padded = re.sub(rf'" +(?=[{re.escape(separator)}]|$)', '"', text)
        if not taken and padded != text and (cells := _cells(text, separator)):
            return cells
        raise BadInput('A quote in this row is not closed. Write a quote inside a cell as "".')

    def _next(self) -> Line | None:
        try:
            return self._again.popleft() if self._again else next(self._given, None)
        except Damaged as error:
            self._damage = error
            return None


def _is_mapped(names: list[str], mappings: Sequence[FieldMapping]) -> bool:
    columns = {name.lower() for name in names}
    return any(
        all({path.lower(), path.lower().partition(".")[0]} & columns for path in mapping.needs())
        for mapping in mappings
    )


def _text(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")


def _cells(text: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def _value(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    if _NUMBER.fullmatch(cell):
        return Decimal(cell)
    return calls.held(cell) if cell.startswith(("{", "[")) else _FLAGS.get(cell.lower(), cell)
