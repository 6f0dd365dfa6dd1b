"""A CloudEvent is one event in structured, batch and binary mode."""

import base64
import json

import pytest

from gatekeeper import readers
from tests.readers.samples import read

DATA = {"agent": "security", "subject": "suite-1", "version": 2, "outcome": "pass"}
ENVELOPE = {
    "specversion": "1.0",
    "id": "c 1",
    "source": "/reviews",
    "type": "com.acme.reviewed.v1",
    "time": "2026-03-02T10:14:05Z",
    "run": "wf-1",
}


def test_every_mode_gives_the_same_event():
    body = json.dumps(DATA).encode()
    http = {f"ce-{name}": value.replace(" ", "%20") for name, value in ENVELOPE.items()}
    kafka = {f"ce_{name}": value for name, value in ENVELOPE.items()}
    (structured,) = read(ENVELOPE | {"data": DATA, "traceparent": "00-1"}).clean().entries

    assert (structured.event.type, structured.event.outcome) == ("reviewed", "PASS")
    assert (structured.fields["source"], structured.event.run) == ("/reviews", "wf-1")
    assert read([ENVELOPE | {"data_base64": base64.b64encode(body).decode()}]).entries == [
        structured
    ]
    assert readers.read_bytes(body, "log", headers=http) == [structured]
    assert readers.read_bytes(body, "log", headers=kafka) == [structured]


def test_the_data_may_give_the_type_and_the_time_but_not_the_identity():
    data = {"type": "approved", "time": 1772446446, "id": "inner", "source": "/forged"}
    (fields,) = read(ENVELOPE | {"type": "com.acme.event", "data": data}).clean().fields()

    assert (fields["type"], fields["time"]) == ("approved", "2026-03-02T10:14:06Z")
    assert (fields["id"], fields["source"], fields["data_id"]) == ("c 1", "/reviews", "inner")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"time": None}, 'no "time"'),
        ({"source": None}, '"source"'),
        ({"data": "<xml/>"}, "must be a JSON object"),
        ({"data_base64": "..."}, "must be a JSON object"),
        ({"data": {"type": "approved"}}, "its data says"),
        ({"data": '{"outcome": "FAIL", "outcome": "PASS"}'}, "appears twice"),
    ],
)
def test_one_that_cannot_be_checked_is_reported(change, cause):
    reading = read([ENVELOPE | change, ENVELOPE | {"id": "good"}])

    assert reading.ids == ["good"]
    assert cause in reading.problems[0][1]
