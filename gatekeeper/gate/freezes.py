"""Freezing and unfreezing."""

from gatekeeper.gate import inputs
from gatekeeper.gate.ids import new_id
from gatekeeper.rules import present, views
from gatekeeper.rules.access import Actor
from gatekeeper.rules.errors import BadInput, NotFound, did_you_mean
from gatekeeper.rules.text import quoted
from gatekeeper.rules.world import Freeze
from gatekeeper.store import admin
from gatekeeper.store.transaction import Transaction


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
    admin.add_freeze(tx, made)
    return present.freeze_view(made)


def unfreeze(tx: Transaction, actor: Actor, given: inputs.One) -> views.Freeze:
    for found in tx.world.freezes:
        if found.id == given.id:
            admin.lift_freeze(tx, found, actor.name)
            return present.freeze_view(found)
    raise NotFound(f"No freeze {quoted(given.id)} is in force.")
