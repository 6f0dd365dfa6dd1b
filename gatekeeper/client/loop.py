"""The one background event loop on which every client's work runs.

So the sync and async clients share all their code, and a heartbeat goes on even while the
guarded function blocks its own thread or loop.
"""

import asyncio
import atexit
import contextlib
import contextvars
import os
import threading
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")

_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process, as threads do not survive a fork


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, _background())


def block_on(work: Coroutine[Any, Any, T]) -> T:
    future = submit(work)
    try:
        return future.result()
    finally:
        future.cancel()  # on Ctrl-C; it does nothing to a finished one


async def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """As `wrap_future(submit(work))`, which would switch threads twice for each of many calls."""
    here, there = asyncio.get_running_loop(), _background()
    ended, context = here.create_future(), contextvars.copy_context()
    task: asyncio.Task[T]

    def start() -> None:
        nonlocal task
        task = there.create_task(work, context=context)
        task.add_done_callback(lambda _: None if ended.cancelled() else _post(here, end))

    def end() -> None:
        if not ended.cancelled():
            ended.set_result(None)

    _post(there, start)
    try:
        await ended
    except asyncio.CancelledError:
        _post(there, lambda: task.cancel())
        raise
    return task.result()


def _background() -> asyncio.AbstractEventLoop:
    if (loop := _loops.get(os.getpid())) is None:
        fresh = asyncio.new_event_loop()
        if (loop := _loops.setdefault(os.getpid(), fresh)) is fresh:
            threading.Thread(target=loop.run_forever, name="gatekeeper", daemon=True).start()
        else:
            fresh.close()
    return loop


class _Mailbox:
    """One loop's calls from other threads, in order. A burst of them wakes it once."""

    def __init__(self) -> None:
        self._calls: deque[Callable[[], object]] = deque()
        self._due: list[bool] = []  # of the latest delivery: emptied as that begins

    def post(self, loop: asyncio.AbstractEventLoop, call: Callable[[], object]) -> None:
        self._calls.append(call)
        if not self._due:
            loop.call_soon_threadsafe(self._deliver, due := [True])
            self._due = due  # only now, so that a Ctrl-C cannot leave one due that never comes

    def _deliver(self, due: list[bool]) -> None:
        due.clear()
        while self._calls:
            self._calls.popleft()()


_mailboxes: WeakKeyDictionary[asyncio.AbstractEventLoop, _Mailbox] = WeakKeyDictionary()


def _post(loop: asyncio.AbstractEventLoop, call: Callable[[], object]) -> None:
    with contextlib.suppress(RuntimeError):  # it is closed, so whoever waited has gone
        (_mailboxes.get(loop) or _mailboxes.setdefault(loop, _Mailbox())).post(loop, call)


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
