"""A rewind: what is to be done with each effect in its scope, and the changes that do it."""

from collections.abc import Sequence
from dataclasses import replace as copy_of
from enum import StrEnum

from msgspec.structs import replace

from gatekeeper.rules import intake, masking, notices, repeats
from gatekeeper.rules.change import Change, Kind
from gatekeeper.rules.clearing import move, settle
from gatekeeper.rules.effect import CALLER, Effect, Request, Value
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.repeats import Asking, New
from gatekeeper.rules.states import State
from gatekeeper.rules.text import listed
from gatekeeper.rules.times import format_duration
from gatekeeper.rules.undo import Undo
from gatekeeper.rules.world import World


class Scope(Value, frozen=True):
    run: str | None = None
    agent: str | None = None
    action: str | None = None
    since_ms: int | None = None
    until_ms: int | None = None
    incident: str | None = None


class Rewind(Value, frozen=True):
    id: str
    by: str
    scope: Scope
    freeze: str
    created_ms: int
    ended_ms: int | None = None


class Fate(StrEnum):
    """Where a step is. A plan has the first three; only the last four are ends."""

    TO_STOP = "to_stop"
    SENDING = "sending"
    TO_UNDO = "to_undo"
    UNDOING = "undoing"
    STOPPED = "stopped"
    NEVER_SENT = "never_sent"
    UNDONE = "undone"
    IN_LEDGER = "in_ledger"


UNDER_WAY = (Fate.TO_STOP, Fate.SENDING, Fate.TO_UNDO, Fate.UNDOING)


class Why(StrEnum):
    """Why something is in the ledger."""

    NO_UNDO = "no_undo"
    NO_DESTINATION = "no_destination"
    TOO_LATE = "too_late"
    IN_DOUBT = "in_doubt"
    ERASED = "erased"
    OUTSIDE = "outside"
    DELIVERED_LATER = "delivered_later"
    TICKED_OFF = "ticked_off"
    UNDO_IMPOSSIBLE = "undo_impossible"
    UNDO_FAILED = "undo_failed"
    UNDO_IN_DOUBT = "undo_in_doubt"


# The plan promised that these would be undone, or did not have them, so people are told.
_SURPRISES = {Why.UNDO_FAILED, Why.UNDO_IN_DOUBT, Why.DELIVERED_LATER}


class Step(Value, frozen=True):
    fate: Fate
    why: Why | None = None
    detail: str | None = None


OUTSIDE = Step(Fate.IN_LEDGER, Why.OUTSIDE, "it was done outside the gate")
BROKE = Step(Fate.IN_LEDGER, Why.UNDO_FAILED, "the gate failed on it, and its own log says why")
TICKED_OFF = Step(Fate.IN_LEDGER, Why.TICKED_OFF, "it has been put right by hand, and ticked off")
DELIVERED_LATER = Step(
    Fate.IN_LEDGER, Why.DELIVERED_LATER, "it was found delivered later: rewind again to undo it"
)


def step_for(effect: Effect, undo: Effect | None, world: World, secret: bytes) -> Step:
    """What a rewind has to do next with an effect, whose undo may be under way."""
    if effect.pending:
        return Step(Fate.TO_STOP)
    if not effect.stands:
        return Step(Fate.STOPPED if effect.state is State.STOPPED else Fate.NEVER_SENT)
    if effect.state is State.SENDING:
        return Step(Fate.SENDING)
    if effect.state is State.IN_DOUBT:
        return _ledger(Why.IN_DOUBT, "it may or may not have happened: find out, and resolve it")
    if effect.state is State.REVERSED:
        return Step(Fate.UNDONE)
    return _after(undo) if undo else _obstacle(effect, world, secret) or Step(Fate.TO_UNDO)


def asking_to_undo(effect: Effect, world: World, secret: bytes, *, by: str, run: str) -> Asking:
    undo = _undo_of(effect, world)
    assert undo is not None
    reason = f"To undo {effect.id}."
    request = Request(undo.action, undo.arguments(effect), by, run, reason, undoes=effect.id)
    return intake.asking_for(request, world, secret)


def already_undoing(effect: Effect, asking: Asking, earlier: Sequence[Effect]) -> Effect | None:
    """The very same act, if someone did it after the effect left, and it is not being undone."""
    assert effect.attempt is not None
    for other in earlier:
        if (
            other.state in (State.SENDING, State.IN_DOUBT, State.DELIVERED)
            and other.id != effect.id
            and other.request.undoes is None
            and other.undo is None
            and other.created_ms > effect.attempt.started_ms
            and asking.same_identity(other)
            and other.marks.wording == asking.marks.wording  # as sent, not before a revision
        ):
            return other
    return None


