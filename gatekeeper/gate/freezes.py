"""Freezing and unfreezing."""

from dataclasses import replace

from msgspec import structs

from gatekeeper.gate import inputs
from gatekeeper.gate.ids import new_id
from gatekeeper.rules import life, present, views
from gatekeeper.rules.access import Actor
from gatekeeper.rules.errors import BadInput, NotFound, did_you_mean
from gatekeeper.rules.text import quoted
from gatekeeper.rules.world import Freeze
from gatekeeper.store import admin, effects
from gatekeeper.store.transaction import Snapshot, Transaction


def freeze(tx: Transaction, actor: Actor, given: inputs.Freeze) -> views.Freeze:
    actions = tx.world.rulebook.policies
    if given.action is not None and given.action not in actions:
        # A misspelt freeze would look like containment and contain nothing.
        hint = did_you_mean(given.action, actions)
        raise BadInput(
            f"Nothing was frozen: there is no action {quoted(given.action)}.{hint}",
            code="unknown_action",
        )
    scope = (given.action, given.agent, given.run)
    made = Freeze(new_id("fz"), actor.name, given.reason, tx.world.now.wall_ms, *scope)
    tx.freeze(made)
    return present.freeze_view(made)


def unfreeze(tx: Transaction, actor: Actor, given: inputs.One) -> views.Freeze:
    found = _in_force(tx, given.id)
    admin.lift_freeze(tx, found, actor.name)
    return present.freeze_view(found)


def backlog(snapshot: Snapshot, actor: Actor, given: inputs.Backlog) -> views.Backlog:
    """The gate's own rules say what lifting would do, and nothing of that is kept."""
    found, world = _in_force(snapshot, given.id), snapshot.world
    others = tuple(other for other in world.freezes if other is not found)
    thaw = structs.replace(found, lifted_seq=snapshot.log_seq + 1)
    lifted = replace(world, freezes=others, thaws=(*world.thaws, thaw))
    count, ids = effects.backlog(snapshot.connection, found, given.limit)
    snapshot.prefetch(ids)
    items = []
    for effect in filter(None, map(snapshot.readable, ids)):
        change = life.advance(effect, lifted)
        if change.notices:  # the soonest that it can leave is if a notice arrives at once
            change = life.notice_delivered(change.effect, lifted, change.notices[0])
        items.append(present.effect_view(actor, change.effect, lifted))
    return views.Backlog(present.freeze_view(found), count, items)


def _in_force(snapshot: Snapshot, id_: str) -> Freeze:
    for found in snapshot.world.freezes:
        if found.id == id_:
            return found
    raise NotFound(f"No freeze {quoted(id_)} is in force.")
