"""Those who wait for an effect to change. A commit wakes them; nobody polls."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from gatekeeper.store.transaction import Commit


class Waiters:
    def __init__(self) -> None:
        self.dismissed = False
        self._events: dict[str, set[asyncio.Event]] = {}

    @contextmanager
    def watching(self, id_: str) -> Iterator[asyncio.Event]:
        event = asyncio.Event()
        self._events.setdefault(id_, set()).add(event)
        try:
            yield event
        finally:
            self._events[id_].discard(event)
            if not self._events[id_]:
                del self._events[id_]

    def wake(self, commit: Commit) -> None:
        for id_ in self._events if commit.anything else commit.effects:
            for event in self._events.get(id_, ()):
                event.set()

    def dismiss(self) -> None:
        """Answer every wait now, as the node is shutting down."""
        self.dismissed = True
        self.wake(Commit(anything=True))
