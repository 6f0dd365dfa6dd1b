"""Timing single calls."""

import math
import statistics
import time
from collections import defaultdict


async def ms(call):
    began = time.perf_counter()
    await call
    return 1000 * (time.perf_counter() - began)


async def medians_ms(timers, *, turns, each):
    """Each timer times one call. They take turns, since a machine's speed drifts."""
    times = defaultdict(list)
    for _ in range(turns):
        for name, timer in timers.items():
            times[name] += [await timer() for _ in range(each)]
    return {name: statistics.median(found) for name, found in times.items()}


def percentile(values, percent):
    """By nearest rank, so it is a value that was seen."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]
