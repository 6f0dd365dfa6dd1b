"""Signs the log at intervals."""

from gatekeeper.gate.signer import Signer
from gatekeeper.node.service import Service
from gatekeeper.rules.times import SECOND
from gatekeeper.store.store import Store

INTERVAL_MS = 10 * SECOND


class Checkpoints(Service):
    def __init__(self, store: Store, signer: Signer) -> None:
        super().__init__()
        self._clock, self._signer = store.clock, signer
        self._due_ms = self._clock.monotonic_ms()

    async def run_once(self) -> int | None:
        if self._clock.monotonic_ms() >= self._due_ms:
            await self._signer.checkpoint()
            self._due_ms = self._clock.monotonic_ms() + INTERVAL_MS
        return None
