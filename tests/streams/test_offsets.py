"""A committed offset follows a durable commit, and nothing before it was skipped."""

import asyncio

from tests.streams.conftest import BILLING, OUTPUTS
from tests.support.kafka import encoded, request
from tests.support.served import eventually


def invoices(bank, count):
    bank.wait_until(lambda: len(bank.payments) >= count)
    return sorted(invoice for invoice, _ in bank.payments)


def test_no_offset_is_committed_while_the_database_is_down(topics, new_worker, own_cluster, bank):
    topics.create("requests", *OUTPUTS)
    settings = topics.settings(requests=BILLING)
    worker = new_worker(kafka=settings, database=own_cluster.new_database()).start()
    worker.wait_until_ready()

    own_cluster.stop()
    topics.send("requests", request("A-1"), request("A-2"))
    worker.said("Storing events failed")
    assert "database" in worker.readiness()
    assert worker.terminate() == 0
    assert topics.committed("requests") == 0

    own_cluster.start()
    worker.start()
    topics.wait_until_committed("requests")
    assert invoices(bank, 2) == ["A-1", "A-2"]
    assert topics.records("dead_letters") == []


def test_a_worker_waits_for_its_topics_and_its_lag_shows_what_waits(topics, new_worker, bank):
    topics.create(*OUTPUTS)
    worker = new_worker(kafka=topics.settings(requests=BILLING)).start()
    worker.said("Kafka has no topic")
    assert worker.readiness().startswith(f'Kafka has no topic "{topics["requests"]}"')
    topics.create("requests")
    worker.wait_until_ready()

    def lag():
        return worker.metric("gatekeeper_kafka_lag", topic=topics["requests"], partition="0")

    topics.administer(lambda admin: admin.delete_topics([topics[name] for name in OUTPUTS]))
    topics.send("requests", b"no event", request("A-1"))
    eventually(lambda: lag() == 2)
    assert topics["dead_letters"] in worker.readiness()
    assert worker.metric("gatekeeper_kafka_ready") == 0
    assert topics.committed("requests") == 0

    topics.create(*OUTPUTS)
    eventually(lambda: lag() == 0)
    assert {record.value for record in topics.records("dead_letters")} == {b"no event"}
    assert invoices(bank, 1) == ["A-1"]
    eventually(topics.delivered)


def test_gaps_and_a_fetch_that_faust_drops_neither_skip_nor_stall(topics, new_worker, bank):
    topics.create("requests", *OUTPUTS)
    compacted = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    topics.create("latest", settings=compacted)

    async def transact(producer):
        for invoice in ("A-1", "ABORTED-1", "ABORTED-2", "A-2", "ABORTED-3"):
            await producer.begin_transaction()
            await producer.send_and_wait(topics["requests"], encoded(request(invoice)))
            aborted = invoice.startswith("ABORTED")
            await (producer.abort_transaction() if aborted else producer.commit_transaction())

    async def supersede(producer):
        for key, invoice in ((b"a", "B-1"), (b"b", "GONE"), (b"b", "B-2"), (b"c", "B-3")):
            await producer.send_and_wait(topics["latest"], encoded(request(invoice)), key)
            await asyncio.sleep(0.01)  # older than segment.ms, so the next starts a segment

    topics.producing(supersede)
    topics.producing(transact, transactional_id=topics.group)
    eventually(lambda: len(topics.records("latest")) == 3, "compaction")
    eventually(lambda: topics.end("requests") == 10, "the last marker")

    worker = new_worker(kafka=topics.settings(requests=BILLING, latest=BILLING))
    worker.start("tests.streams.dropping_faust")

    topics.wait_until_committed("requests")
    topics.wait_until_committed("latest")
    assert "Dropped" in worker.output
    assert len(worker.everything("/v1/effects")) == 5
    assert invoices(bank, 5) == ["A-1", "A-2", "B-1", "B-2", "B-3"]
