"""An incident's story in a few rows."""

from collections.abc import Callable

from gatekeeper.monitor.containment import Containment
from gatekeeper.monitor.event import Event
from gatekeeper.monitor.finding import Finding, shown
from gatekeeper.monitor.views import TimelineStep, moment
from gatekeeper.rules.text import listed, visible


def steps(
    context: list[Event],
    trigger: Event | None,
    first: Finding,
    last: Finding,
    closed: Containment | None,
    hide: Callable[[str], str],
) -> list[TimelineStep]:
    """`hide` takes the secrets out of a note."""
    rows: list[TimelineStep] = []

    def add(time_us: int, kind: str, text: str, event: str | None) -> None:
        rows.append(TimelineStep(moment(time_us, first.timed), kind, text, event))

    for event in context:
        what = f"{shown(event.agent)} {shown(event.type)}" if event.agent else shown(event.type)
        add(event.time_us, "event", _said(what, event.note and hide(event.note)), event.id)
    if trigger:
        what = "timed out" if trigger.outcome == "TIMEOUT" else "gave an error"
        text = f"{shown(trigger.agent)} {what} on {shown(trigger.subject, 'a review')}."
        add(trigger.time_us, "trigger", text, trigger.id)
    add(first.time_us, "first_finding", first.message, _cause(first))
    if last.id != first.id:
        add(last.time_us, "last_finding", last.message, _cause(last))
    if closed:
        cause = closed.id if closed.kind == "contained" else None
        add(
            closed.time_us,
            "contained",
            _containment(closed, closed.note and hide(closed.note)),
            cause,
        )
    return sorted(rows, key=lambda step: step.time or 0)


def _cause(finding: Finding) -> str | None:
    at_the_time = [event.id for event in finding.events if event.time_us == finding.time_us]
    return at_the_time[-1] if at_the_time else None


def _containment(closed: Containment, note: str) -> str:
    if closed.kind == "resumed":
        return "No source is silent any more."
    if closed.kind == "contained":
        return _said(f"{shown(closed.by, 'Someone')} contained it", note)
    scope = {"action": closed.action, "agent": closed.agent, "run": closed.run}
    what = listed([f"the {kind} {shown(name)}" for kind, name in scope.items() if name])
    return _said(f"{shown(closed.by)} froze {what or 'everything'}", note)


def _said(what: str, note: str | None) -> str:
    return f"{what}: {visible(note)}" if note else f"{what}."
