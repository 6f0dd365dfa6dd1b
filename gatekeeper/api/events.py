"""`POST /v1/events` and `/v1/traces`: a body is read as `audit` reads a file, then taken in."""

from collections.abc import Mapping, Sequence

from gatekeeper import readers
from gatekeeper.api.bodies import Body
from gatekeeper.gate.gate import Gate
from gatekeeper.gate.senders import Sender
from gatekeeper.monitor.event import Entry, Problem
from gatekeeper.monitor.views import EventProblem, EventReceipt
from gatekeeper.readers.mapping import FieldMapping
from gatekeeper.rules import exact
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.text import counted

PROTOBUF = "application/x-protobuf"
_LISTED_PROBLEMS = 100


async def events(
    gate: Gate,
    sender: Sender,
    body: Body,
    headers: Mapping[str, str],
    formats: Sequence[FieldMapping],
) -> EventReceipt:
    """The good events of a body are stored whatever is wrong with the rest."""
    items = await body.read_packed(
        lambda raw: readers.read_bytes(raw, sender.source, formats, headers)
    )
    receipt = await _take(gate, sender, items)
    if receipt.problems and not any(isinstance(item, Entry) for item in items):
        first = receipt.problems[0]
        where = f"Line {first.line}: " if first.line else ""
        raise BadInput(
            f"No event could be read. {where}{first.message}",
            code="bad_events",
            problems=receipt.problems,
        )
    return receipt


async def traces(gate: Gate, sender: Sender, body: Body, *, protobuf: bool) -> bytes:
    """Answers as OTLP does: with nothing, or with a partial success."""
    items = await body.read_packed(
        lambda raw: readers.read_otlp(raw, sender.source, protobuf=protobuf)
    )
    receipt = await _take(gate, sender, items)
    if not receipt.problems:
        return b"" if protobuf else b"{}"
    count = max(receipt.rejected, len(receipt.problems))  # only the first few are listed
    why = f"{counted(count, 'problem')}, such as: {receipt.problems[0].message}"
    if not protobuf:
        partly = {"rejectedSpans": str(receipt.rejected), "errorMessage": why}
        return exact.dumps({"partialSuccess": partly})
    from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp

    success = otlp.ExportTracePartialSuccess(rejected_spans=receipt.rejected, error_message=why)
    encoded: bytes = otlp.ExportTraceServiceResponse(partial_success=success).SerializeToString()
    return encoded


async def _take(gate: Gate, sender: Sender, items: list[Entry | Problem]) -> EventReceipt:
    entries = [item for item in items if isinstance(item, Entry)]
    ingested = await gate.ingest(sender, entries)
    lost = [EventProblem(item.line, item.message) for item in items if isinstance(item, Problem)]
    lost += [
        EventProblem(entries[note.index].event.line, note.message) for note in ingested.rejected
    ]
    kept = [
        EventProblem(entries[note.index].event.line, note.message) for note in ingested.unchecked
    ]
    problems = (lost + kept)[:_LISTED_PROBLEMS]
    return EventReceipt(
        ingested.accepted, ingested.duplicates, len(lost), problems, ingested.effects
    )
