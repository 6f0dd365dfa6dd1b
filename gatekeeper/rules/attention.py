"""What came of telling people of an effect: who looked, how soon, and who had the chance to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from gatekeeper.rules.effect import Effect
from gatekeeper.rules.rulebook import CONSOLE
from gatekeeper.rules.states import NEVER_SENT, State


class Told(NamedTuple):
    """One notice of a held effect, on one channel."""

    digest: str
    person: str
    channel: str
    told_ms: int
    delivered_ms: int | None
    failed_ms: int | None
    opened_ms: int | None
    in_time: int | None


class Fate(StrEnum):
    IN_TIME = "in_time"
    LATE = "late"
    UNOPENED = "unopened"
    EXCUSED = "excused"  # it was handled, withdrawn or revised, so there was no need to look
    WAITING = "waiting"
    UNREACHED = "unreached"


class Case(NamedTuple):
    """One digest, put to one person or to anyone. `ms` is how long they took, or have had."""

    fate: Fate
    ms: int | None = None


def released(effect: Effect) -> bool:
    """Whether it left. An attempt that is proven not to have arrived does not count."""
    return not effect.pending and effect.state not in NEVER_SENT


def seen(effect: Effect) -> bool:
    """A person looked at these very arguments in time, or wrote them."""
    return effect.clearance.opened is not None or bool(effect.revised_by)


def neglected(effect: Effect) -> bool:
    """It is over, and wanted a look that it did not get."""
    if effect.state is State.EXPIRED:
        short_of_approvals = 0 < len(effect.clearance.approved_by) < effect.terms.approvals
        return short_of_approvals or not seen(effect)
    return released(effect) and not seen(effect)


def cases(effect: Effect, told: Sequence[Told], now_ms: int) -> Iterator[tuple[str | None, Case]]:
    """For each digest, a case for each person who was told, then one for anyone, under None."""
    by_digest: dict[str, list[Told]] = defaultdict(list)
    for notice in sorted(told, key=lambda notice: notice.told_ms):
        by_digest[notice.digest].append(notice)
    firsts = [notices[0].told_ms for notices in by_digest.values()]
    for digest, notices in by_digest.items():
        current = digest == effect.digest
        if current:
            fate, end_ms = _unless_opened(effect, now_ms)
        else:
            later = (ms for ms in firsts if ms > notices[0].told_ms)
            fate, end_ms = Fate.EXCUSED, next(later, effect.judged_ms)
        for person in dict.fromkeys(notice.person for notice in notices):
            theirs = [notice for notice in notices if notice.person == person]
            wrote_it = current and effect.revised_by[-1:] == (person,)
            their_fate = Fate.EXCUSED if wrote_it and fate is Fate.UNOPENED else fate
            yield person, _case(theirs, theirs, their_fate, end_ms)
        start, opened = effect.clearance.notice_delivered, effect.clearance.opened
        if current and start and opened:  # perhaps by someone whose turn had not yet come
            yield None, Case(Fate.IN_TIME, max(opened.wall_ms - start.wall_ms, 0))
        else:
            # As for the window, the console counts only where nothing better was tried.
            sent = [notice for notice in notices if notice.channel != CONSOLE]
            yield None, _case(notices, sent or notices, fate, end_ms)


def _unless_opened(effect: Effect, now_ms: int) -> tuple[Fate, int]:
    """The fate of a notice that was not opened in time, and when that time ran out."""
    if effect.pending:
        return Fate.WAITING, now_ms
    attempt = (effect.doubt or effect.attempt) if released(effect) else None
    ended_ms = effect.decision.at_ms if effect.decision else now_ms
    fate = Fate.UNOPENED if neglected(effect) else Fate.EXCUSED
    return fate, attempt.started_ms if attempt else ended_ms


def _case(notices: Sequence[Told], timed: Sequence[Told], otherwise: Fate, end_ms: int) -> Case:
    """The first delivery among `timed` starts the clock, and any opening stops it."""
    start_ms = min((n.delivered_ms for n in timed if n.delivered_ms is not None), default=None)
    opened_ms = min((n.opened_ms for n in notices if n.opened_ms is not None), default=None)
    took_ms = None if start_ms is None or opened_ms is None else max(opened_ms - start_ms, 0)
    if any(notice.in_time for notice in notices):
        return Case(Fate.IN_TIME, took_ms)
    if start_ms is None or start_ms > end_ms:
        failed = any(notice.failed_ms is not None for notice in timed)
        return Case(Fate.UNREACHED if failed or otherwise is Fate.UNOPENED else otherwise)
    if otherwise is not Fate.UNOPENED:
        return Case(otherwise, end_ms - start_ms)
    return Case(Fate.UNOPENED) if took_ms is None else Case(Fate.LATE, took_ms)
