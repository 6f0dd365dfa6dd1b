"""What the model is told: what happened, and whether to wait, go on or give up."""

from msgspec.structs import replace

from gatekeeper.rules import limits, masking, people
from gatekeeper.rules.effect import CALLER, Cause, Effect
from gatekeeper.rules.errors import Conflict
from gatekeeper.rules.states import State
from gatekeeper.rules.text import counted, listed, quoted, visible
from gatekeeper.rules.times import format_time
from gatekeeper.rules.waits import in_words
from gatekeeper.rules.world import World

TOO_MANY_REVISIONS = (
    f"This effect has been revised {limits.REVISIONS} times, which is the limit. "
    "Stop it and request another."
)

FOUND = "a look-up found it at its destination"
NOT_FOUND = "a look-up after the destination's delay did not find it"
RESHAPED = "its destination's templates have changed since it was asked for"
TOO_FEW_APPROVERS = "too few people are left who may approve it, so stop it and ask anew"

_NOT_AGAIN = "It did not happen: do not try it again, in these or other words"
_ADVICE = {
    State.HELD: "It has not happened yet: wait or do other work, and do not ask again",
    State.READY: "It has not happened yet: wait, and do not ask again",
    State.SENDING: "Wait for the result, and do not ask again",
    State.DELIVERED: "Go on, and do not do it again",
    State.REVERSED: "Do not do it again",
    State.FAILED: "It did not happen: correct the request or give up",
    State.IN_DOUBT: "Do not try it again: a person will find out",
    State.STOPPED: _NOT_AGAIN,
    State.REJECTED: _NOT_AGAIN,
    State.EXPIRED: "It did not happen: ask again if it is still needed",
}
_CONFLICTS = {
    "too_late": "Too late",
    "not_ready": "It cannot be claimed, so do not act",
    "no_window": "It has no window to lengthen, so stop it or freeze its action instead",
    "no_more_time": "Its window cannot run past its expiry, so stop it or let it go",
    "not_in_doubt": "Only an effect in doubt can be resolved",
    "stale_lease": "That lease is not the live one",
    "stale_digest": "That digest is not the current one: read the effect again, as it may have "
    "been revised",
    "already_completed": "That attempt was already completed with another outcome",
}


def status(effect: Effect, waits: tuple[str, ...], release_at_ms: int | None) -> str:
    return f"{_sentence(_news(effect, waits, release_at_ms))} {_advice(effect)}."


def duplicate(effect: Effect, waits: tuple[str, ...], release_at_ms: int | None) -> str:
    news = _news(effect, waits, release_at_ms)
    return f"{_already_asked(effect)}, so nothing new is sent: {news}. {_if_changed(effect)}"


def for_another_agent(effect: Effect) -> str:
    """Says nothing of the arguments, the result, or what anyone said of them."""
    asked = f"Another agent asked for this act at {format_time(effect.created_ms)} as {effect.id}"
    if effect.state is State.EXPIRED:
        return f"{asked}, which expired unsent. {_ADVICE[State.EXPIRED]}."
    return f"{asked}, which is {effect.state}, so nothing new is sent. {_if_changed(effect)}"


def clash(original: Effect, differs: list[str] | None) -> str:
    how = listed([quoted(name) for name in differs[:20]]) if differs else "other arguments"
    revise = "Revise or stop that one, or if" if differs and original.pending else "If"
    repeat = f"ask with repeat_of={original.id} and a person will decide"
    in_doubt = original.state is State.IN_DOUBT  # see `_if_changed`
    advice = _advice(original) if in_doubt else f"{revise} a second one is really meant, {repeat}"
    return (
        f"{_already_asked(original)}, which is {original.state}, but with "
        f"{'another ' if differs else ''}{how}, so nothing new is sent. {advice}."
    )


def conflict(code: str, effect: Effect) -> Conflict:
    if was := effect.decision:
        reason = masking.blank(was.reason, masking.own_words(effect))
        effect = replace(effect, decision=replace(was, reason=reason))
    news = _sentence(_news(effect, effect.waiting_for, None))
    if effect.late_no and effect.in_flight:
        news += " It will not be tried again."
    return Conflict(f"{_CONFLICTS[code]}. {news}", code=code, id=effect.id, state=effect.state)


