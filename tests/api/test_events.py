"""Events and traces in, findings and incidents out, over real HTTP."""

import gzip
import json
import zlib
from datetime import UTC, datetime

import pytest
from google.protobuf.json_format import MessageToJson
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from prometheus_client.parser import text_string_to_metric_families

from gatekeeper.rules import limits
from tests.support.served import unique


def event(type_, **fields):
    return {"id": unique("e"), "time": datetime.now(UTC).isoformat(), "type": type_, **fields}


def approval(subject, **fields):
    return event("approved", action="docs.publish", subject=subject, agent="bot", **fields)


def ndjson(*lines):
    return "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines).encode()


def report(gate, body, by="root", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return gate.send("POST", "/v1/events", body, by=by, headers=headers)


def findings(gate, **filters):
    return gate.get("/v1/findings?" + "&".join(f"{k}={v}" for k, v in filters.items()))["items"]


def cloud(native):
    context = {"id": native.pop("id"), "time": native.pop("time"), "source": "/pipeline"}
    return context | {"specversion": "1.0", "type": f"com.acme.{native.pop('type')}"}, native


BODIES = {
    "object": lambda e: (json.dumps(e).encode(), {}),
    "array": lambda e: (json.dumps([e], indent=2).encode(), {}),
    "ndjson": lambda e: (ndjson("", e, ""), {"content_type": "application/x-ndjson"}),
    "gzip": lambda e: (gzip.compress(ndjson(e)), {"content_encoding": "gzip"}),
    "csv": lambda e: (ndjson(",".join(e), ",".join(e.values())), {"content_type": "text/csv"}),
    "cloudevent": lambda e: (ndjson(cloud(e)[0] | {"data": e}), {}),
    "binary-cloudevent": lambda e: (
        lambda context, data: (ndjson(data), {f"ce_{k}": v for k, v in context.items()})
    )(*cloud(e)),
}


@pytest.mark.parametrize("form", BODIES)
def test_a_finding_is_there_when_the_post_is_answered_and_a_retry_adds_nothing(gate, form):
    subject = unique("doc")
    body, headers = BODIES[form](approval(subject))

    first, again = report(gate, body, **headers), report(gate, body, **headers)

    assert first.json == {
        "accepted": 1,
        "duplicates": 0,
        "rejected": 0,
        "problems": [],
        "effects": [],
    }
    assert (again["accepted"], again["duplicates"]) == (0, 1)
    [finding] = findings(gate, subject=subject)
    assert (finding["check"], finding["evidence"][0]["source"]) == ("unreviewed", "token:root")
    assert gate.get(f"/v1/findings/{finding['id']}", by="dana").json == finding


def test_a_bad_line_is_named_and_the_rest_are_stored(gate):
    reply = report(gate, ndjson(event("message"), "{oops", {"id": "no-time"}, event("message")))

    assert (reply.status, reply["accepted"], reply["rejected"]) == (200, 2, 2)
    assert [problem["line"] for problem in reply["problems"]] == [2, 3]


@pytest.mark.parametrize(
    "body",
    [b"{oops", b'{"id": "e1"}', b"\xff\x00\x01", b"[1]", b"", b"id,time,type,run1,10:00,message"],
)
def test_a_body_with_no_event_that_can_be_read_is_refused(gate, body):
    reply = report(gate, body)

    assert (reply.status, reply["code"]) == (422, "bad_events")


def test_a_body_past_the_limit_is_refused_even_if_it_is_compressed(gate):
    past = limits.EVENTS_BODY_BYTES + 1

    gzipped = report(gate, gzip.compress(b" " * past))
    deflated = report(gate, zlib.compress(b" " * past), content_encoding="deflate")
    announced = report(gate, b"", content_length=str(past), connection="close")

    assert (gzipped.status, deflated.status, announced.status) == (422, 413, 413)
    assert all("16,777,216 bytes" in reply["detail"] for reply in (gzipped, deflated, announced))


def test_a_requested_event_is_paid_once_and_a_number_keeps_its_value(gate, bank):
    invoice = unique("A")
    asked = event("requested", action="payments.transfer", args={"invoice": invoice, "amount": 7})
    body = ndjson(asked).replace(b'"amount": 7', b'"amount": 19.90')

    [answer], _ = report(gate, body, "billing")["effects"], report(gate, body, "billing")

    assert gate.outcome({"id": answer["effect"]})["state"] == "delivered"
    assert [str(amount) for paid, amount in bank.payments if paid == invoice] == ["19.90"]


def test_an_incident_is_paged_closed_by_a_freeze_and_measured(gate):
    def measure(name):
        families = text_string_to_metric_families(gate.get("/metrics").raw.decode())
        wanted = {"check": "duplicate", "action": "mail.send"}
        samples = [sample for family in families for sample in family.samples]
        return next(s.value for s in samples if (s.name, s.labels) == (name, wanted))

    assert measure("gatekeeper_findings") == 0
    sends = [event("executed", action="mail.send", args={"id": 1}) for _ in range(4)]
    report(gate, ndjson(*sends))
    [incident] = gate.get("/v1/incidents?check=duplicate&action=mail.send&state=open")["items"]
    first = gate.get(f"/v1/findings?incident={incident['id']}&limit=2")
    rest = findings(gate, incident=incident["id"], cursor=first["next"])

    assert sorted(f["id"] for f in first["items"] + rest) == sorted(incident["findings"])
    assert (measure("gatekeeper_findings"), measure("gatekeeper_incidents_open")) == (3, 1)

    freeze = gate.post("/v1/freezes", by="dana", action="mail.send", reason="Look")
    gate.send("DELETE", f"/v1/freezes/{freeze['id']}")

    closed = gate.get(f"/v1/incidents/{incident['id']}")
    assert (closed["contained_by"], measure("gatekeeper_incidents_open")) == ("dana", 0)
    assert measure("gatekeeper_exposure_seconds") == float(closed["exposure_seconds"])
    assert gate.get("/v1/incidents/in_nothing").status == 404
    assert gate.log_verifies()


def tool_spans(run, *invoices):
    recorder, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(recorder))
    for invoice in invoices:
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "payments.transfer",
            "gen_ai.tool.call.arguments": json.dumps({"invoice": invoice, "amount": 5}),
            "gen_ai.conversation.id": run,
        }
        provider.get_tracer("agent").start_span("execute_tool", attributes=attributes).end()
    return recorder.get_finished_spans()


