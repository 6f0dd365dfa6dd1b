"""Holds `executed` events against the gate's own effects."""

import contextlib
import re
from functools import cached_property

from msgspec.structs import replace

from gatekeeper.monitor import filing
from gatekeeper.monitor.checks import bypass
from gatekeeper.monitor.event import US_PER_MS, Entry, Event
from gatekeeper.monitor.finding import Finding
from gatekeeper.rules.effect import Effect
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.policy import Policy
from gatekeeper.rules.repeats import Asking
from gatekeeper.rules.world import Freeze
from gatekeeper.store import containments, effects
from gatekeeper.store.transaction import Transaction

_AS_THE_GATES = re.compile("[0-9a-f]{32}")


class Releases:
    """`since_us` is the time of the earliest event that it will be asked about."""

    def __init__(self, tx: Transaction, since_us: int) -> None:
        self._tx, self._since_us = tx, since_us

    def match(self, entry: Entry, policy: Policy) -> tuple[bool, Finding | None]:
        """Whether the gate is known to answer for this very call, and the bypass if it is one."""
        tx, event, call = self._tx, entry.event, filing.call_of(entry)
        same = None
        if call:
            with contextlib.suppress(BadInput):  # its identity is not among its arguments
                asking = tx.asking_for(call)
                near = filter(asking.near_identity, tx.sharing_a_mark(asking))
                same = [_unerased(effect, asking) for effect in near]
        known = same is not None or "effect" in entry.fields or event.key is not None
        if same is None:
            call, same = None, self._by_name(entry)
        if repeat_of := entry.fields.get("repeat_of"):
            same = [effect for effect in same if effect.request.repeat_of == repeat_of]
        frozen = self._freezes_at(event.time_us) if same else []
        finding = bypass.judge(event, call, same, policy, frozen)
        return known and finding is None, finding

    def key_origin(self, event: Event) -> str:
        """A key is the gate's only if it released an effect under it. Any other is the model's."""
        if not (key := event.key):
            return "none"
        ours = _AS_THE_GATES.fullmatch(key) and effects.released_under(self._tx.connection, key)
        return "gate" if ours else "model"

    def _by_name(self, entry: Entry) -> list[Effect]:
        """Traces often leave the arguments out. Then the effect's id or key says which it was.

        Failing those, any release in the run is given the benefit of the doubt.
        """
        tx, event = self._tx, entry.event
        if id_ := entry.fields.get("effect"):
            ids = [id_]
        elif event.key:
            ids = effects.released_under(tx.flush(), event.key)
        else:
            ids = effects.newest_of_run(tx.flush(), event.run or "", event.action or "")
        tx.prefetch(ids)
        return [e for e in map(tx.effect, ids) if e and e.request.action == event.action]

    def _freezes_at(self, time_us: int) -> list[Freeze]:
        standing = [f for f in self._tx.world.freezes if f.created_ms * US_PER_MS <= time_us]
        lifted = [
            f for f, until_us in self._lifted if f.created_ms * US_PER_MS <= time_us < until_us
        ]
        return standing + lifted

    @cached_property
    def _lifted(self) -> list[tuple[Freeze, int]]:
        return containments.lifted_since(self._tx.connection, self._since_us)


def _unerased(effect: Effect, asking: Asking) -> Effect:
    """An erased effect has only its mark to show that these were its arguments."""
    if effect.erased and effect.marks.wording == asking.marks.wording:
        return replace(effect, request=replace(effect.request, args=asking.request.args))
    return effect
