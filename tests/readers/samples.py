"""Small invented logs, and what reading one gives."""

import csv
import io
import json
from dataclasses import dataclass

from gatekeeper import readers
from gatekeeper.monitor.event import Entry, Problem

TRACE = "0af7651916cd43dd8448eb211c80319c"


@dataclass
class Reading:
    items: list

    @property
    def entries(self):
        return [item for item in self.items if isinstance(item, Entry)]

    @property
    def events(self):
        return [entry.event for entry in self.entries]

    @property
    def ids(self):
        return [event.id for event in self.events]

    @property
    def problems(self):
        return [(item.line, item.message) for item in self.items if isinstance(item, Problem)]

    @property
    def bad_lines(self):
        return [line for line, _ in self.problems]

    @property
    def remarks(self):
        return [item.message for item in self.items if isinstance(item, readers.Remark)]

    def fields(self, type_=None):
        return [entry.fields for entry in self.entries if type_ in (None, entry.event.type)]

    @property
    def calls(self):
        return [(f["action"], f.get("args"), f.get("outcome")) for f in self.fields("executed")]

    def clean(self):
        assert self.problems == []
        return self


def read(given, *mappings, source="log"):
    raw = given if isinstance(given, bytes | str) else json.dumps(given)
    stream = io.BytesIO(raw.encode() if isinstance(raw, str) else raw)
    return Reading(list(readers.read(stream, source, mappings)))


def event(id_="e1", type_="produced", **fields):
    return {"id": id_, "time": "2026-03-02T10:14:05Z", "type": type_, **fields}


def ndjson(*records):
    return "".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in records)


def table(records, separator=","):
    text = io.StringIO()
    names = list(dict.fromkeys(name for record in records for name in record))
    writer = csv.DictWriter(text, names, delimiter=separator)
    writer.writeheader()
    for record in records:
        writer.writerow({k: json.dumps(v) if isinstance(v, dict) else v for k, v in record.items()})
    return text.getvalue()


def span(number, attributes, parent=None, **more):
    pairs = [
        {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)}}
        for key, value in attributes.items()
    ]
    return {
        "traceId": TRACE,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": "work",
        "startTimeUnixNano": "1772446445000000000",
        "attributes": pairs,
        **more,
    }


def tool_span(number, arguments='{"invoice": "A-7"}', parent=None, **more):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "pay",
        "gen_ai.tool.call.arguments": arguments,
    }
    return span(number, attributes, parent, **more)


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def asks(*invoices):
    calls = [
        {"id": id_, "function": {"name": "pay", "arguments": json.dumps({"invoice": id_})}}
        for id_ in invoices
    ]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def answers(id_, content="paid"):
    return {"role": "tool", "tool_call_id": id_, "content": content}


CHAT = [{"role": "user", "content": "Pay A"}, asks("A"), answers("A")]
STORY = [
    event("e1", "produced", agent="zoë", subject="suite-1", version=2),
    event("e2", "reviewed", outcome="PASS", note='fine, "really"\nfine'),
    event("e3", "executed", action="pay", args={"amount": 0.1}, outcome="ok", retryable=False),
    event("e4", "usage", tokens=1200, latency=12.5),
]
