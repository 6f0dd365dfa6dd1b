"""A gate with a million effects waiting, beside one with only enough to fill its queue page."""

import asyncio
import contextlib
import random
import time
from functools import partial

import psutil

from benchmarks import gates, rows, timing
from benchmarks.contenders.driver import session
from benchmarks.contenders.served import Api
from benchmarks.processes import Failed
from gatekeeper.console.web import COOKIE
from gatekeeper.gate import sign_ins, tokens

_SAMPLE = 1_000
_TURNS = 9


def run(bench):
    copies, turns = bench.size(1_000_000, 3_000) // _SAMPLE - 1, 1 if bench.quick else _TURNS
    for database in bench.databases():
        began = time.monotonic()
        (empty, few), (full, many) = (_filled(bench, database, n) for n in (0, copies))
        filled = time.monotonic()
        with gates.served(full) as server:
            ready = time.monotonic()
            with gates.served(empty):
                sides = {"empty": (empty, few), "full": (full, many)}
                figures = asyncio.run(_measure(sides, psutil.Process(server.pid), turns))
        bench.note(
            f"Million, {database.name}",
            waiting=(copies + 1) * _SAMPLE,
            filling_s=filled - began,
            ready_s=ready - filled,
            **figures,
        )


def _filled(bench, database, copies):
    """A real gate accepts a sample, whose rows are copied. Gives its set-up, and ids to stop."""
    setup = gates.configure(bench.directory(), url := database.new())
    ids = [effect.id for effect in asyncio.run(gates.accept_while_down(setup.config, _SAMPLE))]
    with contextlib.closing(rows.Bare(url)) as bare, bare.in_bulk():
        sample, [head] = bare.sample(), bare.read("head")
        for copy in range(1, copies + 1):
            made = rows.copy_of(sample, copy, head)
            for table in rows.TABLES:
                bare.insert(table, made[table])
            bare.commit(made["log"][-1])
            ids.append(random.choice(made["effects"])["id"])
        held = "SELECT count(*) FROM effects WHERE state = 'held'"
        [waiting] = bare.connection.execute(held).fetchone()
        if waiting != (copies + 1) * _SAMPLE:
            raise Failed(f"The filling left {waiting:,} effects waiting.")
        bare.update("pending_counts", [{"effects": waiting, "agent": gates.AGENT.name}])
    return setup._replace(cookie=asyncio.run(_sign_in(setup))), random.sample(ids, len(ids))


async def _sign_in(setup):
    async with gates.opened(setup.config) as node:
        dana = await tokens.authenticate(node.gate.store, setup.tokens["dana"])
        return await sign_ins.with_token(node.gate.store, dana)


async def _measure(sides, server, turns):
    figures, memory = {}, []

    async def watch_memory():
        while True:
            memory.append(server.memory_info().rss)
            await asyncio.sleep(0.1)

    watching = asyncio.create_task(watch_memory())
    async with session() as http:
        for name, (call, each) in _CALLS.items():
            timers = {f"{side}_{name}_ms": partial(call, http, *own) for side, own in sides.items()}
            figures |= await timing.medians_ms(timers, turns=turns, each=each)
    watching.cancel()
    return {"memory_mb": max(memory) / 1e6, **figures}


def _accept(http, setup, _):
    return timing.ms(Api(http, setup.url, setup.tokens).request(gates.new_payment()))


def _stop(http, setup, ids):
    return timing.ms(Api(http, setup.url, setup.tokens).stop({"id": ids.pop()}))


def _queue(http, setup, _):
    token = {"Authorization": f"Bearer {setup.tokens['dana']}"}
    return timing.ms(_read(http, f"{setup.url}/v1/queue", token))


def _page(http, setup, _):
    return timing.ms(_read(http, f"{setup.url}/console/", {"Cookie": f"{COOKIE}={setup.cookie}"}))


async def _read(http, url, headers):
    async with http.get(url, headers=headers, allow_redirects=False) as answer:
        if b"payee-" not in await answer.read():
            raise Failed(f"{url} answered {answer.status}, and showed no effect.")


# With how many times each is made in a turn.
_CALLS = {"accept": (_accept, 20), "stop": (_stop, 20), "queue": (_queue, 1), "page": (_page, 1)}
