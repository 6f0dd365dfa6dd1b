"""How long the command line and the client take to start, on the wall clock."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

COMMANDS = {
    "help_ms": [Path(sys.executable).with_name("gatekeeper"), "--help"],
    "import_ms": [sys.executable, "-c", "from gatekeeper import Client"],
    "bare_python_ms": [sys.executable, "-c", "pass"],
}


def run(bench):
    # As after an install, the modules are compiled: the first round sees to that, and is dropped.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}

    def ms(command):
        began = time.perf_counter()
        subprocess.run(command, env=env, stdout=subprocess.DEVNULL, check=True)
        return 1000 * (time.perf_counter() - began)

    _, *rounds = ([*map(ms, COMMANDS.values())] for _ in range(1 + bench.size(9, 1)))
    medians = map(statistics.median, zip(*rounds, strict=True))
    bench.note("Start", **dict(zip(COMMANDS, medians, strict=True)))
