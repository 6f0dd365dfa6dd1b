"""What comes of an attempt: its receipt, doubt, retries, and a no that is too late."""

from msgspec.structs import replace

from gatekeeper.rules import messages, notices, read_back
from gatekeeper.rules.change import Change
from gatekeeper.rules.clearing import apply_what_is_in_force, end, move, settle, waiting_for
from gatekeeper.rules.effect import CALLER, Cause, Decision, Effect, Receipt, Sighting
from gatekeeper.rules.states import Outcome, State
from gatekeeper.rules.times import backoff_ms
from gatekeeper.rules.world import World


def awaits_attempt(effect: Effect) -> bool:
    """Between retries a doubtful effect stays `sending`: it is past stopping cleanly."""
    return effect.state is State.READY or (effect.state is State.SENDING and not effect.in_flight)


def complete(
    effect: Effect, world: World, *, lease: str, receipt: Receipt, by: str | None = None
) -> Change:
    """Take an attempt's receipt, even one that comes after its lease."""
    change, latest, outcome = Change(effect), effect.attempt, receipt.outcome
    # Only the gate's own nodes bring receipts for its destinations, so any lease was an attempt.
    doubted = effect.doubt and (effect.doubt.lease == lease or effect.terms.destination != CALLER)
    ends_doubt = outcome is Outcome.DELIVERED and doubted
    if latest:  # a node that was paused may have sent only now, which a look-up must allow for
        latest = replace(
            latest,
            lease_until_ms=max(latest.lease_until_ms, world.now.wall_ms),
            lease_until_gate_ms=max(latest.lease_until_gate_ms, world.now.gate_ms),
        )
    superseded = False
    if latest and latest.lease == lease:
        if latest.outcome is outcome:
            return change  # a retry of a receipt that was taken
        if latest.outcome and not ends_doubt:
            return change.refuse(messages.conflict("already_completed", effect))
        change.set(attempt=replace(latest, outcome=outcome))
    elif doubted and outcome is Outcome.IN_DOUBT:
        superseded = True
        change.set(attempt=latest)
    elif not ends_doubt:
        return change.refuse(messages.conflict("stale_lease", effect))

    if receipt.runaway:
        change.set(runaway=True)
    if superseded or not effect.in_flight:
        _late_receipt(change, world, receipt, by)
    elif outcome is Outcome.DELIVERED:
        _believe(change, world, receipt, by)
    elif outcome is Outcome.IN_DOUBT or effect.doubt:
        doubt(change, world, receipt)
    elif outcome is Outcome.FAILED:
        _believe(change, world, receipt, by)
    else:
        _return_unsent(change, world, receipt)
    change.given(
        earlier_attempt=latest is None or latest.lease != lease,
        retry_after_ms=receipt.retry_after_ms,
        no_retry=not receipt.retry,
        runaway=receipt.runaway,
    )
    return change


def looked_up(effect: Effect, world: World, *, number: int, sighting: Sighting) -> Change:
    """Take a look-up's answer. A person or a late receipt may have settled the effect meanwhile."""
    change = Change(effect)
    proven = read_back.weigh(change, world, number, sighting)
    if proven is None or proven is effect.state:
        return change
    if proven is State.DELIVERED and effect.state in (State.IN_DOUBT, State.FAILED):
        change.set(result=sighting.result)
        end(change, proven, Decision(Cause.RESOLUTION, world.now.wall_ms, None, messages.FOUND))
    elif effect.state is State.IN_DOUBT:
        why = messages.NOT_FOUND
        end(change, proven, Decision(Cause.RESOLUTION, world.now.wall_ms, None, why))
    if effect.state is State.FAILED:
        change.overtakes = "{} was delivered after all"
    if effect.state is not State.IN_DOUBT:
        notices.alert(change, world)
    return change


def _believe(change: Change, world: World, receipt: Receipt, by: str | None) -> None:
    state = State.DELIVERED if receipt.outcome is Outcome.DELIVERED else State.FAILED
    # What was never sent has not been refused, so it may be asked for again.
    cause = Cause.RESOLUTION if receipt.outcome is Outcome.UNSENT else Cause.DESTINATION
    change.set(result=receipt.result)
    end(change, state, Decision(cause, world.now.wall_ms, by, receipt.detail))


