"""The limit that the database sets: a life's rows, in the gate's own tables, by the bare driver."""

import asyncio
import contextlib
import itertools
import time

from benchmarks import gates, rows
from benchmarks.contenders.driver import CLIENTS
from benchmarks.processes import cpu_seconds

# What changes in an effect's row as it goes on.
_CHANGING = ("state", "waiting_for", "due_wall_ms", "due_gate_ms", "send_at_ms", "document", "seq")


def run(bench):
    """Lives a second, if nothing is done but to commit their rows, 64 lives to a commit."""
    for database in bench.databases():
        with replaying(bench, database, gates.whole_life, CLIENTS) as write_lives:

            def cpu(database=database):
                return time.process_time() + sum(map(cpu_seconds, database.pids.values()))

            batches, before = bench.size(100, 5), cpu()
            seconds, lives = sum(write_lives() for _ in range(batches)), batches * CLIENTS
            cpu_ms = 1000 * (cpu() - before) / lives
        subject = f"Bare commits, {database.name}"
        bench.note(subject, lives_per_second=lives / seconds, cpu_ms_per_life=cpu_ms)


@contextlib.contextmanager
def replaying(bench, database, work, at_once):
    """Has a real gate do `work`. Gives a function that commits the same rows anew, and times it."""
    url = database.new()
    asyncio.run(_do(gates.configure(bench.directory(), url).config, work, at_once))
    with contextlib.closing(rows.Bare(url)) as bare:
        sample, [head], copies = bare.sample(), bare.read("head"), itertools.count(1)

        def write():
            effects, log, notices = rows.copy_of(sample, next(copies), head).values()
            accepted, *later = rows.by("state", log).values()  # a commit for each state
            changes = [{name: effect[name] for name in _CHANGING} for effect in effects]
            began = time.perf_counter()
            bare.insert("effects", effects)
            bare.insert("notices", notices)
            bare.insert("log", accepted)
            bare.commit(accepted[-1])
            for records in later:
                bare.update("effects", changes)
                bare.insert("log", records)
                bare.commit(records[-1])
            return time.perf_counter() - began

        yield write


async def _do(config, work, at_once):
    async with gates.running(config) as gate:
        await asyncio.gather(*(work(gate) for _ in range(at_once)))
