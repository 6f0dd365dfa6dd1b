"""Findings and incidents as the outside sees them, in `audit --json` and the API alike."""

from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct

from gatekeeper.monitor import finding as findings
from gatekeeper.monitor.event import Event
from gatekeeper.rules.times import EPOCH
from gatekeeper.rules.watching import Check


class Evidence(Struct, frozen=True, omit_defaults=True):
    """An event that a finding cites. On a live gate, `source` is the token or topic it came by."""

    id: str
    time: datetime | None
    type: str
    agent: str | None = None
    run: str | None = None
    subject: str | None = None
    version: str | None = None
    outcome: str | None = None
    key: str | None = None
    source: str | None = None


class Finding(Struct, frozen=True, kw_only=True):
    """`events` are the ids of its `evidence`. A transcript's findings have no `time`."""

    id: str
    check: Check
    action: str | None
    time: datetime | None
    message: str
    reason: str
    agent: str | None
    run: str | None
    subject: str | None
    version: str | None
    details: dict[str, Any]
    events: list[str]
    evidence: list[Evidence]
    withdrawn: bool


class TimelineStep(Struct, frozen=True):
    """A row of a timeline. `kind` is event, trigger, first_finding, last_finding or contained."""

    time: datetime | None
    kind: str
    text: str
    event: str | None = None


class Incident(Struct, frozen=True, kw_only=True):
    """While it is open, `closed_at` is null, and `exposure_seconds` and `total` are so far."""

    id: str
    check: Check
    action: str | None
    opened_at: datetime | None
    closed_at: datetime | None
    exposure_seconds: int | float | None
    time_to_freeze_seconds: int | float | None
    affected: int
    total: int
    contained_by: str | None
    finding_count: int
    findings: list[str]  # the ids of the first hundred
    timeline: list[TimelineStep]


class FindingPage(Struct, frozen=True):
    items: list[Finding]
    next: str | None


class IncidentPage(Struct, frozen=True):
    items: list[Incident]
    next: str | None


class RequestAnswer(Struct, frozen=True, kw_only=True):
    """What the gate did about an event that asked for something. `code` says why it did not."""

    event: str
    source: str
    effect: str | None = None
    state: str | None = None
    duplicate: bool = False
    code: str | None = None
    message: str


class EventProblem(Struct, frozen=True):
    """A part of a body that was not stored, or that a check could not use."""

    line: int
    message: str


class EventReceipt(Struct, frozen=True):
    """How a body of events was taken. All that it counts is committed."""

    accepted: int
    duplicates: int
    rejected: int
    problems: list[EventProblem]  # the first hundred, those that were not stored first
    effects: list[RequestAnswer]


def moment(time_us: int, timed: bool = True) -> datetime | None:
    return EPOCH + timedelta(microseconds=time_us) if timed else None


def finding_view(
    finding: findings.Finding, *, live: bool = False, withdrawn: bool = False
) -> Finding:
    same = ("id", "check", "action", "message", "reason", "agent", "run", "subject", "version")
    return Finding(
        **{name: getattr(finding, name) for name in same},
        time=moment(finding.time_us, finding.timed),
        details=finding.details,
        events=[event.id for event in finding.events],
        evidence=[_evidence(event, live) for event in finding.events],
        withdrawn=withdrawn,
    )


def _evidence(event: Event, live: bool) -> Evidence:
    same = ("id", "type", "agent", "run", "subject", "version", "outcome", "key")
    return Evidence(
        **{name: getattr(event, name) for name in same},
        time=moment(event.time_us, event.timed),
        source=event.source if live else None,
    )
