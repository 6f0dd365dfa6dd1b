"""Gatekeeper beside its peers and its limits. docs/explanation/performance.md gives the method."""

import argparse
import json
import os
import platform
import signal
import sqlite3
import sys
import time
import traceback
from importlib import import_module
from pathlib import Path

from benchmarks import targets
from benchmarks.bench import Bench, line
from benchmarks.processes import Failed

# Each is imported only as it is run. `audit` is early, since a child's peak memory is never
# reported as less than this process's.
BENCHMARKS = {
    "start": "startup:run",
    "audit": "audit:run",
    "embedded": "lives:embedded",
    "http": "lives:http",
    "dbos": "peers:dbos",
    "langgraph": "peers:langgraph",
    "agent-saga": "peers:agent_saga",
    "temporal": "peers:temporal",
    "bare-http": "bare_http:run",
    "bare-commits": "bare_commits:run",
    "accept": "accept:run",
    "lateness": "lateness:run",
    "burst": "burst:run",
    "kafka": "worker:run",
    "million": "million:run",
}
BY_NAME_ONLY = {"noisy": "noisy:run", "questions": "questions:run"}


def parse():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    names = f"{', '.join(BENCHMARKS)}; and only if named, {', '.join(BY_NAME_ONLY)}"
    parser.add_argument("names", nargs="*", metavar="NAME", help=names)
    parser.add_argument("--quick", action="store_true", help="only see that each one runs")
    parser.add_argument("--scale", type=float, default=1.0, help="multiply each size by this")
    parser.add_argument("--only", choices=["sqlite", "postgresql"], help="use one database")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every figure there too")
    options = parser.parse_args()
    if unknown := set(options.names) - {*BENCHMARKS, *BY_NAME_ONLY}:
        parser.error(f"there is no benchmark {min(unknown)}. There are {names}.")
    if not options.scale > 0:
        parser.error("--scale must be above 0.")
    return options


def main():
    options, failures = parse(), {}
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no server is left behind
    with Bench(quick=options.quick, scale=options.scale, only=options.only) as bench:
        for name in options.names or BENCHMARKS:
            if failure := attempt(bench, name):
                failures[name] = failure
            if options.json:
                document = {"figures": bench.figures, "failures": failures}
                options.json.write_text(json.dumps(document, indent=2))
    print(f"\n{conditions(options)}")
    for table in (targets.table, targets.standings):
        if text := table(bench.figures, whole=not options.names):
            print(f"\n{text}")
    if not options.names:
        lines = "\n".join(line(*each) for each in bench.figures.items())
        print(f"\n<details><summary>Every figure</summary>\n\n{lines}\n\n</details>")
    for name, failure in failures.items():
        print(f"\n`{name}` failed, and counts as not run: {failure.splitlines()[0]}")
    return bool(failures)


def attempt(bench, name):
    """Says why it failed, if it did. The others are still worth their minutes."""
    module, function = (BENCHMARKS | BY_NAME_ONLY)[name].split(":")
    began, failure = time.monotonic(), None
    try:
        getattr(import_module(f"benchmarks.{module}"), function)(bench)
    except Failed as error:
        failure = str(error)
    except Exception as error:
        failure = f"{type(error).__name__}\n{traceback.format_exc()}"
    outcome = f"failed: {failure}" if failure else f"took {time.monotonic() - began:.0f} s"
    print(f"{name} {outcome}", file=sys.stderr)
    return failure


def conditions(options):
    machine = f"{os.cpu_count()} cores, {platform.system()} on {platform.machine()}"
    versions = f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
    small = options.quick or options.scale != 1
    return f"{machine}, {versions}." + " **Not at full size, so no verdict counts.**" * small


if __name__ == "__main__":
    sys.exit(main())
