"""How checks see events.

Each event is filed under a few *cases*, such as one subject, or one agent's calls. A case's
*dossier* is its events in order. When events join a dossier, only that case is judged again, and
only for the stretch of time that they can affect. So the order of arrival changes nothing, and
the work for an event depends on its own case, not on the length of the stream.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import ClassVar, Protocol

from msgspec import Struct

from gatekeeper.monitor.event import Event
from gatekeeper.monitor.finding import Finding


class Clue(Struct, order=True, gc=False):
    """An event in a dossier. `label` is what the policy of the day made of it, for this case."""

    event: Event
    label: str = ""


class Dossier(Protocol):
    """Spans of time include both their ends."""

    def between(self, since_us: int, until_us: int, most: int | None = None) -> list[Clue]:
        """The first `most` clues, in order."""

    def before(self, time_us: int) -> int:
        """The time of the nearest earlier clue, or `time_us` if there is none."""

    def after(self, time_us: int) -> int:
        """The time of the nearest later clue, or `time_us` if there is none."""

    def tally(self, since_us: int, until_us: int) -> Mapping[str, int]:
        """How many clues have each label."""


class Case(Struct, frozen=True, tag=True, array_like=True, gc=False):
    """A live gate files by a hash of a case's class name and fields: rename and reorder none."""

    crowded: ClassVar[bool] = False  # its dossier is usually too long to read whole


class Ruling(Struct, gc=False):
    """Within this span of time, a case has exactly these findings."""

    since_us: int
    until_us: int
    findings: list[Finding]

    def covers(self, finding: Finding) -> bool:
        return self.since_us <= finding.time_us <= self.until_us


class Question(Case, frozen=True):
    """A case that can have findings. The others only keep evidence for incidents."""

    fewest: ClassVar[int] = 1  # clues that a finding needs. Most dossiers have one, and are skipped

    def judge(self, dossier: Dossier, since_us: int, until_us: int) -> Ruling:
        """Rule on all that new clues between these times can have changed."""
        raise NotImplementedError


class Succession(Question, frozen=True):
    """A question that weighs each clue against the one before it."""

    def weigh(self, previous: Clue | None, clue: Clue) -> Finding | None:
        raise NotImplementedError

    def judge(self, dossier: Dossier, since_us: int, until_us: int) -> Ruling:
        ruling, previous = Ruling(since_us, dossier.after(until_us), []), None
        for clue in dossier.between(dossier.before(since_us), ruling.until_us):
            if clue.event.time_us >= since_us and (finding := self.weigh(previous, clue)):
                ruling.findings.append(finding)
            previous = clue
        return ruling


_TIME, _LABEL = attrgetter("event.time_us"), attrgetter("label")


class Clues(list[Clue]):
    """A dossier that is all in memory, and sorted."""

    __slots__ = ()

    def join(self, clues: Iterable[Clue]) -> None:
        """Add clues that are themselves in order."""
        end = len(self)
        self.extend(clues)
        if 0 < end < len(self) and self[end] < self[end - 1]:
            self.sort()

    def between(self, since_us: int, until_us: int, most: int | None = None) -> list[Clue]:
        if not self or until_us < self[0].event.time_us:
            return []
        if since_us <= self[0].event.time_us and self[-1].event.time_us <= until_us:
            return self[:most]
        start = bisect_left(self, since_us, key=_TIME)
        end = bisect_right(self, until_us, key=_TIME)
        return self[start : end if most is None else min(end, start + most)]

    def before(self, time_us: int) -> int:
        index = bisect_left(self, time_us, key=_TIME)
        return self[index - 1].event.time_us if index else time_us

    def after(self, time_us: int) -> int:
        index = bisect_right(self, time_us, key=_TIME)
        return self[index].event.time_us if index < len(self) else time_us

    def tally(self, since_us: int, until_us: int) -> Mapping[str, int]:
        clues = self.between(since_us, until_us)
        return Counter(map(_LABEL, clues)) if clues else {}
