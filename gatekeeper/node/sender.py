"""Sends ready effects to one destination."""

import asyncio
from concurrent.futures import Future
from functools import partial

from gatekeeper.destinations import Destination, ReadsBack, Runaway
from gatekeeper.gate.effects import apply
from gatekeeper.gate.ids import new_id
from gatekeeper.node.service import Service, for_each, logger, report, write_patiently
from gatekeeper.rules import attempts, life
from gatekeeper.rules.effect import Effect, Receipt
from gatekeeper.rules.rulebook import Contract
from gatekeeper.rules.states import Outcome
from gatekeeper.rules.templates import Unfit
from gatekeeper.store import send_queue
from gatekeeper.store.store import Store
from gatekeeper.store.transaction import Transaction


class Sender(Service):
    def __init__(
        self, store: Store, name: str, destination: Destination, contract: Contract
    ) -> None:
        super().__init__()
        self._store, self._name, self.destination = store, name, destination
        self._contract, self._warned, self._closed = contract, False, False
        self._last_agent, self._released_ms = "", 0
        self._account = destination.account if isinstance(destination, ReadsBack) else ""

    async def run_once(self) -> int | None:
        # Only what can be sent at once is released: until then, it can still be stopped.
        room = self.destination.concurrency - len(self.jobs)
        if room <= 0:
            return None
        released, due_ms = await self._store.write(partial(self._release, room))
        for effect in released:
            self.start_job(self._send(effect, self._released_ms))
        return due_ms

    async def close(self) -> None:
        self._closed = True
        await self.destination.close()

    def _release(self, room: int, tx: Transaction) -> tuple[list[Effect], int | None]:
        if self._outdated(tx):
            return [], None
        now_ms = tx.world.now.wall_ms
        queue = send_queue.next_for(tx.flush(), self._name, room, now_ms, self._last_agent)
        self._last_agent = queue.last_agent  # only whose turn it is, so a rollback does no harm
        released, self._released_ms = [], self._store.clock.monotonic_ms()

        def last_check(effect: Effect) -> None:
            lease, address = new_id("lease"), self.destination.address
            change = life.release(
                effect, tx.world, lease=lease, address=address, account=self._account
            )
            tx.apply(change, due=True)
            if not change.refusal:
                released.append(change.effect)

        for_each(tx, queue.due, last_check)
        return released, queue.wait_ms

    def _outdated(self, tx: Transaction) -> bool:
        """This node would send what was not cleared, outlast its lease, or retry in false hope.

        What dedupes by the newer files may be another host than the one that this node has.
        """
        own, in_force = self._contract, tx.world.rulebook.destinations.get(self._name)
        if in_force is None or (
            in_force.shape == own.shape
            and in_force.timeout >= own.timeout
            and (in_force.dedupes_for or 0) <= (own.dedupes_for or 0)
        ):
            return False
        if not self._warned:
            self._warned = True
            logger.error(
                "Another node has changed the templates, the timeout or the deduping of %s, so "
                "this one sends nothing there. Reload it with the same files.",
                self._name,
            )
        return True

    async def _send(self, effect: Effect, released_ms: int) -> None:
        try:
            await self._keep(effect, await self._attempt(effect, released_ms))
        except Runaway as runaway:
            why = "it timed out, and may still be running"
            try:
                await self._keep(effect, Receipt(Outcome.IN_DOUBT, why, runaway=True))
            finally:
                loop = asyncio.get_running_loop()
                runaway.late.add_done_callback(partial(self._ended_late, loop, effect))

    def _ended_late(
        self, loop: asyncio.AbstractEventLoop, effect: Effect, late: Future[Receipt]
    ) -> None:
        if (receipt := late.result()).outcome is Outcome.DELIVERED:
            logger.warning("%s delivered %s after its timeout.", self._name, effect.id)
            if not self._closed:
                loop.call_soon_threadsafe(lambda: self.start_job(self._keep(effect, receipt)))

    async def _keep(self, effect: Effect, receipt: Receipt) -> None:
        assert effect.attempt is not None
        lease = effect.attempt.lease

        def store(tx: Transaction) -> None:
            current = tx.effect(effect.id)
            assert current is not None
            apply(tx, attempts.complete(current, tx.world, lease=lease, receipt=receipt))

        await write_patiently(self._store, store, about=effect.id)

    async def _attempt(self, effect: Effect, released_ms: int) -> Receipt:
        assert effect.attempt is not None
        clock = self._store.clock  # one can be set back, and the other misses a suspend
        since_ms = clock.wall_ms() - effect.attempt.started_ms, clock.monotonic_ms() - released_ms
        if max(since_ms) >= life.LEASE_MARGIN_MS:
            # The attempt could outlive its lease, and arrive after a person has resolved it.
            return Receipt(Outcome.UNSENT, "this node was paused before it could send")
        try:
            return await self.destination.send(effect)
        except Runaway:
            raise
        except Unfit as error:
            return Receipt(Outcome.FAILED, f"nothing was sent, because {error}")
        except Exception as error:
            report(f"The destination {self._name} broke on {effect.id}", error)
            return Receipt(Outcome.IN_DOUBT, f"the attempt raised {type(error).__name__}")
