"""Spans become calls and usage, alike in every encoding and however they are grouped."""

import base64
import json
from decimal import Decimal

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode

from gatekeeper import BadInput, readers
from gatekeeper.readers import otlp
from tests.readers.samples import TRACE, Reading, export, ndjson, read, span, tool_span

PAID = ("pay", {"invoice": "A-7"}, "ok")
TOKENS = {"gen_ai.usage.input_tokens": 90, "gen_ai.usage.output_tokens": 10}


def test_what_the_real_sdk_encodes():
    finished = InMemorySpanExporter()
    provider = TracerProvider(resource=Resource({"service.name": "billing"}))
    provider.add_span_processor(SimpleSpanProcessor(finished))
    tracer = provider.get_tracer("test")
    tool = {"gen_ai.tool.call.arguments": '{"invoice": "A-7"}', "gen_ai.conversation.id": "c-1"}
    with tracer.start_as_current_span("chat", attributes=TOKENS):
        tracer.start_span("execute_tool pay", attributes=tool).end()
        with tracer.start_span("execute_tool pay", attributes=tool) as refused:
            refused.set_status(StatusCode.ERROR, "No funds")
    spans = finished.get_finished_spans()

    def sent(batch):
        return readers.read_otlp(encode_spans(batch).SerializeToString(), "log", protobuf=True)

    reading = Reading(sent(spans)).clean()
    _, failed, usage = reading.fields()
    assert reading.calls == [PAID, ("pay", {"invoice": "A-7"}, "error")]
    assert (failed["run"], failed["agent"], failed["error"]) == ("c-1", "billing", "No funds")
    assert (failed["parent"], usage["tokens"]) == (usage["id"], 100)
    assert [item for one in spans for item in sent([one])] == reading.items
    assert read(encode_spans(spans).SerializeToString()).entries == reading.items


def test_ids_in_hex_or_base64_and_tempos_names_give_one_event():
    plain = tool_span(0xAB, parent=1)
    ids = {name: plain[name] for name in ("traceId", "spanId", "parentSpanId")}
    upper = plain | {name: id_.upper() for name, id_ in ids.items()}
    encoded = plain | {name: base64.b64encode(bytes.fromhex(i)).decode() for name, i in ids.items()}
    tempo = {"batches": [{"instrumentationLibrarySpans": [{"spans": [encoded]}]}]}
    reading = read(export(plain)).clean()

    assert [(one.id, one.run) for one in reading.events] == [(f"{TRACE}-00000000000000ab", TRACE)]
    assert read(export(upper)).entries == read(tempo).entries == reading.entries


def test_tokens_count_once_whatever_wraps_the_model_call():
    inner, plain, outer = span(4, TOKENS, 3), span(3, {}, 2), span(2, TOKENS, 1)
    agent = span(1, TOKENS | {"gen_ai.operation.name": "invoke_agent"})

    for log in (
        export(agent, outer, plain, inner),
        ndjson(*map(export, (inner, plain, outer, agent))),
    ):
        assert [usage["tokens"] for usage in read(log).clean().fields()] == [100]


def test_a_model_called_by_a_tool_spends_its_own_tokens():
    reading = read(export(span(1, TOKENS), tool_span(2, parent=1), span(3, TOKENS, 2)))

    assert [usage["tokens"] for usage in reading.fields("usage")] == [100, 100]


@pytest.mark.parametrize(
    ("given", "args"),
    [
        (
            "{'a': -0.10000000000000000001, 'é': (True, None, 1.5)}",
            {"a": Decimal("-0.10000000000000000001"), "é": [True, None, Decimal("1.5")]},
        ),
        ("just text", {"input": "just text"}),
        ("{'a': __import__('os').getpid()}", None),
        ("{'a': 1, 'a': 2}", None),
        ('{"cut": "of', None),
    ],
)
def test_arguments_are_parsed_and_never_run(given, args):
    reading = read(export(tool_span(1, given)))

    assert reading.calls == [("pay", args, "ok")]
    assert len(reading.problems) == (args is None)


@pytest.mark.parametrize("result", ["Error: no", '{"isError": true}', '{"error": "no"}'])
def test_an_error_that_a_tool_returns(result):
    tool = {"openinference.span.kind": "TOOL", "tool.name": "pay", "output.value": result}

    assert read(export(span(1, tool))).clean().calls == [("pay", None, "error")]


