"""Reads of one effect share a snapshot, and a wait is answered by the commit that ends it."""

import asyncio
from contextlib import closing

import pytest

from gatekeeper.client import loop
from gatekeeper.client.embedded import actor_for
from gatekeeper.rules.errors import NotFound
from gatekeeper.store.store import Store
from tests.support.story import Story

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


@pytest.mark.parametrize("waiter", [BILLING, DANA], ids=["owner", "person"])
def test_a_wait_sleeps_through_what_does_not_end_it(gate, snapshots, waiter):
    effect, call = gate.start().pay(), gate.rig.node.gate.call

    async def story():
        wait = asyncio.create_task(call(waiter, "get", {"id": effect.id, "wait": 30}))
        await gate.rig.node.gate.store.read_about(effect.id, lambda _: None, by="")  # it has begun
        snapshots.clear()
        await call(DANA, "open", {"id": effect.id})
        await call(DANA, "stop", {"id": effect.id})
        return await wait

    assert (loop.block_on(story()).state, len(snapshots)) == ("stopped", 0)


def test_an_agent_that_waits_for_what_it_has_just_asked_for_costs_no_read(gate, snapshots):
    effect, call = gate.start().pay(), gate.rig.node.gate.call

    async def story():
        wait = call(BILLING, "get", {"id": effect.id, "wait": 30})
        return await asyncio.gather(wait, call(DANA, "stop", {"id": effect.id}))

    snapshots.clear()

    assert (loop.block_on(story())[0].state, len(snapshots)) == ("stopped", 0)


@pytest.mark.parametrize("wait", [0, 0.01, 30])
def test_what_a_node_remembers_is_never_the_answer(gate, wait):
    effect, here = gate.start().pay(), gate.rig.node
    with closing(Story(gate.directory, gate.database, gate.bank)) as other_node:
        other_node.start().dana.stop(effect.id)

    async def story():
        waiting = here.gate.call(BILLING, "get", {"id": effect.id, "wait": wait})
        return await asyncio.gather(waiting, *([here.settle()] if wait > 1 else []))

    assert loop.block_on(asyncio.wait_for(story(), 10))[0].state == "stopped"
