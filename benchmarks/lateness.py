"""How long after its window ends an effect reaches the receiver, at half of peak load."""

import asyncio
import time
from datetime import datetime

from benchmarks import gates, lives, timing
from benchmarks.contenders.driver import payment, session
from benchmarks.contenders.served import Api
from benchmarks.receiver import receiving


def run(bench):
    for database in bench.databases():
        if (peak := f"HTTP, {database.name}") not in bench.figures:
            lives.through_http(bench, database)
        rate = bench.figures[peak]["lives_per_second"] / 2
        count = max(int(rate * bench.size(12.0, 1.0)), 10)
        with receiving() as receiver:
            setup = gates.configure(bench.directory(), database.new(), receiver)
            with gates.served(setup):
                ends, seconds = asyncio.run(_offer(setup, rate, count))
            receiver.check(map(payment, range(count)))
            late_ms = [1000 * (at - ends[invoice]) for invoice, at in receiver.arrivals()]
        bench.note(
            f"Lateness, {database.name}",
            offered_per_second=rate,
            accepted_per_second=count / seconds,
            least_ms=min(late_ms),
            p50_ms=timing.percentile(late_ms, 50),
            p99_ms=timing.percentile(late_ms, 99),
        )


async def _offer(setup, rate, count):
    """On a schedule, however the gate keeps up. Gives when each window ends, by its invoice."""
    ends, began = {}, time.time()
    async with session() as http, asyncio.TaskGroup() as clients:
        api = Api(http, setup.url, setup.tokens)

        async def life(args):
            effect = await api.request(args, gates.BRIEF)
            # Its notice is in the console, so the window starts with the commit that accepts it.
            accepted = datetime.fromisoformat(effect["created_at"]).timestamp()
            ends[args["invoice"]] = accepted + gates.BRIEF_SECONDS
            await api.wait(effect)

        for n in range(count):
            await asyncio.sleep(began + n / rate - time.time())
            clients.create_task(life(payment(n)))
    return ends, max(ends.values()) - gates.BRIEF_SECONDS - began
