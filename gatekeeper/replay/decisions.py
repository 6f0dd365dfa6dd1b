"""Makes each recorded decision again, and compares the two."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile

from msgspec.structs import replace

from gatekeeper.replay import commands, records
from gatekeeper.replay.gaps import Gap, Gaps
from gatekeeper.replay.past import Past
from gatekeeper.replay.records import UNSOUND, Logged, Period
from gatekeeper.replay.verdict import Verdict
from gatekeeper.rules import life
from gatekeeper.rules.change import Change, Kind, Record
from gatekeeper.rules.effect import Twin
from gatekeeper.rules.exact import Args
from gatekeeper.rules.rulebook import CONSOLE
from gatekeeper.rules.times import format_time
from gatekeeper.rules.version import RULES_VERSION

_IN_THE_CONSOLE = ("notice_delivered", CONSOLE)
# No one command writes as many records, nor as many before the one that names it.
_AHEAD, _BEFORE_ITS_OWN = 10_000, 1_000


@dataclass(frozen=True, slots=True)
class Divergence:
    """`recorded` or `recomputed` is None where only the other side wrote a record."""

    seq: int
    time: str
    effect: str | None
    action: str | None
    recorded: Args | None
    recomputed: Args | None
    fields: list[str]
    state: str | None  # as recomputed, with what it waits for
    waiting_for: tuple[str, ...]


@dataclass(slots=True)
class Replay:
    verdict: Verdict = Verdict.BLOCKED
    records: int = 0
    matched: int = 0
    diverged: int = 0
    first_divergence: Divergence | None = None
    blocked: Counter[str] = field(default_factory=Counter)  # records, by `Gap`
    first_blocked: int | None = None
    problems: list[str] = field(default_factory=list)  # of the chain
    rules_version: int = RULES_VERSION
    other_rules: dict[int, str] = field(default_factory=dict)  # each version, and its last decision


class Replayer:
    """Give it each record in turn. It looks no further ahead than one transaction."""

    def __init__(self, period: Period) -> None:
        self._period, self._past, self._result = period, Past(), Replay()
        self._gaps = Gaps(self._past)
        self._ahead: deque[Logged] = deque()
        self._last: Logged | None = None  # the latest that was dealt with
        self._overtaken: deque[tuple[str, Twin]] = deque()  # what the last decision left to do

    def take(self, record: Logged) -> None:
        ahead = self._ahead
        self._result.records += 1
        ahead.append(record)
        while ahead and (len(ahead) > _AHEAD or ahead[0].moment[:2] != record.moment[:2]):
            self._step()

    def finish(self, problems: Sequence[str]) -> Replay:
        while self._ahead or self._overtaken:
            self._step()
        result = self._result
        result.problems = list(problems)
        if result.diverged:
            result.verdict = Verdict.FAILED
        elif result.matched and not (result.blocked or problems):
            result.verdict = Verdict.PASSED
        return result

    def _step(self) -> None:
        record = self._ahead[0] if self._ahead else None
        if record and record.effect and (gap := self._gaps.of_effect(record)):
            self._gaps.lose(record, gap)
            self._block(self._next(), gap)
        elif self._overtaken:
            self._overtake(*self._overtaken.popleft())
        elif record is None or record.effect is None or record.type == "ticked_off":
            self._follow(self._next())
        elif record.type in commands.ASKINGS and not record.content:
            self._block(self._next(), Gap.RESTS_ON_ERASED)
        elif self._passes_an_alert_on(record):
            self._next()
        else:
            self._decide(record)

    def _next(self) -> Logged:
        record = self._ahead.popleft()
        if record.effect and self._gaps.by_other_rules(record):
            version = self._past.rules_version_of(record)
            self._result.other_rules[version] = format_time(record.wall_ms, "milliseconds")
        return record

    def _follow(self, record: Logged) -> None:
        gap = Gap.RESTS_ON_ERASED if record.erased else None
        try:
            self._past.follow(record)
        except UNSOUND:
            gap = gap or self._not_understood(record)
        if record.type == "rulebook_installed":
            self._gaps.rulebook = gap
        elif record.type == "event":
            self._gaps.events = self._gaps.events or gap
        if gap:
            self._block(record, gap)
        self._last = None

    def _passes_an_alert_on(self, record: Logged) -> bool:
        """Whom to try after a failed alert rests on the outbox, which is not in the log."""
        failed, data = self._last, record.data
        told = record.type == "told" or (record.type, data.get("channel")) == _IN_THE_CONSOLE
        if not (told and failed and failed.type == "notice_failed"):
            return False
        same = (failed.effect, failed.data["kind"]) == (record.effect, data.get("kind"))
        effect = self._past.effects.get(record.effect)
        if not (same and effect) or data["kind"] in (Kind.HELD, Kind.UNDELIVERED):
            return False
        change = Change(effect)
        change.note(alerted=(*(effect.clearance.alerted or ()), str(data.get("person"))))
        self._past.keep(change.effect)
        return True

    def _decide(self, first: Logged) -> None:
        whose = first.effect, first.moment
        its = takewhile(lambda record: (record.effect, record.moment) == whose, self._ahead)
        nearest: tuple[int, Change | None] = (0, None)
        try:
            world = self._past.world_of(first)
            for command in commands.candidates(
                list(islice(its, _BEFORE_ITS_OWN)), self._past, world
            ):
                try:
                    change = command()
                except UNSOUND:
                    continue
                same = self._agreeing(change, first)
                if change.records and same == len(_written(change)):
                    return self._accept(change, same)
                if nearest[1] is None or same > nearest[0]:
                    nearest = same, change
        except UNSOUND:
            self._gaps.lose(first, gap := self._not_understood(first))
            return self._block(self._next(), gap)
        return self._diverge(first, *nearest)

    def _not_understood(self, record: Logged) -> Gap:
        return Gap.OTHER_RULES if self._gaps.by_other_rules(record) else Gap.UNREADABLE

    def _overtake(self, id_: str, twin: Twin) -> None:
        cause, later = self._last, self._past.effects.get(id_)
        if cause is None or later is None:
            return
        change = life.overtaken(later, self._past.world_of(cause), twin=twin)
        same = self._agreeing(change, cause)
        if same < len(_written(change)):
            about = replace(cause, effect=id_, action=later.request.action)
            self._diverge(about, same, change)
        elif same:
            self._accept(change, same)

    def _agreeing(self, change: Change, first: Logged) -> int:
        """How many of the next records are those that the change would write."""
        count = 0
        for ours, theirs in zip(_written(change), self._ahead, strict=False):
            fields = records.differing(records.as_recorded(theirs), records.as_recomputed(ours))
            if theirs.erased:
                fields = [name for name in fields if not name.startswith("terms.")]
            if fields or theirs.time != first.time:
                break
            count += 1
        return count

    def _accept(self, change: Change, count: int) -> None:
        self._past.keep(change.effect)
        written = [self._next() for _ in range(count)]
        for record in written[len(change.records) :]:
            self._past.follow(record)
        self._last = written[len(change.records) - 1]
        gaps = (Gap.RESTS_ON_ERASED if r.erased else self._gaps.behind_a_match(r) for r in written)
        if gap := next(filter(None, gaps), None):
            for record in written:
                self._block(record, gap)
        else:
            self._result.matched += self._period.holds(written[0].wall_ms)
        if why := change.overtakes:
            effect = change.effect
            for later in self._past.effects.asked_for_after(effect):
                self._overtaken.append((later.id, effect.as_twin_of(later.request, why)))

    def _diverge(self, first: Logged, same: int, change: Change | None) -> None:
        seen = list(islice(self._ahead, same + 1))
        its = (r for r in seen[same:] if (r.effect, r.time) == (first.effect, first.time))
        theirs = next(its, None)
        recorded = records.as_recorded(theirs) if theirs else None
        written = _written(change)[same:] if change else []
        recomputed = records.as_recomputed(written[0]) if written else None
        types = {gist["type"] for gist in (recorded, recomputed) if gist}
        at = theirs or (seen[same - 1] if same else first)
        gap = self._gaps.behind_a_mismatch([first, *seen[:same], at], types)
        self._gaps.lose(first, gap or Gap.AFTER_DIVERGENCE)
        if gap:
            return  # each of its records is now blocked as it comes
        while (
            self._ahead and self._ahead[0].effect == first.effect and self._ahead[0].seq <= at.seq
        ):
            self._next()
        if not self._period.holds(first.wall_ms):
            return
        self._result.diverged += 1
        self._result.first_divergence = self._result.first_divergence or Divergence(
            seq=at.seq,
            time=format_time(at.wall_ms, "milliseconds"),
            effect=first.effect,
            action=first.action,
            recorded=recorded,
            recomputed=recomputed,
            fields=records.differing(recorded, recomputed) if recorded and recomputed else [],
            state=change.effect.state if change else None,
            waiting_for=change.effect.waiting_for if change else (),
        )

    def _block(self, record: Logged, gap: Gap) -> None:
        if self._period.holds(record.wall_ms):
            self._result.blocked[(Gap.ERASED if record.erased else gap).value] += 1
            self._result.first_blocked = self._result.first_blocked or record.seq


def _written(change: Change) -> list[Record]:
    return change.records + [Record("frozen", f.by, data=f.as_logged) for f in change.freezes]
