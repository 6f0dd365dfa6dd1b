"""The processes that a benchmark starts, and the CPU time that they take."""

import contextlib
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import psutil

ROOT = Path(__file__).parent.parent
_START_SECONDS = 120
_STOP_SECONDS = 20
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Failed(Exception):
    """A measurement cannot be trusted, or could not be made."""


def module(name, *arguments, python=sys.executable):
    return [python, "-m", name, *map(str, arguments)]


def fetch(url):
    with _DIRECT.open(url, timeout=30) as answer:
        return answer.read()


@contextlib.contextmanager
def started(command, *, piped=False):
    """A failure inside the block is told with the end of what the process said."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        output = subprocess.PIPE if piped else log
        with subprocess.Popen(command, cwd=ROOT, stdout=output, stderr=log, text=True) as process:
            try:
                yield process
            except Failed as failure:
                log.seek(0)
                raise Failed(f"{failure}\n{log.read()[-3000:]}".strip()) from None
            finally:
                process.terminate()
                try:
                    process.wait(_STOP_SECONDS)
                except subprocess.TimeoutExpired:
                    process.kill()


@contextlib.contextmanager
def serving(command, ready_url):
    with started(command) as process:
        deadline = time.monotonic() + _START_SECONDS
        while not _answers(ready_url):
            if process.poll() is not None or time.monotonic() > deadline:
                raise Failed(f"Nothing became ready at {ready_url}.")
            time.sleep(0.02)
        yield process


def _answers(url):
    try:
        fetch(url)
    except OSError:
        return False
    return True


def cpu_seconds(pid):
    """Of a process and all under it, those that have ended too."""
    total, top = 0.0, psutil.Process(pid)
    for process in (top, *top.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total
