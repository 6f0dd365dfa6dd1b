"""Read-back: when the gate looks an effect in doubt up, and what an answer is worth.

`attempts.py` begins one when an effect enters doubt, and acts on what it proves.
"""

from msgspec.structs import replace

from gatekeeper.rules import notices
from gatekeeper.rules.change import Change
from gatekeeper.rules.effect import Effect, ReadBack, Seen, Sighting
from gatekeeper.rules.rulebook import Contract
from gatekeeper.rules.states import State
from gatekeeper.rules.times import MINUTE, SECOND, backoff_ms
from gatekeeper.rules.world import World

# People are told once a clear answer is this far overdue. A shorter outage wakes nobody.
PATIENCE_MS = MINUTE
MOST_UNCLEAR = 20
_LEASE_MARGIN_MS = 5 * SECOND
# However long the delay, about this many look-ups are made while it runs.
_LOOK_UPS_IN_A_DELAY = 10


def start(change: Change, world: World) -> None:
    """An effect has entered doubt. Look it up at once, or else tell people."""
    effect, now_ms = change.effect, world.now.wall_ms
    contract, first, last = _contract(effect, world), effect.doubt, effect.attempt
    if contract is None or first is None or last is None:
        return notices.alert(change, world)
    search = ReadBack(
        quiet_ms=max(first.lease_until_ms, last.lease_until_ms),
        quiet_gate_ms=max(first.lease_until_gate_ms, last.lease_until_gate_ms),
        due_ms=now_ms,
        wake_ms=_overdue_ms(now_ms, contract),
    )
    return change.set(read_back=search)


def due_ms(effect: Effect, world: World) -> int | None:
    """When the next look-up is to begin, if there is to be one."""
    going = effect.state is State.IN_DOUBT and _contract(effect, world)
    return effect.read_back.due_ms if going and effect.read_back else None


def wake_ms(effect: Effect) -> int | None:
    """When people are to be told, unless they have been. No look-up has to run for that."""
    waiting = effect.state is State.IN_DOUBT
    return effect.read_back.wake_ms if waiting and effect.read_back else None


def wake_if_overdue(change: Change, world: World) -> None:
    at_ms = wake_ms(change.effect)
    if at_ms is not None and world.now.wall_ms >= at_ms:
        _wake(change, world)


def begin(effect: Effect, world: World, *, address: str, account: str) -> tuple[Change, bool]:
    """Take the next look-up, under a lease. Says whether it is to be made."""
    change, now_ms, at_ms = Change(effect), world.now.wall_ms, due_ms(effect, world)
    contract, first, was = _contract(effect, world), effect.doubt, effect.read_back
    if at_ms is None or now_ms < at_ms or not (contract and first and was):
        return change, False
    if first.address != address:
        end(change, world, "the destination has moved, and may not know the key")
    elif was.unclear >= MOST_UNCLEAR:
        end(change, world, f"{MOST_UNCLEAR} look-ups got no clear answer")
    else:
        # It counts as unclear until it is answered, so a node that dies cannot lift the bound.
        until_ms = now_ms + contract.timeout + _LEASE_MARGIN_MS
        _note(change, due_ms=until_ms, number=was.number + 1, unclear=was.unclear + 1)
        _note(change, begun_ms=now_ms, account=account)
        # A wall clock that has jumped ahead must not cut the delay short.
        _note(change, quiet_ms=max(was.quiet_ms, now_ms - world.now.gate_ms + was.quiet_gate_ms))
        sent_under = {first.account, effect.attempt and effect.attempt.account}
        change.record("look_up_began", number=was.number + 1)
        change.given(other_account=sent_under != {account})
        return change, True
    return change, False


def weigh(change: Change, world: World, number: int, sighting: Sighting) -> State | None:
    """Record the answer to look-up `number`. Return the state that it proves, if any."""
    effect, seen, now_ms = change.effect, sighting.seen, world.now.wall_ms
    contract, was = _contract(effect, world), effect.read_back
    content = {"reason": sighting.detail, "result": sighting.result}
    change.record("looked_up", None, content, outcome=seen, number=number)
    change.given(retry_after_ms=sighting.retry_after_ms, traced=sighting.traced)
    if seen is Seen.FOUND:
        return State.DELIVERED
    if was and sighting.traced:
        _note(change, traced=True)
    if not (contract and was) or was.number != number or was.due_ms is None:
        return None  # it outlived its lease, and a later look-up knows better
    if seen is Seen.UNCLEAR:
        pause_ms = max(backoff_ms(2 * was.unclear), sighting.retry_after_ms)
        _note(change, due_ms=now_ms + pause_ms)
        return None
    delay_ms = contract.delay or 0
    sure_ms = was.quiet_ms + delay_ms
    if why := _why_absence_proves_nothing(effect, contract, world):
        if was.begun_ms >= sure_ms:
            end(change, world, why)
            return None
        _wake(change, world)  # it may yet be found, but only a person can say that it failed
    elif was.begun_ms >= sure_ms:
        return State.FAILED
    pause_ms = max(backoff_ms(2 * number), delay_ms // _LOOK_UPS_IN_A_DELAY)
    next_ms = max(min(now_ms + pause_ms, sure_ms), now_ms)
    _note(change, due_ms=next_ms, unclear=max(was.unclear - 1, 0))  # it may be stored twice
    if wake_ms(change.effect) is not None:
        _note(change, wake_ms=_overdue_ms(next_ms, contract))
    return None


def heard_late(change: Change, world: World) -> None:
    """An attempt was still under way just now, so the delay starts again."""
    if was := change.effect.read_back:
        # Later than the look-up that is under way, whatever the wall clock now says.
        _note(change, quiet_ms=max(was.quiet_ms, world.now.wall_ms, was.begun_ms + 1))
        _note(change, quiet_gate_ms=max(was.quiet_gate_ms, world.now.gate_ms))


def end(change: Change, world: World, why: str | None) -> None:
    """Leave it to people."""
    if due_ms(change.effect, world) is not None:
        _note(change, due_ms=None)
        change.record("read_back_ended", None, {"reason": why})
        _wake(change, world)


def _why_absence_proves_nothing(effect: Effect, contract: Contract, world: World) -> str | None:
    assert effect.doubt is not None
    assert effect.attempt is not None
    assert effect.read_back is not None
    if effect.read_back.traced:
        return "it was not found, but an earlier look-up showed its key"
    if {effect.doubt.account, effect.attempt.account} != {effect.read_back.account}:
        return "it was not found, but it was sent under other credentials"
    if effect.runaway:
        return "it was not found, but an attempt that timed out may still be running"
    if effect.doubt.shape != contract.shape:
        return "it was not found, but it was sent under other templates"
    forgets_ms = effect.doubt.started_ms + (contract.keeps_for or 0)
    if world.at_latest(effect.doubt).now.wall_ms >= forgets_ms:
        return "it was not found, but the destination may have forgotten it"
    return None


def _contract(effect: Effect, world: World) -> Contract | None:
    contract = world.rulebook.destinations.get(effect.terms.destination)
    return contract if contract and contract.delay is not None else None


def _overdue_ms(due_ms: int, contract: Contract) -> int:
    return due_ms + contract.timeout + PATIENCE_MS


def _wake(change: Change, world: World) -> None:
    if wake_ms(change.effect) is not None:
        _note(change, wake_ms=None)
        notices.alert(change, world)


def _note(change: Change, **fields: int | str | None) -> None:
    assert change.effect.read_back is not None
    change.set(read_back=replace(change.effect.read_back, **fields))
