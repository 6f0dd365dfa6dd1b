"""The one background event loop on which every client's work runs.

So the sync and async clients share all their code, and a heartbeat goes on even while the
guarded function blocks its own thread or loop.
"""

import asyncio
import os
import threading
from collections.abc import Coroutine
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
