"""Who may approve an effect, who is told of it and when, and what they are told."""

from gatekeeper.rules.change import Notice
from gatekeeper.rules.effect import Effect
from gatekeeper.rules.states import PENDING, State
from gatekeeper.rules.text import counted, listed
from gatekeeper.rules.times import format_duration, format_time
from gatekeeper.rules.world import World


def named(effect: Effect, world: World) -> tuple[str, ...]:
    """The people responsible for an effect."""
    policy = world.rulebook.policies.get(effect.request.action)
    people = world.rulebook.named(policy) if policy else world.rulebook.fallback_people
    return tuple(person for person in people if person != effect.request.agent)


def approvers(effect: Effect, world: World) -> tuple[str, ...]:
    """Nobody approves their own request. Under a two-person rule, a revision is a request."""
    policy = world.rulebook.policies.get(effect.request.action)
    authors = (effect.request.agent, *(effect.revised_by if effect.terms.approvals > 1 else ()))
    people = world.rulebook.approvers(policy) if policy else ()
    return tuple(person for person in people if person not in authors)


def due(effect: Effect, world: World) -> list[str]:
    """Those who should have been told by now, and have not been."""
    steps = _steps(effect, world)
    reached = [person for step in steps[: _steps_reached(effect, world)] for person in step]
    if effect.terms.approvals:
        able = approvers(effect, world)
        if len(set(able).intersection(reached)) < effect.terms.approvals:
            reached += able
    return [person for person in dict.fromkeys(reached) if person not in effect.clearance.told]


def next_escalation_gate_ms(effect: Effect, world: World) -> int | None:
    policy = world.rulebook.policies.get(effect.request.action)
    clearance = effect.clearance
    if not (policy and policy.escalate_after and clearance.first_told) or clearance.opened:
        return None
    reached = _steps_reached(effect, world)
    if reached >= len(_steps(effect, world)):
        return None
    return clearance.first_told.gate_ms + reached * policy.escalate_after


def write(effect: Effect, world: World, person: str, window_left_ms: int) -> Notice:
    return Notice(
        effect=effect.id,
        digest=effect.digest,
        state=effect.state,
        person=person,
        channel=world.rulebook.people[person].channel,
        headline=f"{effect.request.action} {_if_nobody_acts(effect, window_left_ms)}.",
        summary=effect.summary,
        reasons=effect.terms.reasons,
    )


def still_matters(notice: Notice, effect: Effect) -> bool:
    """A notice that asks for nothing any more is not sent."""
    unchanged = effect.pending if notice.state in PENDING else effect.state is notice.state
    return unchanged and notice.digest == effect.digest


def _if_nobody_acts(effect: Effect, window_left_ms: int) -> str:
    terms = effect.terms
    if effect.state is State.IN_DOUBT:
        return "may or may not have happened, and stays in doubt until someone resolves it"
    if effect.state is State.DELIVERED:
        return "was resolved one way, and a late receipt says the other: check with its destination"
    expiry = format_time(effect.expires_ms)
    if terms.approvals:
        return f"needs {counted(terms.approvals, 'approval')}, or it expires at {expiry}"
    if terms.until_opened and not effect.clearance.opened:
        return f"waits for someone to look, or it expires at {expiry}"
    passed = f", given a PASS from {listed(terms.reviewers)}" if terms.reviewers else ""
    return f"leaves in {format_duration(window_left_ms)} unless someone stops it{passed}"


def _steps(effect: Effect, world: World) -> list[list[str]]:
    steps = world.rulebook.escalation(world.rulebook.policies[effect.request.action])
    others = [[person for person in step if person != effect.request.agent] for step in steps]
    return [step for step in others if step]


def _steps_reached(effect: Effect, world: World) -> int:
    policy, clearance = world.rulebook.policies[effect.request.action], effect.clearance
    if policy.escalate_after is None:
        return len(_steps(effect, world))
    if clearance.first_told is None or clearance.opened:
        return 1
    return 1 + max(world.now.gate_ms - clearance.first_told.gate_ms, 0) // policy.escalate_after
