"""One log being read: which format each of its records is in, and what to say about it."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from gatekeeper.monitor.event import CHECKED, Entry, Problem
from gatekeeper.readers import (
    chat,
    cloudevents,
    decode,
    documents,
    history,
    langfuse,
    native,
    otlp,
    table,
)
from gatekeeper.readers.mapping import FieldMapping
from gatekeeper.readers.native import Draft
from gatekeeper.readers.spans import Traces
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args
from gatekeeper.rules.text import listed, quoted

MESSAGES = 100_000
NATIVE = "native events"
KNOWN = (
    "Give events as JSON or CSV, CloudEvents, OTLP or Langfuse traces, or a chat transcript, "
    "or describe your own format under `formats:`."
)

_REMARKS = 30
_REQUIRED = frozenset(native.REQUIRED)
_OWN_RECORD = frozenset({"seq", "prev", "hash", "gate_ms"})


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
        self._unseen: dict[str, dict[str, str]] = {}  # each mapping's fields that no record had
        self._messages: list[Any] = []
        self._messages_line = 0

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
                yield from self.remark(draft)
            elif isinstance(draft, BadInput):
                yield Problem(self.source, line, draft.message)
            else:
                for item in self._event(draft, line):
                    if isinstance(item, Entry):
                        item.event.timed = timed
                    elif isinstance(item, Problem):
                        item = Problem(self.source, line, f"{quoted(draft['id'])}: {item.message}")
                    yield item

    def row(self, row: Args, line: int) -> Iterator[Item]:
        """Of a CSV file."""
        try:
            if mapping := self._mapping(row):
                yield from self.read_as(f'the format "{mapping.name}"')
                row = self._convert(mapping, row)
            yield from self._event(table.typed(row), line)
        except BadInput as error:
            yield Problem(self.source, line, error.message)

    def finish(self) -> Iterator[Item]:
        yield from self._end_conversation()
        for name, fields in self._unseen.items():
            for field, path in fields.items():
                why = f'No record has {quoted(path)}, where the format "{name}" looks for {field}.'
                yield Remark(self.source, why)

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
                raise BadInput(f"This is not an event, which is a JSON object. {KNOWN}")
        except BadInput as error:
            yield Problem(self.source, line, error.message)
        except RecursionError:
            yield Problem(self.source, line, decode.TOO_DEEP)

    def _object(self, record: Args, line: int) -> Iterator[Item]:
        names = {key.strip().lower(): value for key, value in record.items()}
        required = sum(name in names for name in native.REQUIRED)
        if mapping := self._mapping(record):
            yield from self.read_as(f'the format "{mapping.name}"')
            yield from self._event(self._convert(mapping, record), line)
        elif "specversion" in record:
            yield from self.read_as("CloudEvents")
            yield from self._event(cloudevents.convert(record), line)
        elif required == len(native.REQUIRED):
            yield from self.read_as(NATIVE)
            yield from self._event(record, line)
        elif otlp.matches(record):
            yield from self.read_as("OTLP traces")
            yield from self.items(otlp.convert(record, self.traces), line)
        elif langfuse.matches(record):
            yield from self.read_as("Langfuse traces")
            yield from self.items(langfuse.convert(record, self.traces), line)
        elif history.matches(record):
            yield from self.read_as("a history of agents' turns, which has no times")
            yield from self.items(history.convert(record, self.source), line, timed=False)
        elif chat.matches(record):
            yield from self.read_as("a chat transcript, which has no times")
            yield from self.items(chat.convert(record), line, timed=False)
        elif chat.is_message(record) or (self._messages and "role" in record):
            self._messages_line = self._messages_line if self._messages else line
            self._messages.append(record)
            if len(self._messages) == MESSAGES:
                yield from self._end_conversation()
        elif isinstance(events := names.get("events"), list) and required < 2:
            for place, event in enumerate(events, 1):
                yield from self.record(event, line, place)
        elif record.keys() >= _OWN_RECORD:
            fix = "Check it with `gatekeeper log verify` or `gatekeeper replay`."
            raise BadInput(f"This is a record of a gate's own log, not an agent's event. {fix}")
        elif required == 2 or (required and self.recognised):
            yield from self._event(record, line)
        else:
            keys = listed([quoted(key) for key in list(record)[:5]]) or "no keys"
            raise BadInput(f"This record, with {keys}, is in no known format. {KNOWN}")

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
            items += self.remark("Times with no zone were taken as UTC.")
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

    def read_as(self, name: str) -> list[Remark]:
        self.recognised = True
        return self.remark(f"Read as {name}.")

    def remark(self, message: str) -> list[Remark]:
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
