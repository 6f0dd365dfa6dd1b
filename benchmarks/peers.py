"""The peers, each in an environment of its own under `.venv/peers`, on the work of `lives.py`."""

import contextlib
import subprocess
import sys
from functools import partial
from operator import itemgetter

from benchmarks import lives
from benchmarks.bench import SQLITE
from benchmarks.contenders.driver import DURABLE
from benchmarks.processes import ROOT, Failed, serving
from benchmarks.receiver import receiving
from stack import programs
from stack.postgres import free_port


def dbos(bench):
    tunings = [{"threads": 2, "poll_seconds": 0.5}, {"threads": 8, "poll_seconds": 0.25}]
    _in_process(bench, "DBOS", "dbos", tunings)


def langgraph(bench):
    _in_process(bench, "LangGraph", "langgraph", [{}])  # it polls nothing


def agent_saga(bench):
    tunings = [{"poll_seconds": 0.001}, {"poll_seconds": 0.01}]
    _in_process(bench, "agent-saga", "agent_saga", tunings)


def temporal(bench):
    python = installed("temporal")

    def race(receiver, **tuning):
        with _dev_server(bench.directory()) as (server, address):
            job = {"python": python, "server": address, **tuning}
            return lives.race(bench, "temporal", receiver, {"server": server.pid}, **job)

    _note_the_best(bench, f"Temporal, {SQLITE}", race, [{"eager": False}, {"eager": True}])


def _in_process(bench, name, contender, tunings):
    python = installed(contender)

    def race(database, receiver, **tuning):
        job = {"python": python, "database": database.new(), **tuning}
        return lives.race(bench, contender, receiver, database.pids, **job)

    for database in bench.databases():
        _note_the_best(bench, f"{name}, {database.name}", partial(race, database), tunings)


def _note_the_best(bench, subject, race, tunings):
    """Which setting suits a peer depends on the machine, so each is tried there."""
    results = []
    for tuning in tunings[:1] if bench.quick else tunings:
        with receiving() as receiver:
            results.append(race(receiver, **tuning) | tuning)
    bench.note(subject, **max(results, key=itemgetter("lives_per_second")))


def installed(contender):
    """Its interpreter. The environment is made anew whenever the pinned versions have changed."""
    home, pins = ROOT / ".venv/peers" / contender, ROOT / f"benchmarks/contenders/{contender}.txt"
    python, stamp = home / "bin/python", home / "installed.txt"
    if not stamp.exists() or stamp.read_text() != pins.read_text():
        print(f"Installing {contender} into {home} ...", file=sys.stderr)
        pip = ["pip", "--python", python, "--disable-pip-version-check"]
        for arguments in (
            ["venv", "--clear", "--without-pip", home],
            [*pip, "install", "-r", pins],
        ):
            done = subprocess.run(
                [sys.executable, "-m", *arguments], capture_output=True, text=True
            )
            if done.returncode:
                raise Failed(f"It could not be installed.\n{done.stderr[-3000:]}")
        stamp.write_text(pins.read_text())
    return python


@contextlib.contextmanager
def _dev_server(directory):
    if not (program := programs.find("temporal", "temporalio-cli=1.7.0")):
        raise Failed("Install Temporal's command line, or micromamba to fetch it.")
    port, http = free_port(), free_port()
    command = [program, "server", "start-dev", "--headless", "--log-level=error", "--ip=127.0.0.1"]
    command += [f"--port={port}", f"--http-port={http}", f"--db-filename={directory}/temporal.db"]
    command += [f"--sqlite-pragma={pragma.removeprefix('PRAGMA ')}" for pragma in DURABLE]
    with serving(command, f"http://127.0.0.1:{http}/api/v1/namespaces/default") as server:
        yield server, f"127.0.0.1:{port}"
