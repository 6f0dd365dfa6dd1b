"""The console channel.

Its notice is delivered at its commit, when the effect appears in `gatekeeper list`.
This only echoes it where the gate runs, and leaves the agent's words out of that log.
"""

import logging

from gatekeeper.rules.change import Notice

logger = logging.getLogger("gatekeeper.notices")


class ConsoleChannel:
    concurrency = 1024  # more than two batches of requests make, so the outbox keeps up

    async def deliver(self, notice: Notice) -> None:
        logger.warning(
            "For %s: %s See `gatekeeper show %s`.", notice.person, notice.headline, notice.effect
        )
