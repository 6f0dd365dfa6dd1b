"""`burst`: an agent's rate of an action jumped far above its own past."""

from typing import ClassVar

from gatekeeper.monitor import finding
from gatekeeper.monitor.dossier import Dossier, Question, Ruling
from gatekeeper.monitor.event import US_PER_MS
from gatekeeper.monitor.finding import Finding, shown
from gatekeeper.rules.times import MINUTE
from gatekeeper.rules.watching import Check

MINUTE_US = MINUTE * US_PER_MS
# In minutes. Over a day, so that a nightly job is its own past, even when the clocks change.
_PAST = 26 * 60
_LATELY = 5
# A burst that straddles two minutes must not be its own past.
_GAP = 2


class Pace(Question, frozen=True):
    """One agent's calls of one action. A label is the number of the call's minute."""

    crowded: ClassVar[bool] = True

    action: str
    scope: str | None
    agent: str | None
    at_least: int
    factor: int

    def judge(self, dossier: Dossier, since_us: int, until_us: int) -> Ruling:
        first = since_us // MINUTE_US
        # New calls are the past of later ones, and may be the only past that the next ones have.
        last = max(until_us // MINUTE_US + _PAST, dossier.after(until_us) // MINUTE_US) + _GAP
        # A steady agent is cleared by its last few minutes, without a look at its whole day.
        suspects = self._bursts(dossier, first - 1, last, _LATELY)
        bursts = self._bursts(dossier, min(suspects), max(suspects), _PAST) if suspects else {}
        findings = [
            self._finding(dossier, minute, usual)
            for minute, usual in bursts.items()
            if minute >= first and minute - 1 not in bursts
        ]
        return Ruling(*_span(first, last), findings)

    def _bursts(self, dossier: Dossier, first: int, last: int, past: int) -> dict[int, int]:
        """Each minute that is a burst, with the calls of the busiest of the `past` before it."""
        calls = {int(label): n for label, n in dossier.tally(*_span(first - past, last)).items()}
        bursts = {}
        for minute, count in calls.items():
            if minute >= first and count >= self.at_least:
                usual = max(calls.get(m, 0) for m in range(minute - past, minute - _GAP + 1))
                start_us = (minute - _GAP + 1) * MINUTE_US
                if count >= self.factor * usual and (usual or dossier.before(start_us) < start_us):
                    bursts[minute] = usual
        return bursts

    def _finding(self, dossier: Dossier, minute: int, usual: int) -> Finding:
        calls = max(self.at_least, self.factor * usual)
        clues = dossier.between(*_span(minute, minute), calls)
        return finding.at(
            clues[-1].event,
            Check.BURST,
            about=(self, minute),
            cites=[clues[0].event],
            reason="rate",
            message=f"{shown(self.agent)} reached {calls:,} calls of {self.action} in a minute. "
            f"Its busiest minute of the day before had {usual:,}.",
            details={"calls": calls, "usual": usual},
        )


def _span(first: int, last: int) -> tuple[int, int]:
    return first * MINUTE_US, (last + 1) * MINUTE_US - 1
