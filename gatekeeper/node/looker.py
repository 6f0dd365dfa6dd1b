"""Looks up one destination's effects in doubt. It takes no place from those being sent."""

from functools import partial

from gatekeeper.destinations import ReadsBack
from gatekeeper.gate.effects import apply
from gatekeeper.node.service import Service, for_each, report, write_patiently
from gatekeeper.rules import attempts, read_back
from gatekeeper.rules.effect import Effect, Seen, Sighting
from gatekeeper.rules.rulebook import Contract
from gatekeeper.store import effects
from gatekeeper.store.store import Store
from gatekeeper.store.transaction import Transaction

# A destination that leaves much in doubt is likely to be struggling already.
_AT_ONCE = 4


class Looker(Service):
    def __init__(self, store: Store, name: str, destination: ReadsBack, contract: Contract) -> None:
        super().__init__()
        self._store, self._name = store, name
        self._destination, self._contract = destination, contract

    async def run_once(self) -> int | None:
        if (room := _AT_ONCE - len(self.jobs)) <= 0:
            return None
        begun, due_ms = await self._store.write(partial(self._begin, room))
        for effect in begun:
            self.start_job(self._look_up(effect))
        return due_ms

    def _begin(self, room: int, tx: Transaction) -> tuple[list[Effect], int | None]:
        if self._outdated(tx):
            return [], None  # left to the node whose configuration is in force
        now_ms, begun = tx.world.now.wall_ms, []
        address, account = self._destination.address, self._destination.account
        queue = effects.to_look_up(tx.flush(), self._name, room)

        def take(effect: Effect) -> None:
            change, taken = read_back.begin(effect, tx.world, address=address, account=account)
            tx.apply(change, due=True)
            if taken:
                begun.append(change.effect)

        for_each(tx, [id_ for id_, at_ms in queue if at_ms <= now_ms], take)
        return begun, max(queue[0][1] - now_ms, 0) if queue else None

    def _outdated(self, tx: Transaction) -> bool:
        contract = tx.world.rulebook.destinations.get(self._name)
        return contract is None or contract.document != self._contract.document

    async def _look_up(self, effect: Effect) -> None:
        assert effect.read_back is not None
        number = effect.read_back.number
        try:
            sighting = await self._destination.look_up(effect)
        except Exception as error:
            report(f"The destination {self._name} broke looking up {effect.id}", error)
            sighting = Sighting(Seen.UNCLEAR, f"the look-up raised {type(error).__name__}")

        def store(tx: Transaction) -> None:
            current, seen = tx.effect(effect.id), sighting
            assert current is not None
            if seen.seen is Seen.NOT_FOUND and self._outdated(tx):
                seen = Sighting(Seen.UNCLEAR, "the configuration changed during the look-up")
            apply(tx, attempts.looked_up(current, tx.world, number=number, sighting=seen))

        await write_patiently(self._store, store, about=effect.id)
