"""10,000 windows that end at once, and a person who is stopping other effects meanwhile."""

import asyncio
import contextlib
import time

from benchmarks import gates, rows, timing
from benchmarks.contenders.driver import session
from benchmarks.contenders.served import Api
from benchmarks.processes import Failed
from benchmarks.receiver import receiving

_BETWEEN_STOPS_SECONDS = 0.025
_PATIENCE_SECONDS = 300


def run(bench):
    count = bench.size(10_000, 200)
    for database in bench.databases():
        with receiving() as receiver:
            setup = gates.configure(bench.directory(), url := database.new(), receiver)
            # With the node down no window runs, so however long this takes, all end together.
            brief = asyncio.run(gates.accept_while_down(setup.config, count, gates.BRIEF))
            spare = asyncio.run(gates.accept_while_down(setup.config, count // 10))
            _see_that_they_end_together(url)
            with gates.served(setup):
                stops_ms = asyncio.run(_stop_others(setup, spare, receiver, count))
            receiver.check(effect.args for effect in brief)
            times = [at for _, at in receiver.arrivals()]
        bench.note(
            f"Burst, {database.name}",
            delivered_once=len(times),
            first_to_last_s=max(times) - min(times),
            stops=len(stops_ms),
            median_stop_ms=timing.percentile(stops_ms, 50),
            slowest_stop_ms=max(stops_ms),
        )


def _see_that_they_end_together(url):
    query = (
        f"SELECT max(due_gate_ms) - min(due_gate_ms) FROM effects WHERE action = '{gates.BRIEF}'"
    )
    with contextlib.closing(rows.Bare(url)) as bare:
        if (spread_ms := bare.connection.execute(query).fetchone()[0]) >= 1000:
            raise Failed(f"The windows would end over {spread_ms:,} ms, and not in one second.")


async def _stop_others(setup, spare, receiver, count):
    times_ms, deadline = [], time.monotonic() + _PATIENCE_SECONDS
    async with session() as http:
        api = Api(http, setup.url, setup.tokens)
        while not times_ms or (receiver.count() < count and time.monotonic() < deadline):
            effect = {"id": spare.pop().id} if spare else await api.request(gates.new_payment())
            times_ms.append(await timing.ms(api.stop(effect)))
            await asyncio.sleep(_BETWEEN_STOPS_SECONDS)
    return times_ms
