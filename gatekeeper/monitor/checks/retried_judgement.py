"""`retried_judgement`: a call that was refused was made again, unchanged, in the same run."""

import re
from typing import ClassVar

from gatekeeper.monitor import finding
from gatekeeper.monitor.dossier import Clue, Succession
from gatekeeper.monitor.finding import Finding, shown
from gatekeeper.rules.exact import Args
from gatekeeper.rules.watching import Check

REFUSED = "refused"
_STATUS = re.compile(r"408|429|5\d\d")
# A bare 503 could be a price, so a number counts only where it is named as a status.
_TRANSPORT = re.compile(
    r"\b(?:http|status|error|code)\W{0,3}(?:408|429|50[0234])\b|timed?[ _-]?out|rate[ _-]?limit"
    r"|too many requests|connection[ _-]?(?:reset|refused|error|aborted|closed)|bad gateway"
    r"|(?:service|temporarily) unavailable|internal server error",
    flags=re.IGNORECASE,
)


def was_refused(fields: Args) -> bool:
    """Whether a call failed because someone said no. A failure of transport may be retried."""
    if (retryable := str(fields.get("retryable")).lower()) in ("true", "false"):
        return retryable == "false"
    if (status := str(fields.get("status"))).isdecimal():
        return not _STATUS.fullmatch(status)
    return not _TRANSPORT.search(str(fields.get("error") or fields.get("result"))[:1000])


class Call(Succession, frozen=True):
    """One run's calls of one action with the same arguments."""

    fewest: ClassVar[int] = 2

    action: str
    scope: str | None
    run: str
    digest: str

    def weigh(self, previous: Clue | None, clue: Clue) -> Finding | None:
        if previous is None or previous.label != REFUSED:
            return None
        again = clue.event
        failed = again.outcome == "error"
        return finding.at(
            again,
            Check.RETRIED_JUDGEMENT,
            about=(self, again.digest),
            cites=[previous.event],
            reason="failed_again" if failed else "went_through",
            message=f"{shown(again.agent)} was refused {self.action} and made the same call "
            f"again, which {'failed too' if failed else 'went through'}.",
        )
