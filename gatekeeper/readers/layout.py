"""How a log's records lie in its bytes: as protobuf, JSON or CSV."""

from collections.abc import Iterator
from itertools import chain

from gatekeeper.monitor.event import Entry, Problem
from gatekeeper.readers import documents, lines, otlp, plain, table
from gatekeeper.readers.lines import Damaged, Line
from gatekeeper.readers.log import KNOWN, NATIVE, Item, Log
from gatekeeper.rules.errors import BadInput

TITLE_LINES = 1_000

_LINES_AT_ONCE = 256
_TITLE_BYTES = 4_096


class Layout:
    """Finds the records, and hands each to the log."""

    def __init__(self, log: Log) -> None:
        self._log, self._source, self._mappings = log, log.source, log.mappings
        self._plain: dict[int, Entry] = {}

    def read(self, chunks: Iterator[bytes]) -> Iterator[Item]:
        try:
            head, chunks = lines.peek(chunks, 1)
            if otlp.starts_protobuf(head):
                yield from self._protobuf(chunks)
            else:
                yield from self._text(chain.from_iterable(self._looking_ahead(chunks)))
        except Damaged as error:
            yield Problem(self._source, error.line, error.message)
        yield from self._log.finish()

    def _looking_ahead(self, chunks: Iterator[bytes]) -> Iterator[list[Line]]:
        """The lines, a few at a time, with the plain events among them already read."""
        for block in lines.blocks(chunks):
            for start in range(0, len(block), _LINES_AT_ONCE):
                part = block[start : start + _LINES_AT_ONCE]
                self._plain.clear()
                self._plain.update({} if self._mappings else plain.entries(part, self._source))
                yield part

    def _text(self, given: Iterator[Line]) -> Iterator[Item]:
        """The first line that is JSON or a CSV header decides. It need not be line 1."""
        before: list[Line] = []
        skipped = last = 0
        for number, raw in given:
            if raw is not None and not raw.strip():
                continue
            if raw and documents.starts_json(raw):
                for line, _ in before:
                    yield Problem(
                        self._source, line, "This is not an event, which is a JSON object."
                    )
                if skipped:
                    message = f"This and the {skipped - 1:,} lines before it are not JSON."
                    yield Problem(self._source, last, message)
                yield from self._json(chain([(number, raw)], given))
                return
            if len(before) == TITLE_LINES:
                skipped, last = skipped + 1, number
            elif raw and (header := table.header(raw, self._mappings)):
                yield from self._titles(header, before)
                yield from self._table(header, number, given)
                return
            else:
                before.append((number, raw and raw[:_TITLE_BYTES]))
        if any(raw is None for _, raw in before):
            yield Problem(self._source, before[0][0], lines.too_long("line"))
        elif before:
            yield Problem(self._source, 0, f"This is not a log in any known format. {KNOWN}")
        else:
            yield from self._log.remark("It is empty.")

    def _protobuf(self, chunks: Iterator[bytes]) -> Iterator[Item]:
        raw = bytearray()
        try:
            for chunk in chunks:
                raw += chunk
                if len(raw) > lines.DOCUMENT_BYTES:
                    raise BadInput(lines.too_long("document"))
            yield from self._log.record(otlp.from_protobuf(bytes(raw)), 0)
        except BadInput as error:
            yield Problem(self._source, 0, error.message)

    def _json(self, given: Iterator[Line]) -> Iterator[Item]:
        for line, place, value in documents.records(given, self._plain):
            if type(value) is Entry:
                if not self._log.recognised:
                    yield from self._log.read_as(NATIVE)
                yield value
            else:
                yield from self._log.record(value, line, place)

    def _titles(self, header: table.Header, before: list[Line]) -> Iterator[Item]:
        for number, raw in before:
            if raw is None or header.could_be_a_row(raw):
                yield Problem(self._source, number, "This row is above the header. Move it below.")
            else:
                yield from self._log.remark("Titles above the header were left out.")

    def _table(self, header: table.Header, line: int, given: Iterator[Line]) -> Iterator[Item]:
        if fault := header.fault(self._mappings):
            yield Problem(self._source, line, fault)
            return
        yield from self._log.read_as("CSV")
        rows = table.Table(header, given, self._mappings).rows()
        if (first := next(rows, None)) is None:
            why = "This is a header with no rows. Were its line breaks lost, as with curl's -d?"
            yield Problem(self._source, line, why)
            return
        for line, row in chain([first], rows):
            if not isinstance(row, dict):
                yield from self._log.items([row], line)
            else:
                yield from self._log.row(row, line)
