"""A finding: something that slipped past, with the events that prove it.

Findings are stored as JSON: add fields with defaults, and rename none.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from gatekeeper.monitor.event import Event
from gatekeeper.rules import exact
from gatekeeper.rules.effect import Value
from gatekeeper.rules.exact import Args
from gatekeeper.rules.text import visible
from gatekeeper.rules.watching import Check


class Finding(Value, frozen=True, kw_only=True):
    id: str
    check: Check
    time_us: int
    message: str
    reason: str
    action: str | None = None
    agent: str | None = None
    run: str | None = None
    subject: str | None = None
    version: str | None = None
    timed: bool = True
    details: Args = {}
    events: tuple[Event, ...] = ()


@dataclass(slots=True)
class Changes:
    found: list[Finding] = field(default_factory=list)
    changed: list[Finding] = field(default_factory=list)  # it stands, on other evidence
    withdrawn: list[Finding] = field(default_factory=list)

    def note(self, before: Iterable[Finding], after: Iterable[Finding]) -> None:
        was = {finding.id: finding for finding in before}
        for finding in {finding.id: finding for finding in after}.values():
            earlier = was.pop(finding.id, None)
            if earlier is None:
                self.found.append(finding)
            elif earlier != finding:
                self.changed.append(finding)
        self.withdrawn += was.values()


def at(event: Event, check: Check, *, about: Any, cites: Iterable[Event], **said: Any) -> Finding:
    """The finding that `event` gives rise to. `about` tells it from others of its check."""
    where = {
        name: getattr(event, name) for name in ("action", "agent", "run", "subject", "version")
    }
    return Finding(
        id=name("fi", check, about),
        check=check,
        time_us=event.time_us,
        timed=event.timed,
        events=tuple(sorted([event, *(cited for cited in cites if cited is not event)])),
        **where | said,
    )


def name(prefix: str, *parts: Any) -> str:
    """An id that depends on the events alone, so that every monitor gives the same one."""
    return f"{prefix}_{exact.digest(parts)[:20]}"


def shown(label: str | None, otherwise: str = "An unnamed agent") -> str:
    """A word from an event, fit for a sentence."""
    return visible(label, 80) if label else otherwise
