"""Child processes that each have a log, and that end with the stack."""

import signal
import subprocess
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from stack.postgres import free_port
from stack.programs import StackFailed

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_START_SECONDS = 120
_STOP_SECONDS = 20
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A signal waits, so that nothing is started without being noted down to be stopped."""
    came: list[int] = []
    before = {number: signal.signal(number, lambda n, _: came.append(n)) for number in SIGNALS}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if came:
            signal.raise_signal(came[0])


class Processes:
    def __init__(self, logs: Path) -> None:
        self.addresses: dict[str, str] = {}
        self._logs = logs
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def address(self, name: str) -> str:
        """A free one, which is then that service's."""
        return self.addresses.setdefault(name, f"127.0.0.1:{free_port()}")

    def start(self, name: str, command: Sequence[str | Path], env: Mapping[str, str]) -> None:
        with uninterrupted(), self._log(name).open("wb") as log:
            # In a session of its own, so that Ctrl-C reaches it only by way of `stop`.
            self._running[name] = subprocess.Popen(
                command,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def wait_until_ready(self, name: str, path: str) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self._running[name].poll() is None and time.monotonic() < deadline:
            try:
                _DIRECT.open(f"http://{self.addresses[name]}{path}", timeout=5).close()
                return
            except OSError:
                time.sleep(0.2)
        said = self._log(name).read_text(errors="replace")[-3000:]
        raise StackFailed(f"{name} did not become ready. From {self._log(name)}:\n{said}")

    def ended(self) -> list[str]:
        """Those that have ended since the last call."""
        names = [name for name, process in self._running.items() if process.poll() is not None]
        for name in names:
            del self._running[name]
        return names

    def stop(self) -> None:
        for process in self._running.values():
            process.terminate()
        deadline = time.monotonic() + _STOP_SECONDS
        for process in self._running.values():
            try:
                process.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def _log(self, name: str) -> Path:
        return self._logs / f"{name}.log"
