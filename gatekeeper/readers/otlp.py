"""OTLP traces, as JSON or protobuf, and Tempo's exports of them."""

import base64
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from gatekeeper.readers.native import Draft
from gatekeeper.readers.spans import AGENT, RUN, Span, Traces
from gatekeeper.rules import exact
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args
from gatekeeper.rules.text import quoted

_RESOURCES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
MOST_FAULTS = 10_000
_HEX = re.compile(r"[0-9a-fA-F]+")
_INTEGER = re.compile(r"-?[0-9]{1,20}")
# A request starts with its field 1, and within a few bytes has one that no text has.
starts_protobuf = re.compile(rb"\n.{1,5}[\n\x12].{0,200}?[\x01-\x08\x0e-\x1a]", re.DOTALL).match


class _Faults:
    """What is wrong with one request. One too many refuses it whole, wherever they are in it."""

    def __init__(self) -> None:
        self.found: list[BadInput] = []

    def add(self, message: str) -> None:
        if len(self.found) == MOST_FAULTS:
            raise TooManyFaults(self.found[0].message)
        self.found.append(BadInput(message))


class TooManyFaults(BadInput):
    def __init__(self, first: str) -> None:
        super().__init__(
            f"The request is past the limit of {MOST_FAULTS:,} problems, so none of its spans "
            f"was read. The first: {first}"
        )


def matches(record: Args) -> bool:
    return any(name in _unwrapped(record) for name in _RESOURCES)


def from_protobuf(raw: bytes) -> Args:
    # Imported here, as they take longer to load than most logs take to read.
    from google.protobuf import json_format, message  # type: ignore[import-untyped, unused-ignore]
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    try:
        request: Args = json_format.MessageToDict(ExportTraceServiceRequest.FromString(raw))
    except (message.Error, json_format.Error, ValueError, RecursionError):
        raise BadInput("This is not an OTLP trace request in protobuf, or it is cut off.") from None
    if raw and not request:
        raise BadInput("This is protobuf, but not an OTLP trace request.")
    return request


def convert(record: Args, traces: Traces) -> Iterator[Draft]:
    spans, faults = list[Span](), _Faults()
    for batch in _objects(_unwrapped(record), _RESOURCES, faults):
        found = _attributes(batch.get("resource"), faults)
        resource = {name: found[name] for name in RUN + AGENT if name in found}
        if unknown := [key for key in batch if "spans" in key.lower() and key not in _SCOPES]:
            faults.add(f'Spans belong in "scopeSpans", not in {quoted(unknown[0])}.')
        for scope in _objects(batch, _SCOPES, faults):
            for span in _objects(scope, ("spans",), faults):
                attributes = resource | _attributes(span, faults)
                try:
                    spans.append(_span(span, attributes))
                except BadInput as error:
                    faults.add(f"Span {quoted(str(span.get('name')))}: {error.message}")
    yield from faults.found
    yield from traces.convert(spans)


def _unwrapped(record: Args) -> Args:
    """Tempo's second API, and Jaeger's third, wrap the request."""
    inner = record.get("trace") or record.get("result")
    return inner if isinstance(inner, dict) else record


def _objects(holder: Args, names: tuple[str, ...], faults: _Faults) -> Iterator[Args]:
    for name in names:
        items = holder.get(name) or []
        found = [item for item in items if isinstance(item, dict)] if type(items) is list else None
        if found is None or len(found) < len(items):
            faults.add(f'In OTLP, "{name}" must be a list of objects.')
        yield from found or ()


def _span(span: Args, attributes: Args) -> Span:
    status, failure = span.get("status"), None
    if isinstance(status, dict) and str(status.get("code")).upper().endswith(("2", "ERROR")):
        failure = str(status.get("message") or "")
    parent = span.get("parentSpanId") or span.get("parent_span_id")
    return Span(
        trace=_id(span.get("traceId") or span.get("trace_id"), 16, "traceId"),
        id=_id(span.get("spanId") or span.get("span_id"), 8, "spanId"),
        parent=_id(parent, 8, "parentSpanId") if parent else None,
        name=str(span.get("name") or ""),
        time=span.get("startTimeUnixNano") or span.get("start_time_unix_nano"),
        attributes=attributes,
        failure=failure,
    )


def _id(given: Any, size: int, name: str) -> str:
    """In lower-case hex. The specification says hex; protobuf's own JSON has base64."""
    text = given if isinstance(given, str) else ""
    if _HEX.fullmatch(text) and len(text) <= 2 * size:
        return text.lower().zfill(2 * size)
    try:
        raw = base64.b64decode(text, altchars=b"-_", validate=True)
    except ValueError:
        raw = b""
    if len(raw) != size:
        raise BadInput(f'its "{name}" is not {size} bytes in hex or base64.')
    return raw.hex()


def _attributes(holder: Any, faults: _Faults, name: str = "attributes") -> Args:
    if not isinstance(holder, dict):
        return {}
    found: Args = {}
    for pair in _objects(holder, (name,), faults):
        key, value = str(pair.get("key")), _value(pair.get("value"), faults)
        if found.setdefault(key, value) is not value and found[key] != value:
            faults.add(f"The attribute {quoted(key)} has two values. Send one.")
    return found


def _value(wrapped: Any, faults: _Faults) -> Any:
    if not isinstance(wrapped, dict):
        return wrapped
    kind, value = next(((k, v) for k, v in wrapped.items() if v is not None), ("", None))
    if kind.startswith("int") and isinstance(value, str) and _INTEGER.fullmatch(value):
        return int(value)
    if kind.startswith("double") and isinstance(value, float | Decimal):
        try:
            return exact.by_value(exact.clean(value))
        except BadInput:
            return value  # to be refused if it is used
    if kind.startswith("array") and isinstance(value, dict):
        return [_value(item, faults) for item in _objects(value, ("values",), faults)]
    return _attributes(value, faults, "values") if kind.startswith("kvlist") else value
