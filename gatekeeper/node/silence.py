"""Notices when a source that should report falls silent."""

from gatekeeper.gate import silence
from gatekeeper.node.service import Service
from gatekeeper.store.store import Store


class SilenceWatch(Service):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._idle_at_epoch: int | None = None

    async def run_once(self) -> int | None:
        force = self._store.in_force
        if force and force.epoch == self._idle_at_epoch:
            return None
        due_ms = await self._store.write(silence.listen)
        if force and not any(source.silent_after for source in force.rulebook.sources.values()):
            self._idle_at_epoch = force.epoch
        return due_ms
