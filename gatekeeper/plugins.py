"""Your own destination or notifier. `docs/platform/plugins.md` says how the gate calls one.

A plug-in is any object with these methods, each a `def` or an `async def`. It inherits nothing.
The gate makes the values below, and a later release may give them more fields.
"""

from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from gatekeeper.rules.errors import NotPerformed

__all__ = ["Absent", "Destination", "Found", "NotPerformed", "Notice", "Notifier", "Outgoing"]


@dataclass(frozen=True, kw_only=True)
class Outgoing:
    """An effect that has been cleared to leave. `key` is the same on every attempt."""

    id: str
    key: str
    action: str
    args: dict[str, Any]
    agent: str
    run: str


@dataclass(frozen=True)
class Found:
    """From `look_up`: the effect happened."""

    result: Any = None


@dataclass(frozen=True)
class Absent:
    """From `look_up`: the destination was asked, and has nothing under the effect's key."""


@dataclass(frozen=True, kw_only=True)
class Notice:
    """What a person is to be told. Only `summary` can hold an agent's words: show it as text."""

    id: str
    kind: str
    person: str
    headline: str
    summary: str
    url: str


class Destination(Protocol):
    """For read-back, it also has `look_up(effect) -> Found | Absent`."""

    def send(self, effect: Outgoing, /) -> Any:
        """Perform it once, and return its result. `NotPerformed` is a refusal; all else doubt."""


class Notifier(Protocol):
    """A channel of your own, by which people are told."""

    def notify(self, address: str, notices: Sequence[Notice], /) -> Awaitable[None] | None:
        """Send one message with all of these. Returning starts their windows, so raise if not."""
