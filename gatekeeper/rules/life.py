"""The life of an effect.

    held <─> ready <─> sending ──> delivered ──> reversed
     │         │          ├──> failed
     └────┬────┘          └──> in_doubt ──> delivered or failed
          └──> stopped, rejected, expired

Each command takes an effect and the world, and returns a `Change`. Most begin with `advance`,
so none acts on a state that time, a freeze or a new policy has already overtaken.
`clearing.py` says what it waits for, and `attempts.py` what comes of sending it.
"""

from msgspec import to_builtins
from msgspec.structs import replace

from gatekeeper.rules import attempts, limits, messages, notices, people, read_back, window
from gatekeeper.rules.change import Change, Notice
from gatekeeper.rules.clearing import end, open_to_people, settle
from gatekeeper.rules.effect import Attempt, Cause, Clearance, Decision, Effect, Receipt, Twin
from gatekeeper.rules.errors import Conflict, Forbidden
from gatekeeper.rules.states import Outcome, State, Verdict
from gatekeeper.rules.times import HOUR, SECOND
from gatekeeper.rules.world import World

CALLER_LEASE_MS = 30 * SECOND
# Heartbeats cannot carry a claim past this, so that a function that hangs reaches a person.
LONGEST_CLAIM_MS = HOUR
# The gate's own lease outlasts the destination's timeout by this much, to store the receipt.
LEASE_MARGIN_MS = 5 * SECOND
# More time ends this long before the expiry, so that an effect which nobody stops still leaves.
_BEFORE_EXPIRY_MS = 10 * SECOND


# Time and circumstance


def accept(effect: Effect, world: World, *, salt: str) -> Change:
    change = Change(effect, new=True)
    _take_arguments(change, world, "requested", effect.request.agent, salt)
    return settle(change, world)


def advance(effect: Effect, world: World) -> Change:
    """Bring an effect up to date with the time, the freezes and the policy now in force."""
    change = Change(effect)
    if effect.pending:
        settle(change, world)
        if not change.records and change.effect.clearance != effect.clearance:
            change.record("rechecked")  # such as after a handover, with nobody new to tell
    elif effect.state is State.SENDING:
        assert effect.attempt is not None
        if not effect.attempt.in_flight:
            attempts.reconsider_retry(change, world, None)
        elif world.now.wall_ms >= effect.attempt.lease_until_ms:
            change.set(attempt=replace(effect.attempt, lapsed=True))
            attempts.doubt(
                change, world, Receipt(Outcome.IN_DOUBT, "no receipt came within the lease")
            )
            change.given(lease_ms=effect.attempt.lease_until_ms - effect.attempt.started_ms)
    elif effect.state is State.IN_DOUBT:
        read_back.wake_if_overdue(change, world)
    return change


def overtaken(effect: Effect, world: World, *, twin: Twin) -> Change:
    """This was asked for in place of `twin`, of which something has since been learnt."""
    change = Change(effect)
    if effect.pending or effect.state is State.SENDING:
        change.set(terms=effect.terms.needing_a_person(twin.why), twin=twin)
        change.note(told_on=(), approved_by=())
        change.record("overtaken", twin=twin.id)
    return settle(change, world) if effect.pending else change


# People


def notice_delivered(effect: Effect, world: World, notice: Notice) -> Change:
    change = Change(effect)
    notices.delivered(change, world, notice)
    return settle(change, world) if effect.pending else change


def notice_failed(effect: Effect, world: World, notice: Notice, why: str) -> Change:
    change = Change(effect)
    notices.failed(change, notice, why)
    return settle(change, world) if effect.pending else change


def open_(effect: Effect, world: World, *, by: str, digest: str | None = None) -> Change:
    """`digest` is what was shown. A look at arguments that have since been revised is no look."""
    change = advance(effect, world)
    if digest in (None, effect.digest):
        notices.look(change, world, by)
    return settle(change, world) if change.effect.pending else change


