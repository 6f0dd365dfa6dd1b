"""Containment: the moment at which someone stopped a harm. It is stored as JSON."""

from typing import Literal, Self

from gatekeeper.monitor.event import US_PER_MS, Event
from gatekeeper.rules.effect import Value
from gatekeeper.rules.notes import NOTE_CHARS
from gatekeeper.rules.watching import Check
from gatekeeper.rules.world import Freeze


class Containment(Value, frozen=True, order=True):
    time_us: int
    id: str
    kind: Literal["contained", "freeze", "resumed"]
    by: str = ""
    note: str = ""
    # Empty where it names none, so that any two can be compared.
    action: str = ""
    agent: str = ""
    run: str = ""

    @classmethod
    def of_event(cls, event: Event) -> Self:
        by, note, action = event.agent or "", event.note or "", event.action or ""
        return cls(event.time_us, event.id, "contained", by, note, action)

    @classmethod
    def of_freeze(cls, freeze: Freeze, not_before_us: int = 0) -> Self:
        """`not_before_us` is the finding that it answers, whose clock may be ahead."""
        time_us = max(freeze.created_ms * US_PER_MS, not_before_us)
        scope = (freeze.action or "", freeze.agent or "", freeze.run or "")
        return cls(time_us, freeze.id, "freeze", freeze.by, freeze.reason[:NOTE_CHARS], *scope)

    def covers(self, check: str, action: str | None, agent: str | None, run: str | None) -> bool:
        if self.kind == "resumed" or check == Check.SILENT:
            # No freeze makes a source speak.
            return self.kind == "resumed" and check == Check.SILENT
        if self.kind == "contained":
            return self.action == (action or "")
        return self.action in ("", action) and self.agent in ("", agent) and self.run in ("", run)
