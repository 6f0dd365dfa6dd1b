"""`make stack`: the whole stack as local processes, until Ctrl-C."""

import argparse
import shutil
import signal
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from gatekeeper.rules.errors import GatekeeperError
from stack.kafka import KafkaFailed
from stack.processes import SIGNALS
from stack.programs import StackFailed
from stack.services import Stack


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m stack", description=__doc__)
    parser.add_argument("directory", nargs="?", default=".", help="where .stack/ is kept")
    state = Path(parser.parse_args().directory).absolute() / ".stack"
    state.mkdir(mode=0o700, parents=True, exist_ok=True)
    for number in SIGNALS:
        signal.signal(number, _interrupt)
    try:
        with suppress(KeyboardInterrupt), ExitStack() as ending:
            ending.enter_context(FileLock(state / "lock", timeout=0))
            _run(state, ending)
    except Timeout:
        sys.exit(f"A stack is running from {state} already. Stop it first.")
    except (StackFailed, KafkaFailed, GatekeeperError) as error:
        sys.exit(str(error))
    print("Stopped.", file=sys.stderr)


def _run(state: Path, ending: ExitStack) -> None:
    # The database is new each time, so the last run's tokens and key are of no use.
    for old in state.iterdir():
        if old.is_dir():
            shutil.rmtree(old)
        elif old.name != "lock":
            old.unlink()
    print("Starting. The first run also fetches Kafka and Prometheus.", file=sys.stderr)
    stack = Stack(state, ending)
    places = stack.start() | {"tokens": str(state / "tokens"), "logs": str(state / "logs")}
    for name, place in places.items():
        print(f"{name:11} {place}")
    print(f"Ready. In another shell: source {state / 'env'}. Ctrl-C stops it all.", flush=True)
    while True:
        time.sleep(0.5)
        for name in stack.processes.ended():
            print(f"{name} has ended, and the rest go on. See its log.", file=sys.stderr)


def _interrupt(*_: object) -> None:
    for number in SIGNALS:  # a second one must not cut the stopping short
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


if __name__ == "__main__":
    main()
