"""When the gate must next look at an effect. A waiting effect costs a row, not a task."""

from dataclasses import dataclass

from gatekeeper.rules import life, notices
from gatekeeper.rules.effect import CALLER, Effect
from gatekeeper.rules.world import World


@dataclass(frozen=True, slots=True)
class Schedule:
    due_wall_ms: int | None = None  # expiry, or the end of a lease
    due_gate_ms: int | None = None  # the end of the window, or an escalation
    send_at_ms: int | None = None  # the next attempt, if the gate makes it


def schedule(effect: Effect, world: World) -> Schedule:
    if effect.in_flight:
        assert effect.attempt is not None
        return Schedule(due_wall_ms=effect.attempt.lease_until_ms)
    if life.awaits_attempt(effect):
        ours = effect.terms.destination != CALLER
        # In order of asking, so that a steady stream of new effects cannot starve a retry.
        send_at_ms = max(effect.retry_at_ms, min(effect.judged_ms, world.now.wall_ms))
        return Schedule(effect.expires_ms, send_at_ms=send_at_ms if ours else None)
    if not effect.pending:
        return Schedule()
    timers = []
    if "window" in effect.waiting_for and effect.clearance.notice_delivered:
        timers.append(world.now.gate_ms + life.window_left_ms(effect, world))
    if (escalation := notices.next_escalation_gate_ms(effect, world)) is not None:
        timers.append(escalation)
    return Schedule(effect.expires_ms, min(timers, default=None))
