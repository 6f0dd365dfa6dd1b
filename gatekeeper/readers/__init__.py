"""Readers turn a log into events. `docs/reference/formats.md` lists the formats."""

import contextlib
import io
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import BinaryIO

from gatekeeper.monitor.event import Entry, Problem
from gatekeeper.readers import cloudevents, decode, lines, otlp, plain
from gatekeeper.readers.layout import Layout
from gatekeeper.readers.log import Item, Log, Remark
from gatekeeper.readers.mapping import FieldMapping
from gatekeeper.rules import exact, limits
from gatekeeper.rules.errors import BadInput, TooLarge

__all__ = ["Remark", "is_packed", "read", "read_bytes", "read_otlp", "read_plain", "unpacked_size"]

BODY_PROBLEMS = otlp.MOST_FAULTS
_HELD_PROBLEMS = 1_000


def read(stream: BinaryIO, source: str, mappings: Sequence[FieldMapping] = ()) -> Iterator[Item]:
    """A file or a pipe. An event on a line of its own comes out as soon as that is complete."""
    log = Log(source, mappings)
    items = Layout(log).read(lines.unpacked(stream))
    # What is no log at all is one problem, so any more wait until a record is understood.
    held: list[Problem] = []
    count = 0
    for item in items:
        if log.recognised:
            yield from held[1:]
            if count > len(held):
                message = f"{count - len(held):,} more records after this one were not understood."
                yield Problem(source, held[-1].line, message)
            yield item
            yield from items
            yield from log.items(log.traces.account(), 0)
            return
        if not isinstance(item, Problem) or not held:
            yield item
        if isinstance(item, Problem):
            count += 1
            held += [item] if count <= _HELD_PROBLEMS else []
    if count > 1:
        yield Remark(source, f"None of its {count:,} records was understood.")


def read_bytes(
    raw: bytes, source: str, mappings: Sequence[FieldMapping] = (), headers: Mapping[str, str] = {}
) -> list[Entry | Problem]:
    """An HTTP body or a Kafka record's value. `headers` have lower-case names."""
    log = Log(source, mappings)
    try:
        body = _unpacked(raw, limits.EVENTS_BODY_LINES)
    except TooLarge as error:
        return [Problem(source, 0, error.message)]
    except lines.Damaged:
        return _gathered(Layout(log).read(lines.unpacked(io.BytesIO(raw))))
    if (event := cloudevents.from_headers(headers, body)) is not None:
        return _gathered(log.record(event, 1))
    if not body.strip():
        return [Problem(source, 0, "There is nothing in it. Send at least one event.")]
    return _gathered(Layout(log).read(lines.in_chunks(body)))


def read_plain(
    bodies: Sequence[bytes | None], source: str, mappings: Sequence[FieldMapping]
) -> dict[int, Entry]:
    """Of bodies with no CloudEvents headers, by index, those that are one plain event each.

    It is several times quicker than `read_bytes`, which the rest need.
    """
    lone = [
        (index, body)
        for index, body in enumerate(() if mappings else bodies)
        if body and len(body) <= limits.EVENT_BYTES and b"\n" not in body and b"\r" not in body
    ]
    found = plain.entries(lone, source)
    for entry in found.values():
        entry.event.line = 1
    return found


def read_otlp(raw: bytes, source: str, *, protobuf: bool) -> list[Entry | Problem]:
    """One export request. Raises `BadInput` if it is not one at all, or has too many faults."""
    log, body = Log(source), _unpacked(raw)
    if protobuf:
        request = otlp.from_protobuf(body)
    elif (request := decode.quickly(body)) is None:
        request = exact.parse(body)
    if not isinstance(request, dict) or (request and not otlp.matches(request)):
        raise BadInput('This is not an OTLP trace request, which has "resourceSpans".')
    try:
        items = _gathered(log.items(otlp.convert(request, log.traces), 0))
    except RecursionError:
        raise BadInput(decode.TOO_DEEP) from None
    problems = [item for item in items if isinstance(item, Problem)]
    if len(problems) > BODY_PROBLEMS:  # a partial success could not say how many spans were lost
        raise otlp.TooManyFaults(problems[0].message)
    return items


def is_packed(raw: bytes) -> bool:
    return raw.startswith(lines.GZIP)


def unpacked_size(raw: bytes) -> int:
    """How much of a body would be read, found without keeping it."""
    size = 0
    with contextlib.suppress(BadInput):  # reading it will say what is wrong
        for chunk in lines.unpacked(io.BytesIO(raw), limits.EVENTS_BODY_BYTES):
            size += len(chunk)
    return size


def _unpacked(raw: bytes, most_lines: float = math.inf) -> bytes:
    chunks, count = [], 0
    for chunk in lines.unpacked(io.BytesIO(raw), limits.EVENTS_BODY_BYTES):
        if (count := count + max(chunk.count(b"\n"), chunk.count(b"\r"))) > most_lines:
            raise TooLarge(f"The content is past the limit of {most_lines:,} lines. Split it.")
        chunks.append(chunk)
    return b"".join(chunks)


def _gathered(items: Iterable[Item]) -> list[Entry | Problem]:
    kept: list[Entry | Problem] = []
    problems = 0
    for item in items:
        if isinstance(item, Problem) and (problems := problems + 1) > BODY_PROBLEMS:
            message = f"Past the limit of {BODY_PROBLEMS:,} problems, the rest was not read."
            return [*kept, Problem(item.source, item.line, message)]
        if not isinstance(item, Remark):
            kept.append(item)
    return kept