def _late_receipt(change: Change, world: World, receipt: Receipt, by: str | None) -> None:
    effect, outcome = change.effect, receipt.outcome
    happened = outcome is Outcome.DELIVERED
    # A no is proof only if it is from the one attempt that may have gone through.
    alone = effect.doubt and effect.attempt and effect.doubt.number == effect.attempt.number
    did_not = alone and outcome in (Outcome.FAILED, Outcome.UNSENT)
    if (happened or did_not) and effect.state in (State.SENDING, State.IN_DOUBT):
        _believe(change, world, receipt, by)
    elif happened and effect.state is State.FAILED:
        _believe(change, world, receipt, by)
        change.overtakes = "{} was delivered after all"
        notices.alert(change, world)
    else:
        change.record("late_receipt", by, {"result": receipt.result}, outcome=outcome)
        read_back.heard_late(change, world)
        if not receipt.retry:
            read_back.end(change, world, receipt.detail)
        # It may have arrived after the look-up that did not find it.
        hasty = effect.state is State.FAILED and effect.read_back and outcome is Outcome.IN_DOUBT
        if hasty:
            change.overtakes = "{} may have been delivered after all"
        if hasty or (did_not and effect.state is State.DELIVERED):
            notices.alert(change, world)


def _return_unsent(change: Change, world: World, receipt: Receipt) -> None:
    if change.effect.terms.destination != CALLER:
        _schedule_retry(change, world, receipt)
    move(change, State.READY, None, {"reason": receipt.detail}, outcome=receipt.outcome)
    if no := change.effect.late_no:
        end(change, State.REJECTED if no.cause is Cause.REVIEWER else State.STOPPED, no)
    else:
        settle(change, world)


def doubt(change: Change, world: World, receipt: Receipt) -> None:
    """Some attempt may have gone through. Now only a 2xx, a look-up or a person settles it."""
    change.set(doubt=change.effect.doubt or change.effect.attempt)
    _schedule_retry(change, world, receipt)
    content = {"reason": receipt.detail, "result": receipt.result}
    change.record("attempt_unsettled", None, content, outcome=receipt.outcome)
    if receipt.outcome is Outcome.FAILED:
        give_up(change, world, f"an attempt may have gone through, then {receipt.detail}")
    elif not receipt.retry:
        give_up(change, world, receipt.detail, look_up=False)
    else:
        reconsider_retry(change, world, receipt.detail)


def reconsider_retry(change: Change, world: World, detail: str | None) -> None:
    """A doubtful effect is retried only while it is cleared and the destination knows its key."""
    apply_what_is_in_force(change, world)
    effect = change.effect
    assert effect.doubt is not None
    timing = world.rulebook.destinations.get(effect.terms.destination)
    # It must have deduped when it may have taken the key, and must still.
    dedupes_for_ms = min(effect.doubt.dedupes_for_ms, (timing and timing.dedupes_for) or 0)
    if timing is None or not dedupes_for_ms:
        return give_up(change, world, detail)
    # The destination forgets by its own clock, however ours is set.
    latest = world.at_latest(effect.doubt)
    retry_ms = latest.now.wall_ms + max(effect.retry_at_ms - world.now.wall_ms, 0)
    if effect.late_no:
        give_up(change, world, f"{effect.late_no.by} ended the retries")
    elif world.frozen(effect.request):
        give_up(change, world, "a freeze ended the retries")
    elif effect.terms.denied or waiting_for(effect, latest):
        give_up(change, world, "it is no longer cleared, which ended the retries")
    elif retry_ms >= effect.expires_ms:
        give_up(change, world, "it expired before a retry got an answer")
    elif retry_ms + timing.timeout > effect.doubt.started_ms + dedupes_for_ms:
        give_up(change, world, "no retry got an answer while the destination still dedupes")
    return None


def give_up(change: Change, world: World, why: str | None, *, look_up: bool = True) -> None:
    end(change, State.IN_DOUBT, Decision(Cause.DESTINATION, world.now.wall_ms, None, why))
    if look_up:
        read_back.start(change, world)
    else:
        notices.alert(change, world)


def too_late(change: Change, world: World, no: Decision) -> Change:
    """A no cannot recall an attempt, but it does prevent the next one."""
    remember_no(change, no)
    if awaits_attempt(change.effect):
        reconsider_retry(change, world, None)
    return change.refuse(messages.conflict("too_late", change.effect))


def remember_no(change: Change, no: Decision) -> None:
    """Keep the first no that came too late, so that no retry or rewording gets round it."""
    effect = change.effect
    first = effect.no_at_ms is None or (effect.withdrawn and effect.late_no is None)
    if first and (no.cause is not Cause.AGENT or effect.stands):
        change.set(late_no=no)
        change.overtakes = None if effect.stands else "it replaces {}, which was turned down"
        change.record("too_late", no.by, {"reason": no.reason}, cause=no.cause)


def _schedule_retry(change: Change, world: World, receipt: Receipt) -> None:
    assert change.effect.attempt is not None
    pause_ms = max(backoff_ms(change.effect.attempt.number), receipt.retry_after_ms)
    change.set(retry_at_ms=world.now.wall_ms + pause_ms)
