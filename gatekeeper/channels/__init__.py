"""How a notice reaches a person: one small file for each channel."""

from typing import Protocol

from gatekeeper.rules.change import Notice


class Undelivered(Exception):
    """The notice did not reach its person. The message is logged, so it must hold no secret."""

    def __init__(self, message: str, *, retry: bool) -> None:
        super().__init__(message)
        self.retry = retry


class Channel(Protocol):
    # How many notices it takes at once.
    concurrency: int

    async def deliver(self, notice: Notice) -> None:
        """Return once the person can see the notice, which starts the window, or raise."""
