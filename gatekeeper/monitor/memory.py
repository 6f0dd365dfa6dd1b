"""A monitor that keeps its dossiers in memory, for `audit`. A live gate keeps them in SQL."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from operator import attrgetter

from gatekeeper.monitor import incidents, views
from gatekeeper.monitor.containment import Containment
from gatekeeper.monitor.dossier import Case, Clues, Question, Ruling
from gatekeeper.monitor.event import EARLIEST_US, RANKS, Entry, Event, Problem
from gatekeeper.monitor.filing import Filer
from gatekeeper.monitor.finding import Changes, Finding, shown
from gatekeeper.rules.notes import Hider, secrets_in
from gatekeeper.rules.policy import Policy

_EVENT = attrgetter("event")


class Monitor:
    def __init__(self, policies: Mapping[str, Policy]) -> None:
        self.problems: list[Problem] = []  # events that a check could not use, as of `judge`
        self._filer = Filer(policies)
        self._seen: set[str] = set()
        self.latest_us = EARLIEST_US
        self._dossiers: dict[Case, Clues] = {}
        self._findings: dict[Case, list[Finding]] = {}
        self.containments: dict[Containment, Event] = {}
        self._secret = {action.casefold(): p.secret for action, p in policies.items() if p.secret}
        self.secrets: set[str] = set()  # which any note may quote

    @property
    def events(self) -> int:
        return len(self._seen)

    def add(self, entries: Iterable[Entry]) -> list[Entry]:
        """Return those that repeat no earlier event."""
        seen, new, by_type = self._seen, [], defaultdict(list)
        for entry in entries:
            if (event := entry.event).digest not in seen:
                seen.add(event.digest)
                new.append(entry)
                by_type[event.type].append(entry)
                if event.time_us > self.latest_us:
                    self.latest_us = event.time_us
        for entry in new if self._secret else ():
            secret = self._secret.get((entry.event.action or "").casefold(), ())
            self.secrets.update(secrets_in(entry.fields, secret))
        # One type at a time is much quicker, and causal order leaves little to sort.
        file = self._filer.file
        for type_ in sorted(by_type, key=lambda type_: RANKS.get(type_, 0)):
            for entry in by_type[type_]:
                file(entry)
        for entry in by_type["contained"]:
            self.containments[Containment.of_event(entry.event)] = entry.event
        return new

    def judge(self) -> Changes:
        """What the events that were added since the last call have changed."""
        filer, changes, earlier = self._filer, Changes(), self._dossiers
        for case, new in filer.filed.items():
            if len(new) > 1:
                new.sort(key=_EVENT)
            if earlier and (dossier := earlier.get(case)):
                dossier.join(new)
                filer.filed[case] = dossier
            else:
                dossier = new
            if isinstance(case, Question) and len(dossier) >= case.fewest:
                ruling = case.judge(dossier, new[0].event.time_us, new[-1].event.time_us)
                if ruling.findings or (earlier and case in self._findings):
                    self._note(case, ruling, changes)
        earlier.update(filer.filed)
        self.problems += [
            Problem(event.source, event.line, f"{shown(event.id)} is {why}")
            for event, why in sorted(filer.unchecked, key=lambda p: (p[0].source, p[0].line))
        ]
        filer.filed.clear()
        filer.unchecked.clear()
        changes.found.sort(key=_in_time)
        return changes

    def findings(self) -> list[Finding]:
        return sorted((f for found in self._findings.values() for f in found), key=_in_time)

    def groups(self) -> list[incidents.Group]:
        briefs = sorted(map(incidents.Brief.of, self.findings()))
        return incidents.group(briefs, sorted(self.containments))

    def incidents(self) -> list[views.Incident]:
        by_id = {finding.id: finding for finding in self.findings()}
        hide = cache(Hider(self.secrets))
        return [
            incidents.describe(
                group,
                by_id[group.first.id],
                by_id[group.last.id],
                self.dossier,
                self.latest_us,
                hide,
            )
            for group in self.groups()
        ]

    def _note(self, case: Case, ruling: Ruling, changes: Changes) -> None:
        before = self._findings.get(case, ())
        changes.note(filter(ruling.covers, before), ruling.findings)
        self._findings[case] = [f for f in before if not ruling.covers(f)] + ruling.findings

    def dossier(self, case: Case) -> Clues:
        return self._dossiers.get(case) or Clues()


def _in_time(finding: Finding) -> tuple[int, str]:
    return finding.time_us, finding.id
