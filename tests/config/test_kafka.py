"""Sources and the `kafka` key: what reaches the rulebook, and what is refused."""

import json
from pathlib import Path

import pytest

from gatekeeper.config.load import load_only
from gatekeeper.rules.watching import Source
from tests.config.conftest import SETTINGS

KAFKA = f"""{SETTINGS}\
kafka:
  brokers: kafka-1:9092, kafka-2:9092
  topics:
    logs:
    requests: {{agents: [billing], silent_after: 5m}}
"""
SASL = "  sasl: {mechanism: plain, username: gate, password: hunter2}\n"


def test_tokens_and_topics_are_sources_in_the_rulebook_with_no_host_or_secret(files):
    more = "sources:\n  logs: {trust: reviewed, silent_after: 1h}\n"

    configuration = files.load(settings=KAFKA + SASL + more)

    assert configuration.rulebook.sources == {
        "token:logs": Source(trust=["reviewed"], silent_after="1h"),
        "topic:logs": Source(),
        "topic:requests": Source(agents=["billing"], silent_after="5m"),
    }
    assert configuration.rulebook.feeds == ("decisions", "findings")
    assert "kafka-1" not in json.dumps(configuration.rulebook.document)
    assert "hunter2" not in repr(configuration)


def test_without_kafka_nothing_piles_up_in_the_outbox(files):
    assert files.load().rulebook.feeds == ()


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ("    gatekeeper.findings:\n", ":15: the worker writes to"),
        ("  dead_letters: logs\n", ":13: the worker writes to"),
        ("  dead_letters: gatekeeper.decisions\n", ":15: a dead letter is anyone's bytes"),
        ("    my topic:\n", "is no Kafka name"),
        ("    both: {agents: a, reviewer: r}\n", "could review their own request"),
        ("  tls: {key: client.key}\n", 'needs its "certificate"'),
        ("  sasl:\n", '"mechanism" is required'),
        (SASL.replace("plain", "gssapi"), "SCRAM-SHA-512"),
        ("sources:\n  billing: {agents: [other]}\n", 'unknown key "agents"'),
    ],
)
def test_a_set_up_that_loops_or_cannot_work_is_refused(files, more, said):
    mistakes = files.mistakes(settings=KAFKA + more)

    assert said in mistakes[0]
    assert "hunter2" not in "".join(mistakes)


@pytest.mark.parametrize("broker", ["kafka-1", "kafka-1:99999", "sasl://gate:hunter2@kafka-1:9092"])
def test_a_broker_is_a_host_and_a_port(files, broker):
    [mistake] = files.mistakes(settings=KAFKA.replace("kafka-1:9092", broker))

    assert "give HOST:PORT" in mistake
    assert "hunter2" not in mistake


@pytest.mark.parametrize(("value", "on"), [("", True), ("True", True), ("false", False)])
def test_tls_can_be_a_switch_and_a_password_without_it_is_warned_of(files, value, on):
    configuration = files.load(settings=f"{KAFKA}{SASL}  tls: {value}\n")

    assert (configuration.settings.kafka.tls is not None) == on
    assert any("in the clear" in warning for warning in configuration.warnings) != on


def test_certificates_are_found_beside_the_configuration(files):
    settings = files.load(settings=KAFKA + "  tls: {ca: ca.pem}\n").settings

    assert settings.relative_to(Path("/etc/gate")).kafka.tls.ca == Path("/etc/gate/ca.pem")


def test_formats_are_read_without_the_secrets_that_the_rest_needs(tmp_path):
    path = tmp_path / "gatekeeper.yaml"
    path.write_text("database: ${UNSET}\nformats:\n  - {name: ours, fields: {time: at}}\n")

    assert [mapping.fields for mapping in load_only(path, "formats").formats] == [{"time": "at"}]