def extend(
    effect: Effect, world: World, *, by: str, more_ms: int, digest: str | None = None
) -> Change:
    """More time to decide. The window grows, but the expiry stays."""
    change = open_(effect, world, by=by, digest=digest)
    effect = change.effect
    if not effect.pending:
        return change.refuse(messages.conflict("too_late", effect))
    left_ms = window.left_ms(effect, world)
    more_ms = min(more_ms, effect.expires_ms - _BEFORE_EXPIRY_MS - world.now.wall_ms - left_ms)
    if not open_to_people(effect, world):
        change.refuse(messages.conflict("no_window", effect))
    elif more_ms <= 0:
        change.refuse(messages.conflict("no_more_time", effect))
    else:
        change.note(extension=(world.now, left_ms + more_ms))
        change.record("extended", by, digest=effect.digest, more_ms=more_ms)
    return settle(change, world)


def approve(effect: Effect, world: World, *, by: str, digest: str) -> Change:
    change = advance(effect, world)
    effect, clearance = change.effect, change.effect.clearance
    again = by in clearance.approved_by and not (effect.pending and clearance.reopened)
    if digest == effect.digest and again and effect.stands:
        return change  # a second click
    if not effect.pending:
        notices.look(change, world, by)
    if refusal := _cannot_decide(effect, digest):
        return change.refuse(refusal)
    if by not in people.approvers(effect, world):
        return change.refuse(Forbidden(messages.may_not_approve(effect, world, by)))
    notices.look(change, world, by, "approved")
    change.note(approved_by=tuple(dict.fromkeys((*clearance.approved_by, by))), reopened=False)
    change.record("approved", by, digest=digest)
    return settle(change, world)


def stop(effect: Effect, world: World, *, by: str, reason: str | None) -> Change:
    change = advance(effect, world)
    cause = Cause.AGENT if by == effect.request.agent else Cause.PERSON
    no = Decision(cause, world.now.wall_ms, by, reason)
    notices.look(change, world, by, "stopped" if change.effect.pending else None)
    if change.effect.pending:
        return end(change, State.STOPPED, no)
    if change.effect.state is State.STOPPED:
        # Stopping takes one tap, so the reason may follow it.
        if reason and (was := change.effect.decision) and was.by == by and not was.reason:
            change.set(decision=replace(was, reason=reason))
            change.record("explained", by, {"reason": reason})
        # A person's no still counts if the agent withdrew the effect a moment before.
        attempts.remember_no(change, no)
        return change
    return attempts.too_late(change, world, no)


def revise(
    effect: Effect, world: World, *, by: str, digest: str, revision: Effect, salt: str
) -> Change:
    """Take the new arguments of `revision`, and forget all that was said of the old ones."""
    change = advance(effect, world)
    by_agent = by == effect.request.agent
    if refusal := _cannot_decide(change.effect, digest):
        return change.refuse(refusal)
    if by_agent and effect.revised_by:
        return change.refuse(Forbidden("A person has revised this effect, so its agent cannot."))
    if len(effect.earlier_wordings) >= limits.REVISIONS:
        return change.refuse(Conflict(messages.TOO_MANY_REVISIONS, code="too_many_revisions"))
    notices.look(change, world, by, "revised")
    state, revisers = change.effect.state, () if by_agent else (by,)
    fresh = Clearance(extension=effect.clearance.extension)  # no revision takes back more time
    change.effect = revision
    change.set(state=state, clearance=fresh, revised_by=(*effect.revised_by, *revisers))
    if len(people.approvers(change.effect, world)) < revision.terms.approvals:
        change.set(terms=revision.terms.needing_a_person(messages.TOO_FEW_APPROVERS))
    _take_arguments(change, world, "revised", by, salt)
    return settle(change, world)


def resolve(effect: Effect, world: World, *, by: str, outcome: State, note: str) -> Change:
    """A person has found out what happened."""
    change = advance(effect, world)
    if change.effect.state is not State.IN_DOUBT:
        return change.refuse(messages.conflict("not_in_doubt", change.effect))
    notices.look(change, world, by, "resolved")
    return end(change, outcome, Decision(Cause.RESOLUTION, world.now.wall_ms, by, note))


