"""Gatekeeper beside its peers and its limits. docs/explanation/performance.md gives the method."""

import argparse
import json
import sys
import time
import traceback
from importlib import import_module
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.processes import Failed

# Each is imported only if it is run, since some need Kafka's or PostgreSQL's packages.
BENCHMARKS = {
    "embedded": "lives:embedded",
    "http": "lives:http",
    "bare-http": "bare_http:run",
    "bare-commits": "bare_commits:run",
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
    with Bench(quick=options.quick, scale=options.scale, only=options.only) as bench:
        for name in options.names or BENCHMARKS:
            module, function = (BENCHMARKS | BY_NAME_ONLY)[name].split(":")
            began = time.monotonic()
            try:
                getattr(import_module(f"benchmarks.{module}"), function)(bench)
            except Exception as error:  # the rest are still worth their minutes
                failures[name] = str(error) if isinstance(error, Failed) else traceback.format_exc()
                print(f"{name} failed: {failures[name]}", file=sys.stderr)
            print(f"({name} took {time.monotonic() - began:.0f} s)", file=sys.stderr)
    if options.json:
        options.json.write_text(json.dumps({"figures": bench.figures, "failures": failures}))
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
