"""The load, which is the same for every contender.

A contender is an async context manager. It is given the job, and yields `accept(payment)`, which
returns once the effect is durable and held. What that returns, awaited with no arguments,
approves the effect and waits until its delivery is on record.
"""

import asyncio
import contextlib
import gc
import itertools
import json
import sys
import time
from types import SimpleNamespace

import aiohttp

ACTION = "payments.transfer"
CLIENTS = 64
DURABLE = ("PRAGMA journal_mode=WAL", "PRAGMA synchronous=FULL", "PRAGMA fullfsync=ON")  # SQLite
_HELD_SECONDS = 0.3


def payment(n):
    return {"invoice": f"A-{n}", "to": f"payee-{n}", "amount": 500, "reference": "March rent"}


def request(args, action=ACTION):
    return {"action": action, "args": args, "run": args["invoice"].removeprefix("A-")}


def session(**options):
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), raise_for_status=True, **options
    )


@contextlib.asynccontextmanager
async def delivering(receiver):
    """What a peer's step calls: one POST, on a connection that is kept."""
    async with session() as http:

        async def deliver(args):
            key = {"Idempotency-Key": args["invoice"]}
            async with http.post(receiver, json=args, headers=key) as answer:
                return await answer.json()

        yield deliver


def main(contender):
    asyncio.run(_drive(contender, SimpleNamespace(**json.loads(sys.argv[1]))))


async def _drive(contender, job):
    """Prints the time and the lives so far after the warm-up and each round, and then the total."""
    async with contender(job) as accept:
        await _see_that_it_holds(accept, job.receiver)
        gc.freeze()  # or each full collection would walk all that was imported
        serial, lives = itertools.count(1), 0
        rounds, began = [job.seconds / 3, *[job.seconds] * job.rounds], time.perf_counter()

        async def client():
            nonlocal lives, began
            while rounds:
                release = await accept(payment(next(serial)))
                await release()
                lives, now = lives + 1, time.perf_counter()
                # Lives end in waves, and a round that cut one in two would be far out.
                if rounds and lives % CLIENTS == 0 and now - began >= rounds[0]:
                    print(json.dumps({"time": now, "lives": lives}), flush=True)
                    began = now
                    del rounds[0]

        await asyncio.gather(*(client() for _ in range(CLIENTS)))
        print(json.dumps({"total": next(serial)}), flush=True)


async def _see_that_it_holds(accept, receiver):
    release = await accept(payment(0))
    await asyncio.sleep(_HELD_SECONDS)
    async with session() as http, http.get(receiver) as answer:
        if await answer.json():
            sys.exit("An effect was delivered before it was approved.")
    await release()
