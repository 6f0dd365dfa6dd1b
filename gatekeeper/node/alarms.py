"""A node's own output: console notices, failed ones, and findings. No agent's words go there."""

import logging
from collections import Counter

from gatekeeper.rules import canary
from gatekeeper.rules.access import MONITOR
from gatekeeper.rules.rulebook import CONSOLE
from gatekeeper.rules.seldom import worth_saying
from gatekeeper.rules.text import counted
from gatekeeper.store.transaction import Commit

logger = logging.getLogger("gatekeeper.notices")


class Alarms:
    def __init__(self) -> None:
        self._found: Counter[tuple[str, str | None]] = Counter()
        self._given_up: Counter[str] = Counter()
        self._failed: Counter[tuple[str, str] | None] = Counter()

    def __call__(self, commit: Commit) -> None:
        for record in commit.records:
            data, effect = record.data, record.effect
            if effect and canary.is_canary(effect):
                continue
            if record.type == "notice_delivered" and data["channel"] == CONSOLE and effect:
                logger.warning(
                    "For %s: %s See `gatekeeper show %s`.",
                    *(data["person"], record.content["headline"], effect.id),
                )
            elif record.type == "notice_delivered":
                del self._failed[data["person"], data["channel"]], self._failed[None]
            elif record.type == "notice_failed":
                if so_far := self._seldom((data["person"], data["channel"])):
                    logger.error(
                        "A notice to %s by %s was not delivered: %s. "
                        "That is %s in a row. Try `gatekeeper check --live`.",
                        *(data["person"], data["channel"], record.content["reason"].rstrip(".")),
                        so_far,
                    )
            elif record.type == "nobody_reached" and effect:
                if so_far := self._seldom(None):
                    logger.error(
                        "Nobody could be told of %s, so it waits. That is %s in a row.",
                        *(effect.id, so_far),
                    )
            elif record.type == "finding_found" and data["action"] == canary.ACTION:
                logger.critical("THE CANARY WAS RELEASED. %s", record.content["message"])
            elif record.type == "finding_found":
                self._found[kind := (data["check"], data["action"])] += 1
                if worth_saying(count := self._found[kind]):
                    logger.warning(
                        "Found %s%s: %s since this node started. See `gatekeeper show %s`.",
                        data["check"],
                        f", of {data['action']}" if data["action"] else "",
                        counted(count, "finding"),
                        data["finding"],
                    )
            elif record.type == "webhook_given_up":
                before = self._given_up[name := data["webhook"]]
                self._given_up[name] = count = before + data["count"]
                if worth_saying(count, before):
                    logger.error(
                        "The webhook %s will never get %s that this node has given up.",
                        *(name, counted(count, "message")),
                    )
            elif record.type == "frozen" and record.by == MONITOR:
                logger.warning(
                    "The monitor has frozen %s. See `gatekeeper list`.",
                    data["action"] or f"the agent {data['agent']}",
                )

    def _seldom(self, what: tuple[str, str] | None) -> int:
        """The count so far, or 0 if it is not worth saying."""
        self._failed[what] += 1
        return count if worth_saying(count := self._failed[what]) else 0
