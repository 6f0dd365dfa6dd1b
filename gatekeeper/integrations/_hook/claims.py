"""A claim between the hook before a call and the hook after it, which are different processes.

It is a file, and a small process keeps its lease alive for as long as the file is there.
"""

import asyncio
import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import msgspec
from msgspec import Struct

from gatekeeper.client.clients import AsyncClient
from gatekeeper.integrations._hook.remote import connect
from gatekeeper.integrations._hook.stdin import Input
from gatekeeper.rules import exact
from gatekeeper.rules.errors import GatekeeperError, Unavailable
from gatekeeper.rules.views import Claim

LONGEST_CALL_SECONDS = 600.0
_KEPT_SECONDS = 7 * 24 * 3600  # until then, a late report still settles the doubt


class Lease(Struct, frozen=True):
    effect: str
    lease: str
    seconds: float


class ClaimFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def of(cls, call: Input) -> "ClaimFile":
        """Named by the arguments too, so a call that ran with others finds no claim."""
        state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
        # Not `args`: a command can change the directory that the agent reports.
        parts = [call.session_id, call.tool_use_id, call.tool_name, call.tool_input]
        return cls(Path(state, "gatekeeper/claims", exact.digest(exact.by_value(parts))).absolute())

    def save(self, claim: Claim) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.write_bytes(exact.dumps(Lease(claim.id, claim.lease, claim.lease_seconds)))
        for other in self.path.parent.iterdir():
            with contextlib.suppress(OSError):
                if other.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    other.unlink()

    def keep_alive(self) -> None:
        # -P, since the working directory is the agent's to write, and must not supply modules.
        command = [sys.executable, "-P", "-m", __name__, str(self.path)]
        quiet = subprocess.DEVNULL  # the agent waits until the hook's pipes are closed
        subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)  # noqa: S603

    def read(self) -> Lease | None:
        try:
            return msgspec.json.decode(self.path.read_bytes(), type=Lease)
        except (OSError, msgspec.DecodeError):
            return None

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            self.path.unlink()


async def keep(gate: AsyncClient, file: ClaimFile, most_seconds: float) -> None:
    """After `most_seconds` the lease is left to lapse, and a person is told of the doubt."""
    held, end = file.read(), time.monotonic() + most_seconds
    with contextlib.suppress(GatekeeperError):  # completed, or lapsed
        while held and file.read() == held and time.monotonic() < end:
            with contextlib.suppress(Unavailable):
                await gate.heartbeat(held.effect, lease=held.lease)
            await asyncio.sleep(held.seconds / 6)


if __name__ == "__main__":
    asyncio.run(keep(connect(), ClaimFile(Path(sys.argv[1])), LONGEST_CALL_SECONDS))
