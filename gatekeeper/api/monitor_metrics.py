"""The monitor's part of `/metrics`. It is read from the database, so every node gives the same."""

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from gatekeeper.gate import incidents
from gatekeeper.rules.times import SECOND
from gatekeeper.rules.watching import ABOUT_NO_ACTION, Check
from gatekeeper.store import outbox, sources
from gatekeeper.store.transaction import Snapshot

_BY_CHECK = {
    "findings": "Findings that stand.",
    "incidents_open": "Incidents that nobody has contained.",
    "exposure_seconds": "The exposure window of the latest incident: so far, if it is open.",
    "time_to_freeze_seconds": "From first finding to containment, in the latest closed incident.",
}


def render(snapshot: Snapshot) -> bytes:
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"gatekeeper_{name}", meaning, labels, registry=registry)

    findings, open_, exposure, time_to_freeze = (
        gauge(name, meaning, "check", "action") for name, meaning in _BY_CHECK.items()
    )
    # At zero from the start, so that an alert on an increase sees the first finding.
    for check in Check:
        for action in [""] if check in ABOUT_NO_ACTION else snapshot.world.rulebook.policies:
            findings.labels(check, action).set(0)
            open_.labels(check, action).set(0)

    latest = {}
    for group in incidents.groups(snapshot):
        labels, closed = group.first[:2], group.closed_by
        findings.labels(*labels).inc(group.count)
        open_.labels(*labels).inc(closed is None)
        if closed and group.first.timed:
            time_to_freeze.labels(*labels).set((closed.time_us - group.first.time_us) / 1e6)
        if group.first.timed:
            latest[labels] = group
    for labels, group in latest.items():
        exposure.labels(*labels).set(incidents.exposure_us(snapshot, group) / 1e6)

    quiet = gauge("source_quiet_seconds", "Since a source that should report last did.", "source")
    for source, heard in sources.heard(snapshot.connection).items():
        quiet.labels(source).set((snapshot.world.now.wall_ms - heard.at.wall_ms) / SECOND)
    waiting = gauge("outbox", "Notices and messages that are yet to be handed on.", "channel")
    counts = dict.fromkeys(snapshot.world.rulebook.feeds, 0) | outbox.count(snapshot.connection)
    for channel, count in counts.items():
        waiting.labels(channel).set(count)
    return generate_latest(registry)
