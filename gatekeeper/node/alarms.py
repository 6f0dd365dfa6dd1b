"""Says in a node's own output what the monitor has found and frozen. No agent's words go there."""

import logging
from collections import Counter

from gatekeeper.rules.access import MONITOR
from gatekeeper.rules.text import counted
from gatekeeper.store.transaction import Commit

logger = logging.getLogger("gatekeeper.notices")


class Alarms:
    def __init__(self) -> None:
        self._found: Counter[tuple[str, str | None]] = Counter()

    def __call__(self, commit: Commit) -> None:
        for record in commit.records:
            data = record.data
            if record.type == "finding_found":
                self._found[kind := (data["check"], data["action"])] += 1
                if (count := self._found[kind]).bit_count() == 1:  # ever more seldom
                    logger.warning(
                        "Found %s%s: %s since this node started. See `gatekeeper show %s`.",
                        data["check"],
                        f", of {data['action']}" if data["action"] else "",
                        counted(count, "finding"),
                        data["finding"],
                    )
            elif record.type == "frozen" and record.by == MONITOR:
                logger.warning(
                    "The monitor has frozen %s. See `gatekeeper list`.",
                    data["action"] or f"the agent {data['agent']}",
                )
