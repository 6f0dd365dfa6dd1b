"""The report: whether people looked in time, by action and by person."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct

from gatekeeper.rules import attention
from gatekeeper.rules.attention import Case, Fate, Told
from gatekeeper.rules.effect import Cause, Effect
from gatekeeper.rules.openings import Openings
from gatekeeper.rules.states import State
from gatekeeper.rules.text import counted
from gatekeeper.rules.times import SECOND, format_duration

_PERCENT = 95
# With fewer, the next case is more than 5% likely to be slower than them all.
_FEWEST = _PERCENT // (100 - _PERCENT)


class Latency(Struct):
    """From acceptance to the destination's acknowledgement. `p95_seconds` needs 20 effects."""

    count: int
    median_seconds: float | None
    p95_seconds: float | None
    max_seconds: float | None


class Cases(Struct):
    """The share is `in_time`, over the sum of `in_time`, `late` and `unopened`."""

    in_time: int
    late: int
    unopened: int
    excused: int
    waiting: int
    unreached: int
    share_in_time: float | None


class TimeToOpen(Struct):
    """The median allows for those that were not opened, so it is null if half never were."""

    count: int
    median_seconds: float | None
    max_seconds: float | None


class SuggestedWindow(Struct):
    """The shortest window that would be seen in time in 95% of cases, or why none is given."""

    seconds: float | None
    why_not: Literal["too_few_cases", "too_many_unopened"] | None
    message: str


class ReportFigures(Struct):
    """A person's effects are those that they were told of, and their stops those that they made."""

    effects: int
    released: int
    released_unseen: int
    released_with_no_person: int
    stops: int
    stops_too_late: int
    withdrawn: int
    buffer_to_write: Latency
    cases: Cases
    time_to_open: TimeToOpen
    window_95: SuggestedWindow


class Report(Struct):
    """Of the effects accepted from `since` until just before `until`, as they stand now."""

    since: datetime
    until: datetime
    action: str | None
    damaged: int
    total: ReportFigures
    actions: dict[str, ReportFigures]
    people: dict[str, ReportFigures]


class Tally:
    """It keeps a few numbers of each effect, and never the effect."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._fates: Counter[Fate] = Counter()
        self._latencies_ms = array("q")
        self._openings = Openings()

    def effect(self, effect: Effect) -> None:
        counts = self._counts
        counts["effects"] += 1
        counts["withdrawn"] += effect.withdrawn
        if attention.released(effect):
            counts["released"] += 1
            if not attention.seen(effect):
                counts["unseen" if effect.terms.involve_a_person else "no_person"] += 1
        if (ms := buffer_to_write_ms(effect)) is not None:
            self._latencies_ms.append(ms)

    def stop(self, *, in_time: bool) -> None:
        self._counts["stops" if in_time else "too_late"] += 1

    def case(self, case: Case) -> None:
        self._fates[case.fate] += 1
        self._openings.never += case.fate is Fate.UNOPENED
        if case.ms is not None:
            opened = case.fate in (Fate.IN_TIME, Fate.LATE)
            (self._openings.opened_ms if opened else self._openings.cut_short_ms).append(case.ms)

    def figures(self) -> ReportFigures:
        counts, fates, openings = self._counts, self._fates, self._openings
        chances = fates[Fate.IN_TIME] + fates[Fate.LATE] + fates[Fate.UNOPENED]
        share = round(fates[Fate.IN_TIME] / chances, 6) if chances else None
        return ReportFigures(
            effects=counts["effects"],
            released=counts["released"],
            released_unseen=counts["unseen"],
            released_with_no_person=counts["no_person"],
            stops=counts["stops"],
            stops_too_late=counts["too_late"],
            withdrawn=counts["withdrawn"],
            buffer_to_write=_latency(sorted(self._latencies_ms)),
            cases=Cases(**{fate.value: fates[fate] for fate in Fate}, share_in_time=share),
            time_to_open=TimeToOpen(
                len(openings.opened_ms),
                _seconds(openings.quantile_ms(0.5)),
                _seconds(max(openings.opened_ms, default=None)),
            ),
            window_95=_window(openings),
        )


class Tallies:
    def __init__(self) -> None:
        self.total = Tally()
        self.actions: dict[str, Tally] = defaultdict(Tally)
        self.people: dict[str, Tally] = defaultdict(Tally)

    def add(self, effect: Effect, told: Sequence[Told], now_ms: int) -> None:
        wholes = (self.total, self.actions[effect.request.action])
        reached = {notice.person for notice in told if notice.delivered_ms is not None}
        for tally in (*wholes, *(self.people[person] for person in reached)):
            tally.effect(effect)
        for person, case in attention.cases(effect, told, now_ms):
            for tally in wholes if person is None else (self.people[person],):
                tally.case(case)
        left = attention.released(effect)
        no = effect.late_no if left else effect.decision
        if no and no.by and no.cause is Cause.PERSON:
            for tally in (*wholes, self.people[no.by]):
                tally.stop(in_time=not left)


def buffer_to_write_ms(effect: Effect) -> int | None:
    """A person who resolves a doubt is no acknowledgement."""
    decision = effect.decision
    if effect.state is State.DELIVERED and decision and decision.cause is Cause.DESTINATION:
        return max(decision.at_ms - effect.created_ms, 0)
    return None


def _latency(ordered_ms: list[int]) -> Latency:
    count = len(ordered_ms)

    def at(percent: int, fewest: int = 1) -> float | None:
        return _seconds(ordered_ms[(count * percent - 1) // 100]) if count >= fewest else None

    return Latency(count, at(50), at(_PERCENT, _FEWEST + 1), at(100))


def _window(openings: Openings) -> SuggestedWindow:
    never, known = openings.never, len(openings.opened_ms) + openings.never
    if (ms := openings.bound_ms(_PERCENT / 100)) is not None:
        ms += SECOND - ms % SECOND  # a look at the very end of a window is too late
        said = f"A window of {format_duration(ms)} would have been seen in time in 95% of cases"
        return SuggestedWindow(ms / SECOND, None, f"{said}, going by {known:,}.")
    if known >= _FEWEST and never * 100 > known * (100 - _PERCENT):
        said = f"{never:,} of {known:,} cases were never opened"
        return SuggestedWindow(
            None, "too_many_unopened", f"No window would have been seen in 95% of cases: {said}."
        )
    said = f"{counted(known, 'case')}, and it takes {_FEWEST}"
    if known >= _FEWEST:
        cut_short = len(openings.cut_short_ms)
        said = f"of {known + cut_short:,}, {never:,} went unopened and {cut_short:,} were cut short"
    return SuggestedWindow(None, "too_few_cases", f"Too few cases to suggest a window: {said}.")


def _seconds(ms: int | None) -> float | None:
    return None if ms is None else ms / SECOND
