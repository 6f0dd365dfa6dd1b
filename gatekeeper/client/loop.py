"""The one background event loop on which every client's work runs.

So the sync and async clients share all their code, and a heartbeat goes on even while the
guarded function blocks its own thread or loop.
"""

import asyncio
import atexit
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process, as threads do not survive a fork


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    if (loop := _loops.get(os.getpid())) is None:
        fresh = asyncio.new_event_loop()
        if (loop := _loops.setdefault(os.getpid(), fresh)) is fresh:
            threading.Thread(target=loop.run_forever, name="gatekeeper", daemon=True).start()
        else:
            fresh.close()
    return asyncio.run_coroutine_threadsafe(work, loop)


def block_on(work: Coroutine[Any, Any, T]) -> T:
    future = submit(work)
    try:
        return future.result()
    finally:
        future.cancel()  # on Ctrl-C; it does nothing to a finished one


async def wait_for(work: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(submit(work))


class Opened:
    """Which process has opened something. That one closes it at exit, and no forked child does."""

    def __init__(self, close: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._close = close
        self._by: int | None = None

    @property
    def here(self) -> bool:
        return self._by == os.getpid()

    def set(self) -> None:
        if self._by is None:
            atexit.register(self._at_exit)
        self._by = os.getpid()

    def clear(self) -> None:
        self._by = None
        atexit.unregister(self._at_exit)

    def _at_exit(self) -> None:
        if self.here:
            block_on(self._close())
