"""Those who wait for an effect to change. A commit wakes them; nobody polls."""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from gatekeeper.rules.errors import Unavailable
from gatekeeper.rules.fairness import Shares
from gatekeeper.store.transaction import Aftermath, Commit, Snapshot

_COMMITS_KEPT = 8  # an agent that waits does so straight after it has asked


class Watch:
    def __init__(self, id_: str, over: Callable[[Snapshot], bool]) -> None:
        self.id, self._over = id_, over
        self.changed = asyncio.Event()
        self.after: Aftermath | None = None  # of the commit that ended the wait, to save a read

    def hear(self, after: Aftermath | None) -> None:
        after = after if after and after.effect(self.id) else None
        wakes = after is None or self._over(after)
        self.after = after if wakes else None  # or each long wait would keep a batch in memory
        if wakes:
            self.changed.set()


class Waiters:
    def __init__(self) -> None:
        self.dismissed = False
        self._room = Shares(math.inf)
        self._watches: dict[str, set[Watch]] = {}
        self._latest: deque[tuple[set[str], Aftermath | None]] = deque(maxlen=_COMMITS_KEPT)

    @property
    def room(self) -> float:
        """How many more may wait. A server has only so many sockets."""
        return self._room.free

    @room.setter
    def room(self, room: float) -> None:
        self._room.free = room

    @contextmanager
    def watching(self, id_: str, over: Callable[[Snapshot], bool]) -> Iterator[Watch]:
        watch = Watch(id_, over)
        self._watches.setdefault(id_, set()).add(watch)
        try:
            yield watch
        finally:
            self._watches[id_].discard(watch)
            if not self._watches[id_]:
                del self._watches[id_]

    def last_heard(self, id_: str) -> Aftermath | None:
        """After an effect's latest change, if that was just now. A watch will hear of the next."""
        changes = (after for ids, after in self._latest if id_ in ids)
        return None if self.dismissed else next(changes, None)

    async def until(self, changed: asyncio.Event, deadline: float, by: str) -> None:
        if not self._room.take(by):
            raise Unavailable(
                "Too many calls are waiting on this node. Ask again in a moment.", code="overloaded"
            )
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await changed.wait()
        finally:
            self._room.give_back(by)

    def wake(self, commit: Commit) -> None:
        if commit.anything:
            self._latest.clear()
        elif commit.effects:
            self._latest.appendleft((commit.effects, commit.after))
        for id_ in self._watches if commit.anything else commit.effects:
            for watch in self._watches.get(id_, ()):
                watch.hear(None if commit.anything else commit.after)

    def dismiss(self) -> None:
        """Answer every wait now, as the node is shutting down."""
        self.dismissed = True
        self.wake(Commit(anything=True))
