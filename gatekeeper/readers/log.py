"""One log being read: which format each of its records is in, and what to say about it."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any

from gatekeeper.monitor.event import CHECKED, Entry, Problem
from gatekeeper.readers import (
    chat,
    cloudevents,
    decode,
    documents,
    history,
    langfuse,
    lines,
    native,
    otlp,
    plain,
    table,
)
from gatekeeper.readers.lines import Damaged, Line
from gatekeeper.readers.mapping import FieldMapping
from gatekeeper.readers.native import Draft
from gatekeeper.readers.spans import Traces
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args
from gatekeeper.rules.text import listed, quoted

TITLE_LINES = 1_000
MESSAGES = 100_000

_LINES_AT_ONCE = 256
_REMARKS = 30
_REQUIRED = frozenset(native.REQUIRED)
_NATIVE = "native events"
_TITLE_BYTES = 4_096
_KNOWN = (
    "Give events as JSON or CSV, CloudEvents, OTLP or Langfuse traces, or a chat transcript, "
    "or describe your own format under `formats:`."
)


@dataclass(frozen=True)
class Remark:
    """Something harmless that a person should know."""

    source: str
    message: str


Item = Entry | Problem | Remark


class Log:
    def __init__(self, source: str, mappings: Sequence[FieldMapping] = ()) -> None:
        self.source, self.mappings = source, mappings
        self.traces = Traces()
        self.recognised = False  # whether any record was in a known format
        self._said: set[str] = set()
        self._plain: dict[int, Entry] = {}
        self._unseen: dict[str, dict[str, str]] = {}  # each mapping's fields that no record had
        self._messages: list[Any] = []
        self._messages_line = 0

    def read(self, chunks: Iterator[bytes]) -> Iterator[Item]:
        try:
            head, chunks = lines.peek(chunks, 1)
            if otlp.starts_protobuf(head):
                yield from self._protobuf(chunks)
            else:
                yield from self._text(chain.from_iterable(self._looking_ahead(chunks)))
        except Damaged as error:
            yield Problem(self.source, error.line, error.message)
        yield from self._end_conversation()
        for name, fields in self._unseen.items():
            for field, path in fields.items():
                why = f'No record has {quoted(path)}, where the format "{name}" looks for {field}.'
                yield Remark(self.source, why)

    def record(self, value: Any, line: int, place: int = 0) -> Iterator[Item]:
        """`place` tells apart the items of an array, which may share a line."""
        quick = self.recognised and not self.mappings and type(value) is dict
        if quick and value.keys() >= _REQUIRED and "specversion" not in value:
            items: Iterable[Item] = self._event(value, line)
        else:
            items = self._record(value, line)
        for item in items:
            if place and isinstance(item, Problem):
                yield Problem(self.source, item.line, f"Item {place}: {item.message}")
            else:
                yield item

    def items(self, drafts: Iterable[Draft], line: int, timed: bool = True) -> Iterator[Item]:
        """The events of a record that holds many. A bad one is named by its id."""
        for draft in drafts:
            if isinstance(draft, str):
                yield from self._remark(draft)
            elif isinstance(draft, BadInput):
                yield Problem(self.source, line, draft.message)
            else:
                for item in self._event(draft, line):
                    if isinstance(item, Entry):
                        item.event.timed = timed
                    elif isinstance(item, Problem):
                        item = Problem(self.source, line, f"{quoted(draft['id'])}: {item.message}")
                    yield item

    def _looking_ahead(self, chunks: Iterator[bytes]) -> Iterator[list[Line]]:
        """The lines, a few at a time, with the plain events among them already read."""
        for block in lines.blocks(chunks):
            for start in range(0, len(block), _LINES_AT_ONCE):
                part = block[start : start + _LINES_AT_ONCE]
                self._plain.clear()
                self._plain.update({} if self.mappings else plain.entries(part, self.source))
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
                        self.source, line, "This is not an event, which is a JSON object."
                    )
                if skipped:
                    message = f"This and the {skipped - 1:,} lines before it are not JSON."
                    yield Problem(self.source, last, message)
                yield from self._json(chain([(number, raw)], given))
                return
            if len(before) == TITLE_LINES:
                skipped, last = skipped + 1, number
            elif raw and (header := table.header(raw, self.mappings)):
                yield from self._titles(header, before)
                yield from self._table(header, number, given)
                return
            else:
                before.append((number, raw and raw[:_TITLE_BYTES]))
        if any(raw is None for _, raw in before):
            yield Problem(self.source, before[0][0], lines.too_long("line"))
        elif before:
            yield Problem(self.source, 0, f"This is not a log in any known format. {_KNOWN}")
        else:
            yield from self._remark("It is empty.")

    def _protobuf(self, chunks: Iterator[bytes]) -> Iterator[Item]:
        raw = bytearray()
        try:
            for chunk in chunks:
                raw += chunk
                if len(raw) > lines.DOCUMENT_BYTES:
                    raise BadInput(lines.too_long("document"))
            yield from self.record(otlp.from_protobuf(bytes(raw)), 0)
        except BadInput as error:
            yield Problem(self.source, 0, error.message)

    def _json(self, given: Iterator[Line]) -> Iterator[Item]:
        for line, place, value in documents.records(given, self._plain):
            if type(value) is Entry:
                if not self.recognised:
                    yield from self._format(_NATIVE)
                yield value
            else:
                yield from self.record(value, line, place)

    def _titles(self, header: table.Header, before: list[Line]) -> Iterator[Item]:
        for number, raw in before:
            if raw is None or header.could_be_a_row(raw):
                yield Problem(self.source, number, "This row is above the header. Move it below.")
            else:
                yield from self._remark("Titles above the header were left out.")

    def _table(self, header: table.Header, line: int, given: Iterator[Line]) -> Iterator[Item]:
        if fault := header.fault(self.mappings):
            yield Problem(self.source, line, fault)
            return
        yield from self._format("CSV")
        rows = table.Table(header, given, self.mappings).rows()
        if (first := next(rows, None)) is None:
            why = "This is a header with no rows. Were its line breaks lost, as with curl's -d?"
            yield Problem(self.source, line, why)
            return
        for line, row in chain([first], rows):
            if not isinstance(row, dict):
                yield from self.items([row], line)
                continue
            try:
                if mapping := self._mapping(row):
                    yield from self._format(f'the format "{mapping.name}"')
                    row = self._convert(mapping, row)
                yield from self._event(table.typed(row), line)
            except BadInput as error:
                yield Problem(self.source, line, error.message)

    def _record(self, value: Any, line: int) -> Iterator[Item]:
        try:
            if value is documents.END:
                yield from self._end_conversation()
            elif isinstance(value, BadInput):
                raise value
            elif isinstance(value, dict):
                yield from self._object(value, line)
            elif isinstance(value, list) and any(map(chat.is_message, value)):
                yield from self._object({"messages": value}, line)
            else:
                raise BadInput(f"This is not an event, which is a JSON object. {_KNOWN}")
        except BadInput as error:
            yield Problem(self.source, line, error.message)
        except RecursionError:
            yield Problem(self.source, line, decode.TOO_DEEP)

    def _object(self, record: Args, line: int) -> Iterator[Item]:
        names = {key.strip().lower(): value for key, value in record.items()}
        required = sum(name in names for name in native.REQUIRED)
        if mapping := self._mapping(record):
            yield from self._format(f'the format "{mapping.name}"')
            yield from self._event(self._convert(mapping, record), line)
        elif "specversion" in record:
            yield from self._format("CloudEvents")
            yield from self._event(cloudevents.convert(record), line)
        elif required == len(native.REQUIRED):
            yield from self._format(_NATIVE)
            yield from self._event(record, line)
        elif otlp.matches(record):
            yield from self._format("OTLP traces")
            yield from self.items(otlp.convert(record, self.traces), line)
        elif langfuse.matches(record):
            yield from self._format("Langfuse traces")
            yield from self.items(langfuse.convert(record, self.traces), line)
        elif history.matches(record):
            yield from self._format("a history of agents' turns, which has no times")
            yield from self.items(history.convert(record, self.source), line, timed=False)
        elif chat.matches(record):
            yield from self._format("a chat transcript, which has no times")
            yield from self.items(chat.convert(record), line, timed=False)
        elif chat.is_message(record) or (self._messages and "role" in record):
            self._messages_line = self._messages_line if self._messages else line
            self._messages.append(record)
            if len(self._messages) == MESSAGES:
                yield from self._end_conversation()
        elif isinstance(events := names.get("events"), list) and required < 2:
            for place, event in enumerate(events, 1):
                yield from self.record(event, line, place)
        elif required == 2 or (required and self.recognised):
            yield from self._event(record, line)
        else:
            keys = listed([quoted(key) for key in list(record)[:5]]) or "no keys"
            raise BadInput(f"This record, with {keys}, is in no known format. {_KNOWN}")

    def _end_conversation(self) -> Iterator[Item]:
        messages, self._messages = self._messages, []
        if messages:
            yield from self._record(messages, self._messages_line)

    def _mapping(self, record: Args) -> FieldMapping | None:
        return next((mapping for mapping in self.mappings if mapping.matches(record)), None)

    def _event(self, fields: Args, line: int) -> list[Item]:
        try:
            entry, zoned = native.read(fields, self.source, line)
        except BadInput as error:
            return [Problem(self.source, line, error.message)]
        event = entry.event
        items: list[Item] = [entry]
        if not zoned:
            items += self._remark("Times with no zone were taken as UTC.")
        if event.outcome is None and event.type == "executed" and "outcome" in entry.fields:
            word = quoted(entry.fields["outcome"])
            message = f'The outcome {word} is not "ok" or "error", so it was taken as unknown.'
            items.append(Problem(self.source, line, message))
        elif event.type not in native.TYPES:
            items += self._unknown_type(entry)
        return items

    def _unknown_type(self, entry: Entry) -> list[Item]:
        """It is evidence, unless it may be something that a check should have seen."""
        event = entry.event
        said = f"No check reads the type {quoted(event.type)}"
        if meant := _misspelt(event.type):
            return [Problem(self.source, event.line, f'{said}. Did you mean "{meant}"?')]
        if event.action and "args" in entry.fields:
            fix = 'If it is a call, make its type "executed", or map it to that under `formats:`.'
            return [Problem(self.source, event.line, f"{said}, yet it has arguments. {fix}")]
        news = self._is_news(event.type)
        return [Remark(self.source, f"{said}: it is only evidence.")] if news else []

    def _convert(self, mapping: FieldMapping, record: Args) -> Args:
        fields = mapping.convert(record)
        unseen = self._unseen.setdefault(mapping.name, dict(mapping.fields))
        for name in unseen.keys() & fields.keys():
            del unseen[name]
        return fields

    def _format(self, name: str) -> list[Remark]:
        self.recognised = True
        return self._remark(f"Read as {name}.")

    def _remark(self, message: str) -> list[Remark]:
        if message in self._said:
            return []
        self._said.add(message)
        return [Remark(self.source, message)]

    def _is_news(self, type_: str) -> bool:
        news = type_ not in self._said and len(self._said) < _REMARKS
        if news:
            self._said.add(type_)
        return news


@lru_cache(maxsize=256)
def _misspelt(type_: str) -> str | None:
    near = difflib.get_close_matches(type_[:100], CHECKED, n=1, cutoff=0.85)
    return near[0] if near else None