def asked_again(successors: list[Effect]) -> str:
    """For a person who stops an effect that has already been replaced."""
    fates = [f"{e.id} ({'now held for an approval' if e.pending else e.state})" for e in successors]
    return f"It has been asked for again, as {listed(fates[:5])}. " if fates else ""


def may_not_approve(effect: Effect, world: World, person: str) -> str:
    able = people.approvers(effect, world)
    instead = f"It can be approved by {listed(able, 'or')}." if able else "Nobody else can."
    if person in (effect.request.agent, *effect.revised_by):
        return f"{person} wrote this request, and nobody approves their own. {instead}"
    return f"The policy for {effect.request.action} does not name {person}. {instead}"


def may_not_review(effect: Effect, reviewer: str) -> str:
    if reviewer in effect.terms.reviewers:
        return f"{reviewer} wrote this request, and nobody reviews their own."
    needed = listed(effect.terms.reviewers) or "nobody"
    return f"{reviewer} is not a reviewer of this effect. It needs a PASS from {needed}."


def _already_asked(effect: Effect) -> str:
    return f"This act was already asked for at {format_time(effect.created_ms)} as {effect.id}"


def _if_changed(effect: Effect) -> str:
    if effect.state is State.IN_DOUBT:  # a repeat now may well be a second payment
        return f"{_advice(effect)}."
    return (
        f"If things have changed since, ask with repeat_of={effect.id} and a person will decide; "
        "otherwise do not ask again."
    )


def _advice(effect: Effect) -> str:
    cause = effect.decision.cause if effect.decision else None
    if cause is Cause.AGENT or (cause is Cause.RESOLUTION and not effect.stands):
        return _ADVICE[State.EXPIRED]
    if effect.state is State.IN_DOUBT and effect.read_back and effect.read_back.due_ms:
        return "Do not try it again: the gate or a person will find out"
    if cause is Cause.POLICY:
        return _ADVICE[State.FAILED]
    if effect.state is State.READY and effect.terms.destination == CALLER:
        return "Claim it, and act only if you win the claim"
    return _ADVICE[effect.state]


def _news(effect: Effect, waits: tuple[str, ...], release_at_ms: int | None) -> str:
    decision, revisers = effect.decision, listed(list(dict.fromkeys(effect.revised_by)))
    it = f"it was revised by {revisers} and" if revisers else "it"
    if decision is None:
        if effect.state is State.SENDING:
            return f"{it} is being sent"
        if waits:
            return f"{it} is held for {_waits(effect, waits, release_at_ms)}"
        return f"{it} is cleared to leave"
    at = format_time(decision.at_ms)
    why = f" ({visible(decision.reason, 500)})" if decision.reason else ""
    if effect.state is State.IN_DOUBT:
        return f"it is unknown whether this happened{why}"
    if effect.state is State.REVERSED:
        return f"{it} was delivered at {at}, and has since been undone"
    if decision.cause is Cause.RESOLUTION:
        return f"{it} was resolved as {effect.state} by {decision.by or 'the gate'} at {at}{why}"
    return {
        State.DELIVERED: f"{it} was delivered at {at}",
        State.FAILED: f"{it} was refused by the destination at {at}{why}",
        State.STOPPED: f"{it} was stopped by {decision.by} at {at}{why}",
        State.REJECTED: f"{it} was rejected by {decision.by or 'the policy'} at {at}{why}",
        State.EXPIRED: f"{it} expired unsent at {at}",
    }[effect.state]


def _waits(effect: Effect, waits: tuple[str, ...], release_at_ms: int | None) -> str:
    until = f" until {format_time(release_at_ms)}" if release_at_ms else ""
    given = len(effect.clearance.approved_by)
    missing = max(effect.terms.approvals - given, 1)
    words = {
        "notice": "a notice to reach a person",
        "window": f"its window{until}",
        "opened": "a person to look",
        "approval": counted(missing, "more approval" if given else "approval"),
    }
    # A budget is among the reasons. The window goes last, or "until" would seem to cover the rest.
    named = sorted((wait for wait in waits if wait != "budget"), key=lambda wait: wait == "window")
    text = listed([in_words(wait, words) for wait in named])
    return f"{text} ({'; '.join(effect.terms.reasons)})" if effect.terms.reasons else text


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."
