"""Langfuse's traces: an export, a trace from its API, or observations by themselves."""

from collections.abc import Iterator
from typing import Any

from gatekeeper.readers import calls, spans
from gatekeeper.readers.native import Draft
from gatekeeper.readers.spans import Kind, Span, Traces
from gatekeeper.rules import paths
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args

_KINDS = {"TOOL": "tool", "GENERATION": "llm", "EMBEDDING": "llm", "AGENT": "agent"}
_TOKENS = ("usageDetails.total", "totalUsage", "usage.total", "totalTokens")


def matches(record: Args) -> bool:
    return _observations(record) is not None


def convert(record: Args, traces: Traces) -> Iterator[Draft]:
    trace = record["trace"] if isinstance(record.get("trace"), dict) else record
    found = []
    for number, observation in enumerate(_observations(record) or [], 1):
        if isinstance(observation, dict) and observation.get("id") and observation.get("type"):
            found.append(_span(observation, trace))
        else:
            yield BadInput(
                f'Observation {number} is not an object with an "id" and a "type". '
                "Export each trace whole, with its observations."
            )
    _find_plain_tools(found)
    yield from traces.convert(found)


def _observations(record: Args) -> list[Any] | None:
    for path in ("observations", "trace.observations"):
        if isinstance(found := paths.pick(record, path), list):
            return found
    page = record["data"] if isinstance(record.get("data"), list) else [record]
    known = any(isinstance(one, dict) and one.keys() >= {"traceId", "startTime"} for one in page)
    return page if known else None


def _span(observation: Args, trace: Args) -> Span:
    """With the attributes that it would have had in OpenInference."""
    metadata = calls.held(observation.get("metadata"))
    attributes: Args = {}
    for part in ("resourceAttributes", "attributes"):
        found = calls.held(paths.pick(metadata, part))
        attributes |= found if isinstance(found, dict) else {}
    given, output = _unquoted(observation.get("input")), _unquoted(observation.get("output"))
    if "langsmith.span.kind" in attributes and isinstance(inner := calls.held(given), dict):
        given = inner["input"] if inner.keys() == {"input"} else given
    kind = _KINDS.get(str(observation["type"]).upper(), "chain")
    # LangChain's tools are plain spans, which return a tool message.
    message = calls.held(output)
    returns_one = paths.pick(message, "type") == "tool" and "tool_call_id" in message
    if kind == "chain" and (returns_one or not attributes.keys().isdisjoint(spans.TOOL)):
        kind = "tool"
    tokens = next(filter(None, (paths.pick(observation, path) for path in _TOKENS)), None)
    own = {
        "openinference.span.kind": kind,
        "input.value": given,
        "output.value": output,
        "session.id": trace.get("sessionId"),
        spans.TOKENS[0]: tokens,
    }
    failed = str(observation.get("level")).upper() == "ERROR"
    parent = observation.get("parentObservationId")
    return Span(
        trace=str(observation.get("traceId") or trace.get("id")),
        id=str(observation["id"]),
        parent=str(parent) if parent else None,
        name=str(observation.get("name") or ""),
        time=observation.get("startTime"),
        attributes=attributes | {name: value for name, value in own.items() if value is not None},
        failure=str(observation.get("statusMessage") or "") if failed else None,
    )


def _unquoted(value: Any) -> Any:
    """Some exports encode JSON twice."""
    return calls.held(value) if isinstance(value, str) and value.startswith('"') else value


def _find_plain_tools(found: list[Span]) -> None:
    """The innermost span named after a tool that a model asked for, where none is marked as it."""
    asked = {tool for span in found if span.kind is Kind.MODEL for tool in span.asks()}
    asked -= {span.tool for span in found if span.kind is Kind.TOOL}
    outer = {(span.parent, span.name) for span in found}
    for span in found:
        if span.kind is Kind.STEP and span.name in asked and (span.id, span.name) not in outer:
            span.kind = Kind.TOOL