# Reviewers


def review(
    effect: Effect, world: World, *, by: str, verdict: Verdict, digest: str, note: str | None
) -> Change:
    """Each reviewer's latest verdict on the current digest is the one that counts."""
    change = advance(effect, world)
    effect = change.effect
    if by not in effect.terms.reviewers or by in (effect.request.agent, *effect.revised_by):
        return change.refuse(Forbidden(messages.may_not_review(effect, by)))
    current = digest == effect.digest
    no = Decision(Cause.REVIEWER, world.now.wall_ms, by, note)
    if not effect.pending and current and effect.clearance.reviews.get(by) is verdict:
        return change  # a retry of a review that was counted
    if not effect.pending and current and verdict is Verdict.FAIL:
        return attempts.too_late(change, world, no)
    if refusal := _cannot_decide(effect, digest):
        return change.refuse(refusal)
    change.note(reviews={**effect.clearance.reviews, by: verdict})
    change.record("reviewed", by, {"note": note}, outcome=verdict, digest=digest)
    return end(change, State.REJECTED, no) if verdict is Verdict.FAIL else settle(change, world)


# Leaving


def release(
    effect: Effect,
    world: World,
    *,
    lease: str,
    address: str = "",
    account: str = "",
    by: str | None = None,
) -> Change:
    """The last check, and the only way to `sending`. It runs before every attempt."""
    change, now_ms = advance(effect, world), world.now.wall_ms
    if attempts.awaits_attempt(change.effect) and effect.doubt and effect.doubt.address != address:
        attempts.give_up(change, world, "the destination has moved, and may not know the key")
    effect = change.effect
    if not attempts.awaits_attempt(effect) or now_ms < effect.retry_at_ms:
        return change.refuse(messages.conflict("not_ready", effect))
    timing = world.rulebook.destinations.get(effect.terms.destination)
    lease_ms = timing.timeout + LEASE_MARGIN_MS if timing else CALLER_LEASE_MS
    attempt = Attempt(
        number=effect.attempt.number + 1 if effect.attempt else 1,
        lease=lease,
        started_ms=now_ms,
        lease_until_ms=now_ms + lease_ms,
        address=address,
        dedupes_for_ms=(timing and timing.dedupes_for) or 0,
        shape=effect.terms.shape,
        account=account,
        started_gate_ms=world.now.gate_ms,
        lease_until_gate_ms=world.now.gate_ms + lease_ms,
    )
    change.set(attempt=attempt, state=State.SENDING)
    change.record("sending", by, attempt=attempt.number, digest=effect.digest, key=effect.key)
    return change


def heartbeat(effect: Effect, world: World, *, lease: str) -> Change:
    change = advance(effect, world)
    attempt = change.effect.attempt
    if attempt is None or attempt.lease != lease or not change.effect.in_flight:
        return change.refuse(messages.conflict("stale_lease", change.effect))
    until_ms = min(world.now.wall_ms + CALLER_LEASE_MS, attempt.started_ms + LONGEST_CLAIM_MS)
    if until_ms > attempt.lease_until_ms:  # a node whose clock is behind must not shorten it
        change.set(attempt=replace(attempt, lease_until_ms=until_ms))
    return change


# Small steps


def _cannot_decide(effect: Effect, digest: str) -> Conflict | None:
    if not effect.pending:
        return messages.conflict("too_late", effect)
    return messages.conflict("stale_digest", effect) if digest != effect.digest else None


def _take_arguments(change: Change, world: World, type_: str, by: str, salt: str) -> None:
    effect, request = change.effect, change.effect.request
    if thaw_seq := world.thaw_seq(request):  # it was lifted before these came
        change.note(thaw_seq=thaw_seq)
    content = {"args": request.args, "salt": salt, "reason": request.reason}
    content["terms"] = to_builtins(effect.terms)
    related = {"repeat_of": request.repeat_of, "twin": effect.twin and effect.twin.id}
    related |= {"undoes": request.undoes} if request.undoes else {}
    change.record(type_, by, content, digest=effect.digest, key=effect.key, **related)
