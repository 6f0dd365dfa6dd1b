"""A monitor that keeps its dossiers in memory, for `audit`. A live gate keeps them in SQL."""

from collections import defaultdict
from collections.abc import Mapping

from gatekeeper.monitor import incidents, views
from gatekeeper.monitor.containment import Containment
from gatekeeper.monitor.dossier import Case, Clue, Clues, Question
from gatekeeper.monitor.event import EARLIEST_US, Entry, Problem
from gatekeeper.monitor.filing import Filer
from gatekeeper.monitor.finding import Changes, Finding, shown
from gatekeeper.rules.policy import Policy


class Monitor:
    def __init__(self, policies: Mapping[str, Policy]) -> None:
        self.problems: list[Problem] = []
        self._filer = Filer(policies)
        self._seen: set[str] = set()
        self._latest_us = EARLIEST_US
        self._dossiers: dict[Case, Clues] = {}
        self._unjudged: defaultdict[Case, Clues] = defaultdict(Clues)
        self._findings: dict[Case, list[Finding]] = {}
        self._containments: list[Containment] = []

    @property
    def events(self) -> int:
        return len(self._seen)

    def add(self, entry: Entry) -> bool:
        """False if it repeats an earlier event."""
        event = entry.event
        if event.digest in self._seen:
            return False
        self._seen.add(event.digest)
        if event.time_us > self._latest_us:
            self._latest_us = event.time_us
        filing = self._filer.file(entry)
        for case, label in filing:
            self._unjudged[case].append(Clue(event, label))
        for why in filing.unchecked:
            self.problems.append(Problem(event.source, event.line, f"{shown(event.id)} is {why}"))
        if event.type == "contained":
            self._containments.append(Containment.of_event(event))
        return True

    def judge(self) -> Changes:
        """What the events that were added since the last call have changed."""
        changes, unjudged, self._unjudged = Changes(), self._unjudged, defaultdict(Clues)
        for case, new in unjudged.items():
            new.sort()
            if (dossier := self._dossiers.setdefault(case, new)) is not new:
                dossier.join(new)
            if isinstance(case, Question) and len(dossier) >= case.fewest:
                ruling = case.judge(dossier, new[0].event.time_us, new[-1].event.time_us)
                before = self._findings.get(case, ())
                if before or ruling.findings:
                    changes.note(filter(ruling.covers, before), ruling.findings)
                    kept = [finding for finding in before if not ruling.covers(finding)]
                    self._findings[case] = kept + ruling.findings
        changes.found.sort(key=_in_time)
        return changes

    def findings(self) -> list[Finding]:
        return sorted((f for found in self._findings.values() for f in found), key=_in_time)

    def incidents(self) -> list[views.Incident]:
        by_id = {finding.id: finding for finding in self.findings()}
        briefs = sorted(map(incidents.Brief.of, by_id.values()))
        return [
            incidents.describe(
                group, by_id[group.first.id], by_id[group.last.id], self._dossier, self._latest_us
            )
            for group in incidents.group(briefs, sorted(self._containments))
        ]

    def _dossier(self, case: Case) -> Clues:
        return self._dossiers.get(case) or Clues()


def _in_time(finding: Finding) -> tuple[int, str]:
    return finding.time_us, finding.id
