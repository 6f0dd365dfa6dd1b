"""What a pending effect waits for, and the moves between states. `life.py` has the commands."""

from msgspec import to_builtins
from msgspec.structs import replace

from gatekeeper.rules import budgets, messages, notices, people, window
from gatekeeper.rules.change import Change
from gatekeeper.rules.effect import Cause, Decision, Effect
from gatekeeper.rules.states import NEVER_SENT, State, Verdict
from gatekeeper.rules.world import World

MOVES: dict[State, set[State]] = {
    State.HELD: {State.READY, *NEVER_SENT},
    # Back to `held` on a freeze, a revision, a stricter policy or a withdrawn PASS.
    State.READY: {State.SENDING, State.HELD, *NEVER_SENT},
    State.SENDING: {State.READY, State.DELIVERED, State.FAILED, State.IN_DOUBT},
    State.IN_DOUBT: {State.DELIVERED, State.FAILED},
    State.DELIVERED: {State.REVERSED},
    # Only when a late receipt shows that a person resolved it wrongly.
    State.FAILED: {State.DELIVERED},
}


def waiting_for(effect: Effect, world: World) -> tuple[str, ...]:
    """The one check. An effect may leave only when this is empty."""
    terms, clearance = effect.terms, effect.clearance
    waits = []
    if open_to_people(effect, world):
        if clearance.notice_delivered is None:
            waits.append("notice")
        if window.left_ms(effect, world):
            waits.append("window")
        if terms.until_opened and clearance.opened is None:
            waits.append("opened")
        if terms.approvals and not approved(effect, world):
            waits += ["approval", "budget"] if clearance.over else ["approval"]
    for reviewer in terms.reviewers:
        if clearance.reviews.get(reviewer) is not Verdict.PASS:
            waits.append(f"review:{reviewer}")
    if effect.request.undoes and not effect.had_turn:
        waits.append("turn")
    if world.quarantined.covers(effect.request):
        waits.append("quarantine")
    if world.frozen(effect.request):
        waits.append("freeze")
    return tuple(waits)


def open_to_people(effect: Effect, world: World) -> bool:
    """It needs a person's time or word, and no approval has ended that."""
    reopened = effect.clearance.reopened
    return effect.terms.involve_a_person and (reopened or not approved(effect, world))


def approved(effect: Effect, world: World) -> bool:
    """All approvals are in, from people who may give them today. That also ends the window."""
    given = effect.clearance.approved_by
    valid = set(given) & set(people.approvers(effect, world)) if given else ()
    return len(valid) >= max(effect.terms.approvals, 1)


def settle(change: Change, world: World) -> Change:
    """Put a pending effect in the state that it has earned."""
    _restart_after_a_freeze(change, world)
    apply_what_is_in_force(change, world)
    effect, now_ms = change.effect, world.now.wall_ms
    if effect.terms.denied:
        return end(
            change, State.REJECTED, Decision(Cause.POLICY, now_ms, None, effect.terms.denied)
        )
    if now_ms >= effect.expires_ms:
        return end(change, State.EXPIRED, Decision(Cause.EXPIRY, now_ms))
    if open_to_people(effect, world):
        notices.tell(change, world)
    waits = waiting_for(change.effect, world)
    if waits != change.effect.waiting_for:
        change.set(waiting_for=waits)
    if waits and effect.state is State.READY:
        move(change, State.HELD, waiting_for=waits)
    elif not waits and effect.state is State.HELD:
        move(change, State.READY)
    return change


def apply_what_is_in_force(change: Change, world: World) -> None:
    _apply_policy_in_force(change, world)
    _apply_templates_in_force(change, world)
    if world.now.wall_ms < change.effect.expires_ms:
        budgets.check(change, world)


def _restart_after_a_freeze(change: Change, world: World) -> None:
    """Nobody watches a window while it is frozen, so it runs again from a new notice."""
    effect = change.effect
    if not window.starts_again(effect, world):
        return
    change.note(thaw_seq=world.thaw_seq(effect.request), thawed=True)
    if effect.terms.hold_ms:
        notices.start_again(change)
        change.note(reopened=True)
        change.record("window_restarted", digest=effect.digest)


def _apply_templates_in_force(change: Change, world: World) -> None:
    """New templates make something else of the same arguments, which nobody has approved."""
    effect, was = change.effect, change.effect.terms
    shape = world.rulebook.shape(was.destination)
    if shape == was.shape or was.denied:
        return
    terms = replace(was, shape=shape)
    if misfit := world.rulebook.misfit(was.destination, effect.request):
        terms = replace(terms, denied=f"{messages.RESHAPED}, and now {misfit}")
    elif messages.RESHAPED not in terms.reasons:
        terms = terms.needing_a_person(messages.RESHAPED)
    change.set(terms=terms)
    change.note(told_on=(), approved_by=())
    change.record("policy_applied", content={"terms": to_builtins(terms)})


def _apply_policy_in_force(change: Change, world: World) -> None:
    """A new policy can tighten an effect's terms. It cannot take back what a person was told."""
    effect, was = change.effect, change.effect.terms
    policy = world.rulebook.all_policies.get(effect.request.action)
    if policy is None:
        terms = replace(was, denied="its action no longer has a policy")
    elif policy.digest == was.policy:
        return
    elif policy.destination != was.destination:
        terms = replace(was, denied="its policy now names another destination")
    else:
        terms = was.tightened(policy.terms_for(effect.request))
        change.set(expires_ms=min(effect.expires_ms, effect.judged_ms + policy.expire))
    change.set(terms=terms)
    if terms.approvals > was.approvals:
        change.note(told_on=())
    change.record("policy_applied", content={"terms": to_builtins(terms)})


def move(
    change: Change,
    state: State,
    by: str | None = None,
    content: dict[str, object] | None = None,
    **data: object,
) -> None:
    assert state in MOVES[change.effect.state], f"{change.effect.state} cannot become {state}"
    change.set(state=state)
    change.record(state.value, by, content, **data)


def end(change: Change, state: State, decision: Decision) -> Change:
    change.set(decision=decision, waiting_for=())
    content = {"reason": decision.reason, "result": change.effect.result}
    move(change, state, decision.by, content, cause=decision.cause)
    return change
