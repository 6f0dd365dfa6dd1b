"""The monitor's part of `/metrics`."""

from collections import Counter
from dataclasses import dataclass, field

from gatekeeper.api.metrics.instruments import Instruments, action_label
from gatekeeper.gate import incidents
from gatekeeper.monitor.incidents import Group
from gatekeeper.rules.change import Record
from gatekeeper.rules.times import SECOND
from gatekeeper.rules.watching import ABOUT_NO_ACTION, Check
from gatekeeper.store import findings, metrics, sources
from gatekeeper.store.transaction import Snapshot

# Grouping reads every finding that stands. So it is done only when one has changed, and in a
# storm of them, only this often.
_STORM_FINDINGS, _PAUSE_MS = 10_000, 30 * SECOND
_MOST_TOKENS = 2**53  # in one event: a float holds no more exactly

Labels = tuple[str, str]


@dataclass(slots=True)
class _Incidents:
    """By check and action, as they were at `version`."""

    version: tuple[int, ...] = ()
    at_ms: int = 0
    findings: Counter[Labels] = field(default_factory=Counter)
    open: Counter[Labels] = field(default_factory=Counter)
    latest: dict[Labels, Group] = field(default_factory=dict)
    time_to_freeze_us: dict[Labels, int] = field(default_factory=dict)

    def add(self, labels: Labels, group: Group) -> None:
        self.findings[labels] += group.count
        self.open[labels] += group.closed_by is None
        if group.first.timed:
            group.subjects.clear()  # only its two ends are needed from now on
            self.latest[labels] = group
            if group.closed_by:
                self.time_to_freeze_us[labels] = group.closed_by.time_us - group.first.time_us


class MonitorMetrics:
    def __init__(self, own: Instruments) -> None:
        self._events = own.counter(
            "events",
            "Events that this node has taken in. `unchecked` ones were of no use to some check.",
            *("source", "type", "unchecked"),
        )
        self._tokens = own.counter("model_tokens_reported", "Tokens that `usage` events reported.")
        self._incidents = _Incidents()

    def committed(self, record: Record) -> None:
        if record.type == "event":
            unchecked = str("unchecked" in record.data).lower()
            self._events.labels(record.by, record.data["type"], unchecked).inc()
            if record.data["type"] == "usage":
                self._tokens.inc(min(record.content.get("tokens") or 0, _MOST_TOKENS))

    def measure(self, snapshot: Snapshot, now: Instruments) -> None:
        self._measure_incidents(snapshot, now)
        quiet = now.gauge(
            "source_quiet_seconds", "Since a source that should report last did.", "source"
        )
        for source, heard in sources.heard(snapshot.connection).items():
            quiet.labels(source).set((snapshot.world.now.wall_ms - heard.at.wall_ms) / SECOND)

    def _measure_incidents(self, snapshot: Snapshot, now: Instruments) -> None:
        standing, open_, exposure, time_to_freeze = (
            now.gauge(name, meaning, "check", "action")
            for name, meaning in (
                ("findings", "Findings that stand."),
                ("incidents_open", "Incidents that nobody has contained."),
                (
                    "exposure_seconds",
                    "The latest incident's exposure window: so far, if it is open.",
                ),
                (
                    "time_to_freeze_seconds",
                    "From first finding to containment, in the latest closed incident.",
                ),
            )
        )
        lacking = now.gauge(
            "approvals_lacking_pass",
            "Versions of a subject approved or executed with no PASS.",
            "action",
        )
        known = self._grouped(snapshot)
        usual = {
            (check.value, action)
            for check in Check
            for action in ([""] if check in ABOUT_NO_ACTION else snapshot.world.rulebook.policies)
        }
        for labels in sorted(usual | known.findings.keys()):
            standing.labels(*labels).set(known.findings[labels])
            open_.labels(*labels).set(known.open[labels])
            if labels[0] == Check.UNREVIEWED:
                lacking.labels(labels[1]).set(known.findings[labels])
        for labels, group in known.latest.items():
            exposure.labels(*labels).set(incidents.exposure_us(snapshot, group) / 1e6)
        for labels, span_us in known.time_to_freeze_us.items():
            time_to_freeze.labels(*labels).set(span_us / 1e6)

    def _grouped(self, snapshot: Snapshot) -> _Incidents:
        connection, world, known = snapshot.connection, snapshot.world, self._incidents
        changes = (findings.latest_seq(connection), metrics.latest_containment(connection))
        version = (*changes, snapshot.in_force.epoch)
        stormy = known.findings.total() > _STORM_FINDINGS
        # One that another scrape made from a later snapshot may name findings that this one lacks.
        recent = known.version < version and 0 <= world.now.wall_ms - known.at_ms < _PAUSE_MS
        if version != known.version and not (stormy and recent):
            known = _Incidents(version, world.now.wall_ms)
            for group in incidents.groups(snapshot):
                action = action_label(group.first.action, world.rulebook)
                known.add((group.first.check, action), group)
            self._incidents = known
        return known
