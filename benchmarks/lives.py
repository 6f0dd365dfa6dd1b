"""The whole life of an effect, for 64 clients: accept it durably, hold, approve and deliver it."""

import json
import sys
import threading
from itertools import pairwise

from benchmarks import gates
from benchmarks.contenders.driver import payment
from benchmarks.processes import Failed, cpu_seconds, module, started
from benchmarks.receiver import receiving

ROUNDS = 3
_PATIENCE_SECONDS = 120


def embedded(bench):
    """Lives a second, with the gate in the clients' process."""
    for database in bench.databases():
        with receiving() as receiver:
            setup = gates.configure(bench.directory(), database.new(), receiver)
            figures = race(bench, "embedded", receiver, database.pids, config=str(setup.config))
        bench.note(f"Embedded, {database.name}", **figures)


def http(bench):
    """Lives a second, through the HTTP API."""
    for database in bench.databases():
        through_http(bench, database)


def through_http(bench, database):
    with receiving() as receiver:
        setup = gates.configure(bench.directory(), database.new(), receiver)
        with gates.served(setup) as server:
            pids = {"server": server.pid, **database.pids}
            figures = race(bench, "served", receiver, pids, url=setup.url, tokens=setup.tokens)
    bench.note(f"HTTP, {database.name}", **figures)


def race(bench, contender, receiver, pids, *, python=sys.executable, **job):
    """Run a contender. The figures are of its median round, and only if the receiver agrees."""
    rounds = 1 if bench.quick else ROUNDS
    job |= {"receiver": receiver.url, "seconds": bench.size(2.0, 0.5), "rounds": rounds}
    command = module(f"benchmarks.contenders.{contender}", json.dumps(job), python=python)
    with started(command, piped=True) as process:
        watchdog = threading.Timer(_PATIENCE_SECONDS + rounds * job["seconds"], process.kill)
        watchdog.start()
        try:
            marks, total = _follow(process, {"clients": process.pid, **pids})
            process.wait()
        finally:
            watchdog.cancel()
    receiver.check(map(payment, range(total)))
    spans = [{key: b[key] - a[key] for key in a} for a, b in pairwise(marks)]
    rates = sorted(span["lives"] / span["time"] for span in spans)
    lives = marks[-1]["lives"] - marks[0]["lives"]
    cpu = {name: 1000 * sum(s[name] for s in spans) / lives for name in ("clients", *pids)}
    return {
        "lives_per_second": rates[len(rates) // 2],
        "slowest_round": rates[0],
        "fastest_round": rates[-1],
        "cpu_ms_per_life": sum(cpu.values()),
        **({f"{name}_cpu_ms": ms for name, ms in cpu.items()} if pids else {}),
    }


def _follow(process, pids):
    marks = []
    for line in process.stdout:
        if line.startswith('{"total"'):
            return marks, json.loads(line)["total"]
        if line.startswith('{"time"'):
            marks.append(json.loads(line) | {name: cpu_seconds(pid) for name, pid in pids.items()})
    raise Failed("The contender ended, or was ended, before its work was done.")
