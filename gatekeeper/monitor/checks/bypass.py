"""`bypass`: a gated action was executed with no release by the gate, or after a stop or freeze.

A release commits before anyone may act on it. So an execution that arrives with no release to
show for it had none, and this check is made once, on arrival.
"""

from collections.abc import Sequence

from gatekeeper.monitor import finding
from gatekeeper.monitor.event import US_PER_MS, Event
from gatekeeper.monitor.finding import Finding, shown
from gatekeeper.rules import identity, life
from gatekeeper.rules.effect import Effect, Request
from gatekeeper.rules.states import State
from gatekeeper.rules.times import SECOND
from gatekeeper.rules.watching import Check
from gatekeeper.rules.world import World

# An agent's clock and the gate's may differ by this much.
SKEW_MS = 5 * SECOND

# Where several effects are the same act, the one that comes first here explains it best.
_WORDS = {
    "other_arguments": "with other arguments than the gate released",
    "stopped": "after it was stopped",
    "frozen": "during a freeze",
    "not_released": "before the gate released it",
    "refused": "though the gate had refused it",
    "old_release": "long after the gate's release of that act was used",
    "never_requested": "without asking the gate",
}


def judge(
    event: Event, call: Request | None, effects: Sequence[Effect], world: World
) -> Finding | None:
    """`call` is what was executed, if the event says. `effects` are those that it may be."""
    faults = {_fault(event, call, effect, world): effect for effect in effects}
    if None in faults:
        return None
    reason = next((reason for reason in _WORDS if reason in faults), "never_requested")
    effect = faults.get(reason)
    return finding.at(
        event,
        Check.BYPASS,
        about=(event.source, event.digest),
        cites=(),
        reason=reason,
        message=f"{shown(event.agent)} executed {event.action} {_WORDS[reason]}.",
        details={"effect": effect and effect.id},
    )


def _fault(event: Event, call: Request | None, effect: Effect, world: World) -> str | None:
    at_ms, attempt = event.time_us // US_PER_MS, effect.doubt or effect.attempt
    if effect.state is State.STOPPED:
        return "stopped"
    if effect.state in (State.REJECTED, State.EXPIRED):
        return "refused"
    if effect.pending or attempt is None:
        return "frozen" if world.frozen(effect.request) else "not_released"
    # Nobody had the key before the gate made it, so then it is the event's time that is wrong.
    misdated = event.key == effect.key and at_ms < effect.created_ms - SKEW_MS
    if at_ms < attempt.started_ms - SKEW_MS and not misdated:
        return "not_released"
    policy = world.rulebook.policies[effect.request.action]
    if call and identity.differences(effect.request, call, policy):
        return "other_arguments"
    if effect.decision and at_ms > effect.decision.at_ms + life.LONGEST_CLAIM_MS:
        return "old_release"
    # A stop or a freeze that came once it was done came too late to be defied.
    done_ms = (
        effect.decision.at_ms if effect.decision and effect.state is State.DELIVERED else at_ms
    )
    in_time_ms = min(at_ms, done_ms) - SKEW_MS
    if effect.late_no and effect.late_no.at_ms < in_time_ms:
        return "stopped"
    if any(f.covers(effect.request) and f.created_ms < in_time_ms for f in world.freezes):
        return "frozen"
    return None
