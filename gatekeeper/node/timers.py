"""Ends windows, escalates, expires effects and lapses leases. It also keeps the gate clock."""

from gatekeeper.node.service import Service, for_each
from gatekeeper.rules import life
from gatekeeper.store import effects
from gatekeeper.store.store import Store
from gatekeeper.store.transaction import Transaction

# Small enough that a stop, which waits for at most one pass, is still answered at once.
_PASS = 64


class Timers(Service):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store

    async def run_once(self) -> int | None:
        # Urgent, so that a long queue of requests does not look like downtime.
        due_ms, began_ms = await self._store.write(self._pass, urgent=True)
        committing_ms = self._store.clock.monotonic_ms() - began_ms
        return None if due_ms is None else max(due_ms - committing_ms, 0)

    def _pass(self, tx: Transaction) -> tuple[int | None, int]:
        began_ms = self._store.clock.monotonic_ms()
        return _advance_what_is_due(tx), began_ms


def _advance_what_is_due(tx: Transaction) -> int | None:
    now = tx.world.now
    due = effects.due(tx.flush(), now, _PASS)
    for_each(tx, due, lambda effect: tx.apply(life.advance(effect, tx.world), due=True))
    wall_ms, gate_ms, unsettled = effects.next_due(tx.flush())
    # The clock is stored only while something is timed by it, so an idle gate writes nothing.
    tx.saves_head |= gate_ms is not None or unsettled
    timers = ((wall_ms, now.wall_ms), (gate_ms, now.gate_ms))
    return min((max(at - now_ms, 0) for at, now_ms in timers if at is not None), default=None)
