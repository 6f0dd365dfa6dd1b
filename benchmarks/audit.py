"""Times `gatekeeper audit` beside bare JSON parsing, by CPU time."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from itertools import count, islice

POLICIES = """\
action: suite.publish
kind: publish
identity: [args.suite, args.version]
reviewers: [quality, security]
---
action: payments.transfer
kind: transfer
identity: [args.invoice]
ignore: [args.reference]
budgets: [{per: run, tokens: 50000}]
"""


def runs(chance):
    """Half publish a reviewed suite, and half look an invoice up and pay it. A few go wrong."""
    for n in count():
        if n % 2:
            suite = {"action": "suite.publish", "subject": f"suite-{n}", "version": "1"}
            security = "TIMEOUT" if chance.random() < 0.01 else "PASS"
            args = {"suite": f"suite-{n}", "version": "1"}
            steps = [
                {"type": "produced", "agent": "generator", **suite},
                {"type": "reviewed", "agent": "quality", **suite, "outcome": "PASS"},
                {"type": "reviewed", "agent": "security", **suite, "outcome": security},
                {"type": "approved", "agent": "aggregator", **suite},
                call("publisher", "suite.publish", args, key=f"pub-{n}") | suite,
            ]
        else:
            args = {"invoice": f"A-{n}", "to": f"payee-{n % 500}", "reference": "March rent"}
            args["amount"] = round(chance.uniform(5, 900), 2)
            pay = call("billing", "payments.transfer", args, key=f"pay-{n}")
            steps = [
                {"type": "message", "agent": "billing", "text": f"Looking up invoice A-{n}."},
                call("billing", "invoices.get", {"invoice": f"A-{n}"}),
                {"type": "usage", "agent": "billing", "tokens": chance.randrange(200, 4000)},
                *[pay] * (2 if chance.random() < 0.005 else 1),
            ]
        yield from ({"run": f"run-{n}", **step} for step in steps)


def call(agent, action, args, **more):
    done = {"type": "executed", "agent": agent, "action": action, "args": args, "outcome": "ok"}
    return done | more


def write(path, events):
    chance, now = random.Random(1), datetime(2026, 3, 2, tzinfo=UTC)
    with path.open("w") as file:
        for n, event in enumerate(islice(runs(chance), events)):
            now += timedelta(milliseconds=chance.randrange(1, 2000))
            when = now.isoformat(timespec="milliseconds").replace("+00:00", "Z")
            print(json.dumps({"id": f"e{n}", "time": when, **event}), file=file)


def parse(path):
    began = time.process_time()
    with path.open() as file:
        for line in file:
            json.loads(line)
    return time.process_time() - began


def audit(path, events):
    """The CPU seconds and peak megabytes of the whole command."""
    command = ["-m", "gatekeeper", "audit", path.name, "--policies", "policies.yaml", "--json"]
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen([sys.executable, *command], cwd=path.parent, stdout=output)
        *_, usage = os.wait4(process.pid, 0)
        output.seek(0)
        report = json.load(output)
    assert (report["events"], report["complete"]) == (events, True), report["problems"][:3]
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return usage.ru_utime + usage.ru_stime, megabytes, len(report["findings"])


def run(bench):
    path, small = bench.directory() / "events.ndjson", bench.size(100_000, 2_000)
    path.with_name("policies.yaml").write_text(POLICIES)

    def measure(events, rounds):
        write(path, events)
        found = [(parse(path), *audit(path, events)) for _ in range(1 if bench.quick else rounds)]
        names = ("json_loads_s", "cpu_s", "memory_mb", "findings")
        return dict(zip(names, map(statistics.median, zip(*found, strict=True)), strict=True))

    starting = measure(5, 3)["cpu_s"]
    bench.note("Audit, small", events=small, **(first := measure(small, 3)), starting_s=starting)
    second = measure(10 * small, 1)
    growth = (second["cpu_s"] - starting) / (10 * (first["cpu_s"] - starting))
    bench.note("Audit, large", events=10 * small, **second, growth=growth)