def request_undo(
    effect: Effect,
    asking: Asking,
    earlier: Sequence[Effect],
    world: World,
    *,
    id_: str,
    salt: str,
    secret: bytes,
) -> Change:
    """Always a new effect. Where the gate has seen its act before, a person must approve it."""
    if not isinstance(repeats.judge(asking, earlier), New):
        latest = max(filter(asking.same_identity, earlier), key=lambda other: other.generation)
        asking = copy_of(asking, request=replace(asking.request, repeat_of=latest.id))
    if undo := _undo_of(effect, world):
        inherited = undo.secret(masking.secret_paths(effect, world.rulebook))
        inherited += undo.echoes(effect, masking.masked(effect, world.rulebook))
        asking = copy_of(asking, also_secret=inherited)
    change = intake.request(asking, earlier, world, id_=id_, salt=salt, secret=secret)
    assert change.new
    return change


def watch(effect: Effect, undo: Effect | None = None) -> Change:
    """Mark it, so that each change of its state makes its step due."""
    change = Change(effect)
    if not effect.in_rewind or undo:
        change.set(in_rewind=True, undo=undo.id if undo else effect.undo)
    return change


def give_turn(undo: Effect, world: World) -> Change:
    change = Change(undo)
    if undo.request.undoes and undo.pending and not undo.had_turn:
        change.set(had_turn=True)
        change.record("turn_came")
        settle(change, world)
    return change


def reverse(effect: Effect, undo: Effect) -> Change:
    """Its `decision` stays, since that says when it was delivered."""
    change = Change(effect)
    change.set(undo=undo.id)
    move(change, State.REVERSED, undo.request.agent, undo=undo.id)
    return change


def not_undone(
    effect: Effect, world: World, rewind: Rewind, step: Step, undo: str | None
) -> Change:
    change = Change(effect)
    change.record(
        "not_undone", None, {"reason": step.detail}, rewind=rewind.id, why=step.why, undo=undo
    )
    if step.why in _SURPRISES:
        notices.alert(change, world, Kind.NOT_UNDONE, also=rewind.by)
    return change


def _undo_of(effect: Effect, world: World) -> Undo | None:
    """By the policy in force, so that an `undo` can be added during an incident."""
    policy = world.rulebook.policies.get(effect.request.action)
    return policy.undo if policy else None


def _after(undo: Effect) -> Step:
    if undo.state is State.DELIVERED:
        asked = undo.earlier_wordings[:1] if undo.request.undoes else ()
        if asked and asked != (undo.marks.wording,):
            why = f"its undo {undo.id} was revised before it left, so some of it may still stand"
            return _ledger(Why.UNDO_FAILED, why)
        return Step(Fate.UNDONE)
    if undo.state is State.IN_DOUBT:
        return _ledger(
            Why.UNDO_IN_DOUBT, f"its undo {undo.id} is in doubt: find out, and resolve it"
        )
    if undo.pending or undo.state is State.SENDING:
        return Step(Fate.UNDOING)
    return _ledger(Why.UNDO_FAILED, f"its undo {undo.id} ended as {undo.state}")


def _obstacle(effect: Effect, world: World, secret: bytes) -> Step | None:
    undo = _undo_of(effect, world)
    if undo is None:
        return _ledger(Why.NO_UNDO, "its policy has no undo")
    policy = world.rulebook.policies.get(undo.action)
    if policy is None or policy.destination == CALLER:
        return _ledger(
            Why.NO_DESTINATION, f"{undo.action} has no destination that the gate performs"
        )
    if undo.within is not None and world.now.wall_ms > (effect.left_ms or 0) + undo.within:
        return _ledger(Why.TOO_LATE, f"it left more than {format_duration(undo.within)} ago")
    if effect.erased:
        return _ledger(Why.ERASED, "its arguments and result have been erased")
    if lacking := undo.lacks(effect):
        return _ledger(Why.UNDO_IMPOSSIBLE, f"its undo needs {listed(lacking)}, which it lacks")
    try:
        unfit = asking_to_undo(effect, world, secret, by="anyone", run="any").misfit
    except BadInput as error:
        unfit = error.message.partition(". ")[0]
    return _ledger(Why.UNDO_IMPOSSIBLE, f"its undo cannot be asked for: {unfit}") if unfit else None


def _ledger(why: Why, detail: str) -> Step:
    return Step(Fate.IN_LEDGER, why, detail)