@pytest.mark.parametrize("compression", Compression)
def test_spans_from_the_real_exporter_are_checked_and_a_resend_is_no_duplicate(gate, compression):
    run, once, twice = unique("run"), unique("A"), unique("A")
    spans, token = tool_spans(run, once, twice, twice), gate.tokens["billing"]
    exporter = OTLPSpanExporter(
        f"{gate.url}/v1/traces",
        headers={"Authorization": f"Bearer {token}"},
        compression=compression,
    )

    assert [exporter.export(spans), exporter.export(spans)] == [SpanExportResult.SUCCESS] * 2

    checks = sorted(finding["check"] for finding in findings(gate, run=run))
    assert checks == ["bypass"] * 3 + ["duplicate"]


def test_a_span_sent_as_json_is_the_same_event_as_in_protobuf(gate):
    run = unique("run")
    request = encode_spans(tool_spans(run, unique("A")))
    bodies = {
        "application/json": MessageToJson(request).encode(),
        "application/x-protobuf": request.SerializeToString(),
    }

    replies = [
        gate.send("POST", "/v1/traces", body, by="billing", headers={"Content-Type": kind})
        for kind, body in bodies.items()
    ]

    assert [(reply.status, reply.raw) for reply in replies] == [(200, b"{}"), (200, b"")]
    assert len(findings(gate, run=run)) == 1


@pytest.mark.parametrize("kind", ["application/json", "application/x-protobuf"])
def test_a_body_that_is_not_otlp_is_refused(gate, kind):
    reply = gate.send("POST", "/v1/traces", b"\xff\xfenope", headers={"Content-Type": kind})

    assert reply.status == 422
