"""What becomes of a record: an effect, a verdict, a finding or a dead letter."""

import random

import pytest
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy

from tests.streams.conftest import BILLING, OUTPUTS
from tests.support.kafka import encoded, event, request
from tests.support.served import ROOT, eventually

INCIDENT = ROOT.parent / "shared/data/incident/review-timeouts.ndjson"


def send_with_a_header_name_that_is_not_utf8(topics, value):
    """As librdkafka allows. aiokafka's own builder does not."""

    class Name:
        def encode(self, _):
            return b"\xff\xfe"

    async def send(producer):
        batch = producer.create_batch()
        batch._builder = _DefaultRecordBatchBuilderPy(2, 0, 0, -1, -1, 0, 2**16)
        batch.append(key=None, value=encoded(value), timestamp=None, headers=[(Name(), b"")])
        await (await producer.send_batch(batch, topics["requests"], partition=0))

    topics.producing(send)


def test_requests_from_any_producer_are_paid_once_and_published(topics, new_worker, bank):
    topics.create("requests", *OUTPUTS)
    first, cloud, ours = request("A-1"), request("A-2"), request("A-3")
    topics.send("requests", first, first, request("A-1"))  # redelivered, then retried
    headers = [(f"ce_{key}", cloud.pop(key).encode()) for key in ("id", "time", "type")]
    topics.send(
        "requests", cloud, headers=[*headers, ("ce_specversion", b"1.0"), ("ce_source", b"/a")]
    )
    topics.send("requests", {"when": ours.pop("time"), "what": ours.pop("type"), **ours})
    send_with_a_header_name_that_is_not_utf8(topics, request("A-4"))
    for n, codec in enumerate(["gzip", "snappy", "lz4", "zstd"], 5):
        topics.send("requests", request(f"A-{n}", note="x" * 500), compression=codec)
    formats = {"formats": [{"name": "ours", "fields": {"time": "when", "type": "what"}}]}

    worker = new_worker(kafka=topics.settings(requests=BILLING), settings=formats).start()

    eventually(lambda: len(topics.delivered()) == 8)
    topics.wait_until_committed("requests")

    assert sorted(bank.payments) == [(f"A-{n}", 500) for n in range(1, 9)]
    assert {record.key.decode() for record in topics.records("decisions")} == topics.delivered()
    assert worker.metric("gatekeeper_kafka_consumed_total", topic=topics["requests"]) == 10
    assert worker.metric("gatekeeper_kafka_published_total", topic=topics["decisions"]) >= 8
    assert worker.terminate() == 0
    assert not list(ROOT.glob(f"{topics.group}*")), "Faust made a data directory"
    made = [t for t in topics.administer(lambda admin: admin.list_topics()) if topics.group in t]
    assert len(made) == 4, "Faust made a topic"


def test_only_bound_topics_can_request_and_review(topics, new_worker, bank):
    topics.create("requests", "logs", "verdicts", *OUTPUTS)
    kafka = topics.settings(
        requests=BILLING, logs={"trust": ["reviewed"]}, verdicts={"reviewer": "fraud"}
    )
    topics.send("logs", request("UNBOUND-TOPIC"))
    topics.send("requests", request("OTHER-AGENT", "support"), request("A-7"))
    worker = new_worker(kafka=kafka, reviewers=["fraud"]).start()
    topics.wait_until_committed("requests")
    [effect] = worker.everything("/v1/effects")
    verdict = {"agent": "fraud", "outcome": "PASS", "effect": effect["id"]}
    verdict |= {"digest": effect["digest"]}

    for name in ("logs", "requests"):
        topics.send(name, event("reviewed", **verdict))
        topics.wait_until_committed(name)
    assert worker.now(effect)["waiting_for"] == ["review:fraud"]
    assert bank.payments == []

    topics.send("verdicts", event("reviewed", **verdict))
    assert worker.outcome(effect)["state"] == "delivered"
    assert bank.payments == [("A-7", 500)]
    assert len(worker.everything("/v1/effects")) == 1
    eventually(
        lambda: [m.get("code") for m in topics.messages("decisions")].count("forbidden") == 2
    )


def test_a_record_that_cannot_be_used_is_a_dead_letter_and_blocks_nothing(topics, new_worker, bank):
    topics.create("requests", "decisions", "findings")
    topics.create("dead_letters", settings={"max.message.bytes": "20000"})
    paid, noise = request("A-1"), random.Random(7).randbytes(100_000)
    unusable = [
        b"\xff\xfe\x00 not an event",
        None,
        b"",
        encoded({"id": "e1", "type": "executed"}),
        encoded(request("A-2") | {"id": paid["id"]}),
        encoded(request("A-3")) + b"\n{broken",
    ]
    headers = [("trace", b"t-1"), ("empty", None), ("gatekeeper-reason", b"forged")]
    topics.send("requests", paid, *unusable, noise, request("A-4"), key=b"\xffk", headers=headers)
    worker = new_worker(kafka=topics.settings(requests=BILLING)).start()

    topics.wait_until_committed("requests")

    # One may arrive twice.
    letters = {int(dict(r.headers)["gatekeeper-offset"]): r for r in topics.records("dead_letters")}
    assert sorted(letters) == [1, 2, 3, 4, 5, 6, 7]
    assert [letters[n].value for n in range(1, 7)] == unusable
    reasons = {n: dict(r.headers)["gatekeeper-reason"].decode() for n, r in letters.items()}
    assert "tombstone" in reasons[2]
    assert "time" in reasons[4]
    assert "another event with the id" in reasons[5]
    assert reasons[6].startswith("Line 2: ")
    assert letters[1].key == b"\xffk"
    assert list(letters[1].headers) == [
        *headers[:2],
        ("gatekeeper-topic", topics["requests"].encode()),
        ("gatekeeper-partition", b"0"),
        ("gatekeeper-offset", b"1"),
        ("gatekeeper-reason", reasons[1].encode()),
    ]
    assert dict(letters[7].headers)["gatekeeper-omitted"] == b"100000"
    assert f"{topics['requests']}/0/7 is too large" in worker.output
    assert worker.metric("gatekeeper_kafka_dead_letters_total", topic=topics["requests"]) == 7
    bank.wait_until(lambda: len(bank.payments) == 3)
    assert sorted(bank.payments) == [("A-1", 500), ("A-3", 500), ("A-4", 500)]


@pytest.mark.skipif(not INCIDENT.exists(), reason="the shared data is not beside the checkout")
def test_the_review_timeouts_come_to_18_of_120_over_20_minutes(topics, new_worker):
    topics.create("logs", partitions=3)
    topics.create(*OUTPUTS)
    topics.send("logs", *INCIDENT.read_bytes().splitlines())
    suites = {"action": "suite.publish", "kind": "publish", "mode": "observe"}
    suites |= {"identity": ["args.suite", "args.version"], "reviewers": ["quality", "security"]}
    kafka = topics.settings(logs={"trust": ["reviewed", "contained"]})
    worker = new_worker(suites, kafka=kafka).start()

    topics.wait_until_committed("logs")

    [incident] = worker.get("/v1/incidents").json["items"]
    assert (incident["affected"], incident["total"]) == (18, 120)
    assert incident["exposure_seconds"] == 1_200
    found = {f["id"] for f in worker.get("/v1/findings").json["items"] if not f["withdrawn"]}
    assert len(found) == 18
    eventually(lambda: topics.standing_findings() == found)
