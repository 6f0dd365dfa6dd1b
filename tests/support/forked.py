"""`python -m MODULE` as a real process, forked as the drill's are.

The tests start hundreds of processes, and importing was most of their time. Those of the README,
the demo and `make stack` still start from nothing.
"""

import runpy
import sys
from functools import partial

from gatekeeper.drill.forks import Fork, preload

preload("tests.support.preloaded")


class Forked(Fork):
    def __init__(self, command, **where):
        super().__init__(partial(_run, [str(word) for word in command]), **where)


def _run(command):
    sys.argv = command
    runpy.run_module(command[0], run_name="__main__", alter_sys=True)