@pytest.mark.parametrize(
    "bad",
    [
        None,
        tool_span(1, spanId="?"),
        tool_span(1, startTimeUnixNano=None),
        span(1, {"llm.token_count.total": "many"}),
    ],
)
def test_a_bad_span_spoils_no_other(bad):
    raw = json.dumps(export(bad, tool_span(2))).encode()
    reading = Reading(readers.read_otlp(raw, "log", protobuf=False))

    assert (reading.calls, len(reading.problems)) == ([PAID], 1)


def test_a_call_that_was_asked_for_and_has_no_span_is_reported():
    asked = {"llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "pay"}
    model = span(1, asked | {"openinference.span.kind": "LLM"})

    assert 'the tool "pay"' in read(export(model)).problems[0][1]
    assert read(ndjson(export(model), export(tool_span(2)))).clean().calls == [PAID]


@pytest.mark.parametrize(
    ("raw", "protobuf"),
    [(b"\n\x05ab", True), (b"{}", True), (b"{", False), (b"[]", False), (b'{"id": 1}', False)],
)
def test_what_is_no_export_request(raw, protobuf):
    with pytest.raises(BadInput):
        readers.read_otlp(raw, "log", protobuf=protobuf)


def test_an_empty_request_is_a_request():
    assert readers.read_otlp(b"", "log", protobuf=True) == []
    assert readers.read_otlp(b"{}", "log", protobuf=False) == []


def observation(id_, type_, name="pay", **more):
    fields = {"id": id_, "traceId": "t", "type": type_, "startTime": "2026-03-02T10:14:05.1Z"}
    return fields | {"name": name, "input": '{"invoice": "A-7"}'} | more


def test_langfuse_as_an_export_from_the_api_and_by_the_line():
    found = [observation("1", "TOOL"), observation("2", "TOOL", level="ERROR", statusMessage="No")]
    reading = read({"trace": {"id": "t"}, "observations": found}).clean()

    assert reading.calls == [PAID, ("pay", {"invoice": "A-7"}, "error")]
    for other in ({"id": "t", "observations": found}, {"data": found}, ndjson(*found)):
        assert read(other).clean().fields() == reading.fields()


def test_a_plain_langfuse_span_is_a_call_if_a_model_asked_for_it():
    reply = {"tool_calls": [{"name": "pay"}]}
    found = [
        observation("1", "GENERATION", "model", output=reply, usageDetails={"total": 75}),
        observation("2", "SPAN"),
        observation("3", "SPAN", parentObservationId="2"),
        observation("4", "SPAN", "route"),
    ]
    reading = read({"trace": {"sessionId": "s-1"}, "observations": found}).clean()

    assert [(e.id, e.type, e.run) for e in reading.events] == [
        ("t-1", "usage", "s-1"),
        ("t-3", "executed", "s-1"),
    ]


TWO_VALUES = [{"key": "a", "value": {"intValue": n}} for n in range(5)]
FAULTY = {
    "spans": export(tool_span(1), *[{}] * 4),
    "scopes": {"resourceSpans": [*export(tool_span(1))["resourceSpans"], *[{"scopeSpans": 1}] * 4]},
    "attributes": export(tool_span(1), span(2, {}) | {"attributes": TWO_VALUES}),
    "times": export(tool_span(1), *(tool_span(n, startTimeUnixNano="x") for n in range(2, 6))),
}


@pytest.mark.parametrize("where", FAULTY)
def test_a_request_with_too_many_faults_is_refused_whole_wherever_they_are(where, monkeypatch):
    def items(most):
        monkeypatch.setattr(otlp, "MOST_FAULTS", most)
        monkeypatch.setattr(readers, "BODY_PROBLEMS", most)
        return Reading(readers.read_otlp(json.dumps(FAULTY[where]).encode(), "a", protobuf=False))

    assert (len(items(4).problems), len(items(4).entries)) == (4, 1)
    with pytest.raises(BadInput, match="limit of 3 problems, so none of its spans was read"):
        items(3)
    if where != "times":  # these are found as the spans are gathered, in a file too
        assert len(read(FAULTY[where]).problems) == 1
