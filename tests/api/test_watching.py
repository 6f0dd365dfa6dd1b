"""What those who watch a gate are shown, and what they never are."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.bank import Answer, Bank, refusal
from tests.support.served import Served, gatekeeper

LARGE = [{"when": "args.amount > 1000", "approvals": 1, "reason": "Large transfer"}]


@pytest.fixture
def bank():
    """One for each test, since these script its answers."""
    bank = Bank()
    yield bank
    bank.close()


def test_metrics_count_what_happened(tmp_path, database, bank):
    with Served(tmp_path, database, bank, hold="0s", rules=LARGE) as gate:
        bank.will(Answer(), Answer(), Answer(500))
        gate.start()
        for invoice in ("A-1", "A-2", "A-3", "A-1"):
            gate.outcome(gate.pay(invoice))
        gate.pay("A-4", 5000)
        gate.act("stop", gate.pay("A-5", 5000))
        gate.ask("made.up.by.the.agent", {})
        gate.post("/v1/freezes", run="r", reason="It loops.")

        reply = gate.get("/metrics", by="prometheus")

    samples = {
        (sample.name.removeprefix("gatekeeper_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(reply.raw.decode())
        for sample in family.samples
    }
    expected = {
        ("effects", "held"): 1,
        ("effects", "ready"): 0,
        ("effects", "sending"): 0,
        ("effects", "in_doubt"): 1,
        ("freezes",): 1,
        ("records_total", "payments.transfer", "requested"): 5,
        ("records_total", "payments.transfer", "duplicate"): 1,
        ("records_total", "payments.transfer", "delivered"): 2,
        ("records_total", "payments.transfer", "stopped"): 1,
        ("buffer_to_write_seconds_count", "payments.transfer"): 2,
        ("buffer_to_write_seconds_bucket", "payments.transfer", "300.0"): 2,
        ("http_requests_total", "request", "201"): 5,
        ("http_requests_total", "request", "200"): 1,
        ("http_requests_total", "request", "422"): 1,
    }
    assert {key: samples.get(key) for key in expected} == expected
    assert b"made.up" not in reply.raw


def test_no_secret_reaches_an_answer_a_log_or_the_database(tmp_path, bank, monkeypatch):
    header, query = "sk_live_in_a_header", "sk_live_in_the_query"
    monkeypatch.setenv("BANK_KEY", header)
    destination = {"url": f"{bank.url}?key={query}", "headers": {"X-Key": "${BANK_KEY}"}}
    echo = json.dumps({"you_sent": [header, query]})
    bank.will(Answer(body=echo), refusal(401, echo), Answer(500, body=echo), Answer(None))
    database = f"sqlite:///{tmp_path}/gate.db"
    with Served(tmp_path, database, bank, bank=destination, hold="0s") as gate:
        gate.start()
        states = [gate.outcome(gate.pay(f"A-{number}"))["state"] for number in range(4)]
        paths = ("/v1/effects", "/v1/log?limit=1000", "/v1/me", "/metrics", "/openapi.json")
        shown = [gate.get(path).raw.decode() for path in paths]
        for scheme in ("Basic", "Bearer x"):
            mangled = {"Authorization": f"{scheme} {gate.tokens['root']}"}
            shown.append(gate.send("GET", "/v1/me", headers=mangled).raw.decode())
        gate.terminate()
    export = gatekeeper("log", "export", "--config", gate.config)
    stored = [file.read_text("latin-1") for file in tmp_path.glob("gate.db*")]

    assert states == ["delivered", "failed", "in_doubt", "in_doubt"]
    assert bank.attempts[0].headers["X-Key"] == header
    assert "you_sent" in export.stdout
    everything = "".join([*shown, gate.output, export.stdout, export.stderr, *stored])
    assert [
        secret for secret in (header, query, *gate.tokens.values()) if secret in everything
    ] == []
