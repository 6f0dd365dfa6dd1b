"""Readers turn a log, in any format that they know, into events."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import BinaryIO

from gatekeeper.monitor.event import Entry, Problem
from gatekeeper.readers import documents, lines, native
from gatekeeper.readers.mapping import FieldMapping
from gatekeeper.rules.errors import BadInput

__all__ = ["Remark", "read", "read_bytes", "read_otlp"]


@dataclass(frozen=True)
class Remark:
    """Something harmless that a person should know."""

    source: str
    message: str


def read(
    stream: BinaryIO, source: str, mappings: Sequence[FieldMapping] = ()
) -> Iterator[Entry | Problem | Remark]:
    try:
        for line, _, value in documents.records(lines.read(stream)):
            try:
                if isinstance(value, BadInput):
                    raise value
                if isinstance(value, dict):
                    mapping = next((m for m in mappings if m.matches(value)), None)
                    yield native.entry(mapping.convert(value) if mapping else value, source, line)
                elif value is not documents.END:
                    raise BadInput("An event is a JSON object.")
            except BadInput as error:
                yield Problem(source, line, error.message)
    except lines.Damaged as error:
        yield Problem(source, error.line, error.message)


def read_bytes(
    raw: bytes, source: str, mappings: Sequence[FieldMapping] = (), headers: Mapping[str, str] = {}
) -> list[Entry | Problem]:
    return [i for i in read(io.BytesIO(raw), source, mappings) if not isinstance(i, Remark)]


def read_otlp(raw: bytes, source: str, *, protobuf: bool) -> list[Entry | Problem]:
    raise BadInput("OTLP is not read yet.")
