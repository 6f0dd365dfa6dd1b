"""What one agent's flood costs another."""

import asyncio
import statistics
import time

from benchmarks.gates import AGENT, POLICY, SERIAL, accept, configure, running
from gatekeeper.rules.access import Actor

QUIET = Actor("support", AGENT.roles)
FLOOD = 3000  # requests under way at all times


async def median_ms(gate, actor, count=5):
    times = []
    for _ in range(count):
        fields = {"action": POLICY["action"], "args": {"invoice": next(SERIAL), "amount": 5}}
        began = time.perf_counter()
        await gate.call(actor, "request", fields | {"run": "quiet"})
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)


async def measure(config):
    async with running(config) as gate:
        alone, flooding = await median_ms(gate, QUIET), True

        async def flood():
            while flooding:
                await accept(gate)

        noise = asyncio.gather(*(flood() for _ in range(FLOOD)))
        await asyncio.sleep(0)
        # Under the noisy agent's own name, a request waits as it would with no turns.
        beside, behind = await median_ms(gate, QUIET), await median_ms(gate, AGENT, 1)
        flooding = False
        await noise
    return {"alone_ms": alone, "beside_a_flood_ms": beside, "behind_its_own_flood_ms": behind}


def run(bench):
    """What one agent's flood of 3,000 requests costs another."""
    for database in bench.databases():
        setup = configure(bench.directory(), database.new())
        bench.note(f"Noisy agent, {database.name}", **asyncio.run(measure(setup.config)))
