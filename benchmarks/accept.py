"""One client's accept over HTTP, beside a bare commit of its rows and a bare round trip."""

import asyncio

from benchmarks import bare_commits, bare_http, gates, timing
from benchmarks.contenders.driver import session
from benchmarks.contenders.served import Api


def run(bench):
    with bare_http.served(bench) as (_, echo):
        for database in bench.databases():
            setup = gates.configure(bench.directory(), database.new())
            with (
                bare_commits.replaying(bench, database, gates.accept, 1) as commit,
                gates.served(setup),
            ):
                figures = asyncio.run(_measure(setup, echo, commit, bench.size(20, 1)))
            bench.note(f"Accept, {database.name}", **figures)


async def _measure(setup, echo, commit, turns):
    async def commit_ms():
        return 1000 * commit()

    async with session() as http:
        gate, bare = (Api(http, each.url, each.tokens) for each in (setup, echo))
        timers = {
            "gate_ms": lambda: timing.ms(gate.request(gates.new_payment())),
            "bare_http_ms": lambda: timing.ms(bare.request(gates.new_payment())),
            "bare_commit_ms": commit_ms,
        }
        return await timing.medians_ms(timers, turns=turns, each=50)
