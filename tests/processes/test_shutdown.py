"""Ending the gate politely, and ending its database rudely."""

import json
import signal
import subprocess
import threading

import pytest

from gatekeeper import Client
from gatekeeper.client import loop
from gatekeeper.store import log
from tests.support import postgres
from tests.support.bank import Answer
from tests.support.served import Served, eventually, gatekeeper

LARGE = [{"when": "args.amount > 1000", "approvals": 1, "reason": "Large transfer"}]


def unsigned_records(gate):
    def count(snapshot):
        return snapshot.log_seq - log.newest_checkpoint(snapshot.connection).seq

    return gate.on_store(lambda store: loop.block_on(store.read(count)))


def test_sigterm_answers_waits_stores_the_receipt_and_signs_the_log(configure, bank):
    gate = configure(hold="0s", rules=LARGE, bank={"timeout": "60s", "concurrency": 1}).start()
    bank.will(Answer(after=(answer := threading.Event())))
    gate.pay("A-7")
    bank.wait_until(lambda: bank.ledger)
    queued, held = gate.pay("A-8"), gate.pay("A-9", 5000)
    poll, token = gate.connect(), {"Authorization": f"Bearer {gate.tokens['billing']}"}
    poll.request("GET", f"/v1/effects/{held['id']}?wait=300", headers=token)
    gate.now(queued)  # a later request has been answered, so the poll has arrived

    gate.process.send_signal(signal.SIGTERM)
    assert json.load(poll.getresponse())["state"] == "held"
    poll.close()
    with pytest.raises(subprocess.TimeoutExpired):
        gate.process.wait(1.5)  # it stays for as long as the bank takes
    answer.set()

    assert gate.exit_code() == 0
    assert unsigned_records(gate) == 0
    assert "Traceback" not in gate.output
    with Client.embedded(gate.config, name="billing") as agent:
        assert [effect.state for effect in agent.list()] == ["delivered", "ready", "held"]
    assert bank.payments == [("A-7", 500)]


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_second_gate_on_the_same_port_says_so_and_leaves_the_first_alone(configure):
    gate = configure().start()

    second = gatekeeper("serve", "--config", gate.config, "--listen", f"127.0.0.1:{gate.port}")

    assert second.returncode == 2
    assert f"Cannot listen on 127.0.0.1:{gate.port}: Address already in use" in second.stderr
    assert gate.pay().status == 201
    gate.process.send_signal(signal.SIGINT)
    assert gate.exit_code() == 0


@pytest.fixture
def own_cluster(cluster):
    """Not the shared one, which is asked for only to skip where PostgreSQL is missing."""
    own = postgres.Cluster(postgres.find_programs())
    yield own
    own.remove()


def test_a_gate_rides_out_a_crash_of_postgresql(tmp_path, own_cluster, bank):
    database, answer = own_cluster.new_database(), threading.Event()
    with Served(tmp_path, database, bank, hold="0s", rules=LARGE, bank={"timeout": "60s"}) as gate:
        bank.will(Answer(after=answer))
        under_way, held = gate.start().pay("A-7"), gate.pay("A-9", 5000)
        bank.wait_until(lambda: bank.ledger)

        own_cluster.stop()
        try:
            answer.set()  # the receipt has nowhere to go
            refused = [gate.pay("A-8"), gate.act("stop", held), gate.get("/v1/effects")]
            ready, alive = gate.get("/readyz", by=None), gate.get("/healthz", by=None)
        finally:
            own_cluster.start()

        for reply in (*refused, ready):
            assert (reply.status, reply["code"]) == (503, "unavailable")
            assert reply.headers["Retry-After"] == "1"
            assert database.rpartition("/")[2] not in reply["detail"]
        assert alive.status == 200
        eventually(lambda: gate.get("/readyz", by=None).status == 200, "the gate to recover")
        assert gate.outcome(under_way)["state"] == "delivered"
        assert gate.pay("A-7", reference="again")["duplicate"]
        assert gate.outcome(gate.pay("A-8"))["state"] == "delivered"
        assert gate.act("stop", held)["state"] == "stopped"
        assert bank.payments == [("A-7", 500), ("A-8", 500)]
        assert gate.log_verifies()
