"""Holds an `executed` event against the gate's own effects."""

import contextlib

from gatekeeper.monitor import filing
from gatekeeper.monitor.checks import bypass
from gatekeeper.monitor.event import Entry
from gatekeeper.monitor.finding import Finding
from gatekeeper.rules import intake
from gatekeeper.rules.effect import Effect
from gatekeeper.rules.errors import BadInput
from gatekeeper.store import effects
from gatekeeper.store.transaction import Transaction


def match(tx: Transaction, entry: Entry) -> tuple[bool, Finding | None]:
    """Whether the gate is known to have released this very call, and the bypass if it is one."""
    event = entry.event
    if call := filing.call_of(entry):
        with contextlib.suppress(BadInput):  # its identity is not among its arguments
            asking = intake.asking_for(call, tx.world, tx.secret)
            same = [effect for effect in tx.sharing_a_mark(asking) if asking.near_identity(effect)]
            finding = bypass.judge(event, call, same, tx.world)
            return finding is None, finding
    # Traces often leave the arguments out. Then the effect's id or key says which it was, and
    # failing those, any release in the run is given the benefit of the doubt.
    named = "effect" in entry.fields or event.key is not None
    finding = bypass.judge(event, None, _by_name(tx, entry), tx.world)
    return named and finding is None, finding


def _by_name(tx: Transaction, entry: Entry) -> list[Effect]:
    event, id_ = entry.event, entry.fields.get("effect")
    ids = [id_] if id_ else effects.newest_of_run(tx.flush(), event.run or "", event.action or "")
    tx.prefetch(ids)
    return [
        effect
        for effect in filter(None, map(tx.effect, ids))
        if effect.request.action == event.action and (id_ or event.key in (None, effect.key))
    ]
