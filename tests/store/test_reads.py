"""Reads of one effect share a snapshot, and a wait is answered by the commit that ends it."""

import asyncio

import pytest

from gatekeeper.client import loop
from gatekeeper.client.embedded import actor_for
from gatekeeper.rules.errors import NotFound
from gatekeeper.store.store import Store

BILLING, DANA = actor_for("billing", "agent"), actor_for("dana", "approver")


@pytest.fixture
def snapshots(monkeypatch):
    taken, read = [], Store._read
    monkeypatch.setattr(Store, "_read", lambda *given: taken.append(1) or read(*given))
    return taken


def test_reads_that_come_together_share_a_snapshot_and_fail_alone(gate, snapshots):
    good, damaged = gate.start().pay("A").id, gate.pay("B").id
    gate.sql("UPDATE effects SET document = '{}' WHERE id = :id", id=damaged)
    call = gate.rig.node.gate.call

    async def together():
        calls = (call(BILLING, "get", {"id": id_}) for id_ in (damaged, "ef_none", good))
        return await asyncio.gather(*calls, return_exceptions=True)

    snapshots.clear()
    broken, missing, found = loop.block_on(together())

    assert (found.id, type(missing), len(snapshots)) == (good, NotFound, 1)
    assert isinstance(broken, Exception)


def test_a_wait_sleeps_through_what_does_not_end_it_and_reads_only_once(gate, snapshots):
    effect, call = gate.start().pay(), gate.rig.node.gate.call

    async def story():
        wait = asyncio.create_task(call(BILLING, "get", {"id": effect.id, "wait": 30}))
        await call(BILLING, "get", {"id": effect.id})  # which shares the wait's first read
        await call(DANA, "open", {"id": effect.id})
        await call(DANA, "stop", {"id": effect.id})
        return await wait

    snapshots.clear()

    assert (loop.block_on(story()).state, len(snapshots)) == ("stopped", 1)
