"""agent-saga: one irreversible step, which its approval gateway holds."""

import asyncio
import contextlib
from pathlib import Path
from types import SimpleNamespace

import asyncpg
from agent_saga import ActionSemantics, PreFlightGate, saga_scope
from agent_saga.approvals import (
    ApprovalGateway,
    ApprovalPolicy,
    FileApprovalStore,
    PostgresApprovalStore,
)
from agent_saga.wal.file_wal import FileWAL
from agent_saga.wal.postgres_wal import PostgresWAL
from psycopg_pool import ConnectionPool

from benchmarks.contenders import driver


class InThreads:
    """Its stores block while they sync. The gateway takes awaitables, so the syncs can overlap."""

    def __init__(self, store):
        self._store, self.get = store, store.get

    async def create(self, request):
        return await asyncio.to_thread(self._store.create, request)

    async def decide(self, id_, **decision):
        return await asyncio.to_thread(self._store.decide, id_, **decision)


@contextlib.asynccontextmanager
async def _stores(url):
    if url.startswith("sqlite"):  # it has no SQLite store, so its own files stand in
        directory = Path(url.removeprefix("sqlite:///")).parent
        yield FileWAL(directory / "log"), FileApprovalStore(directory / "approvals")
    else:
        async with asyncpg.create_pool(url, min_size=2) as log:
            with ConnectionPool(url, min_size=8, kwargs={"autocommit": True}) as approvals:
                yield PostgresWAL(pool=log), PostgresApprovalStore.from_pool(approvals)


@contextlib.asynccontextmanager
async def contender(job):
    async with driver.delivering(job.receiver) as deliver, _stores(job.database) as (wal, store):
        store, held = InThreads(store), {}

        def notify(request, _):
            held.pop(request.context["invoice"]).set_result(request.id)

        policy = ApprovalPolicy(poll_interval=job.poll_seconds)
        notifier = SimpleNamespace(notify=notify)
        gateway = ApprovalGateway(store=store, notifier=notifier, policy=policy, wal=wal)
        gate = PreFlightGate(approval_provider=gateway)

        async def send(**args):
            return await deliver(args)

        async def pay(args):
            async with saga_scope(gate=gate, wal=wal) as saga:
                return await saga.execute(driver.ACTION, ActionSemantics.IRREVERSIBLE, send, args)

        async def accept(args):
            asked = held[args["invoice"]] = asyncio.Future()
            paying = asyncio.create_task(pay(args))
            id_ = await asked

            async def release():
                await store.decide(id_, granted=True, approver="dana")
                assert await paying

            return release

        await wal.start()
        yield accept
        await wal.close()


if __name__ == "__main__":
    driver.main(contender)
