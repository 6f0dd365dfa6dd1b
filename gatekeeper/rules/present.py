"""From what the gate stores to what the outside sees."""

from typing import Any

from gatekeeper.rules import life, masking, messages, people, read_back, views, window
from gatekeeper.rules.access import Actor
from gatekeeper.rules.effect import CALLER, Effect
from gatekeeper.rules.states import State
from gatekeeper.rules.times import to_datetime, to_datetime_or_none
from gatekeeper.rules.world import Freeze, World


def effect_for(actor: Actor, effect: Effect, world: World, *, duplicate: bool = False) -> Any:
    if actor.sees(effect):
        return effect_view(actor, effect, world, duplicate=duplicate)
    message = messages.for_another_agent(effect)
    return {"id": effect.id, "state": effect.state, "duplicate": True, "message": message}


def effect_view(
    actor: Actor, effect: Effect, world: World, *, duplicate: bool = False
) -> views.Effect:
    if window.starts_again(effect, world):  # lifting a freeze rewrites no waiting row either
        ahead = life.advance(effect, world).effect
        effect = ahead if ahead.pending else effect  # no end is told before it is committed
    if not actor.sees_secrets(effect):
        effect = masking.masked(effect, world.rulebook)
    twin = effect.twin if effect.twin and (actor.oversees or not effect.twin.foreign) else None
    request, clearance, decision = effect.request, effect.clearance, effect.decision
    waits, release_at_ms = _waits(effect, world), _release_at_ms(effect, world)
    paused = window.paused(effect, world)
    say = messages.duplicate if duplicate else messages.status
    return views.Effect(
        id=effect.id,
        state=effect.state,
        message=say(effect, waits, None if paused else release_at_ms),
        duplicate=duplicate,
        action=request.action,
        args=request.args,
        run=request.run,
        agent=request.agent,
        reason=request.reason,
        summary=effect.summary,
        destination=effect.terms.destination,
        digest=effect.digest,
        key=effect.key,
        result=effect.result,
        waiting_for=waits,
        held_because=effect.terms.reasons,
        twin=twin.id if twin else None,
        repeat_of=request.repeat_of,
        erased=effect.erased,
        undoes=request.undoes,
        undo=effect.undo,
        reviews={**clearance.unanswered, **clearance.reviews},
        approvals_needed=effect.terms.approvals,
        approved_by=clearance.approved_by,
        revised_by=effect.revised_by,
        decided_by=decision.by if decision else None,
        decided_at=to_datetime(decision.at_ms) if decision else None,
        decision_reason=decision.reason if decision else None,
        paused=paused,
        looking_up=read_back.due_ms(effect, world) is not None,
        people=people.named(effect, world) if actor.oversees else (),
        approvers=people.approvers(effect, world) if actor.oversees else (),
        unreached=people.unreached(effect, world) if actor.oversees else (),
        opened_by=clearance.opened_by if actor.oversees else (),
        attempts=effect.attempt.number if effect.attempt else 0,
        created_at=to_datetime(effect.created_ms),
        release_at=to_datetime_or_none(release_at_ms),
        expires_at=to_datetime(effect.expires_ms),
    )


def freeze_view(freeze: Freeze) -> views.Freeze:
    scope = (freeze.action, freeze.agent, freeze.run)
    return views.Freeze(freeze.id, *scope, freeze.reason, freeze.by, to_datetime(freeze.created_ms))


def can_act(actor: Actor, effect: Effect, world: World) -> bool:
    """Whether a wait on this effect is over."""
    if effect.state is State.READY and effect.terms.destination == CALLER:
        held_back = world.frozen(effect.request) or window.starts_again(effect, world)
        return actor.sees(effect) and not held_back
    return not effect.pending and effect.state is not State.SENDING


def _waits(effect: Effect, world: World) -> tuple[str, ...]:
    """A freeze rewrites no waiting row, so it is looked up here."""
    waits = tuple(wait for wait in effect.waiting_for if wait != "freeze")
    return (*waits, "freeze") if effect.pending and world.frozen(effect.request) else waits


def _release_at_ms(effect: Effect, world: World) -> int | None:
    """When it left, or else the soonest that it can leave with no approval."""
    if not effect.pending:
        return effect.attempt.started_ms if effect.attempt and effect.stands else None
    if "notice" in effect.waiting_for:
        return None
    world = world.at_best() if window.on_socket(effect) else world
    left_ms = window.left_ms(effect, world) if "window" in effect.waiting_for else 0
    return max(world.now.wall_ms + left_ms, effect.retry_at_ms)
