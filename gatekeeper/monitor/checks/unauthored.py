"""`unauthored`: a run's final output was written by no agent."""

from gatekeeper.monitor import finding
from gatekeeper.monitor.dossier import Clue, Succession
from gatekeeper.monitor.finding import Finding, shown
from gatekeeper.rules.watching import Check


class Words(Succession, frozen=True):
    """The messages and outputs of one run that have the same text, whole.

    A part of a message would prove nothing: the answer "20" is in any page that mentions 2020.
    """

    scope: str | None
    run: str | None
    digest: str

    def weigh(self, previous: Clue | None, clue: Clue) -> Finding | None:
        output = clue.event
        # What came before is an agent's, or else is this same finding.
        if output.agent or previous:
            return None
        return finding.at(
            output,
            Check.UNAUTHORED,
            about=self,
            cites=(),
            action=None,
            reason="no_author",
            message=f"No agent wrote the final output of {shown(output.run, 'a run')}.",
        )
