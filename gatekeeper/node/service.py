"""The one loop that all background work runs in."""

import asyncio
import contextlib
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Coroutine
from typing import Any, TypeVar

from gatekeeper.rules.effect import Effect
from gatekeeper.rules.errors import GatekeeperError, Unavailable
from gatekeeper.rules.seldom import worth_saying
from gatekeeper.rules.times import MINUTE, SECOND, backoff_ms
from gatekeeper.store import effects
from gatekeeper.store.store import Store
from gatekeeper.store.transaction import Transaction

logger = logging.getLogger("gatekeeper")

# This node's own commits wake a service at once. The tick finds what other processes did.
TICK_MS = 250
# About half a minute. After that the lease lapses, which is safe.
_TRIES_TO_STORE = 7

T = TypeVar("T")


class Service(ABC):
    def __init__(self) -> None:
        self.wake = asyncio.Event()
        self.jobs: set[asyncio.Task[None]] = set()

    @abstractmethod
    async def run_once(self) -> int | None:
        """Do one pass. Return the milliseconds until more is due, if anything is."""

    async def close(self) -> None:  # noqa: B027
        """Let go of what it holds. The log's last checkpoint is signed, and the store is open."""

    async def run_while(self, up: Callable[[], bool]) -> None:
        failures = 0
        while up():
            self.wake.clear()
            try:
                due_ms, failures = await self.run_once(), 0
                pause_ms = TICK_MS if due_ms is None else min(due_ms, TICK_MS)
            except Exception as error:
                failures += 1
                pause_ms = min(backoff_ms(failures), SECOND)
                if worth_saying(failures):
                    report(f"{type(self).__name__} failed, and will go on trying", error)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause_ms / SECOND):
                    await self.wake.wait()

    def start_job(self, work: Coroutine[Any, Any, None]) -> None:
        job = asyncio.create_task(work)
        self.jobs.add(job)
        job.add_done_callback(self._job_done)

    def _job_done(self, job: asyncio.Task[None]) -> None:
        self.jobs.discard(job)
        self.wake.set()
        if not job.cancelled() and (error := job.exception()):
            report(f"A job of {type(self).__name__} failed, and is left to its lease", error)


async def write_patiently(store: Store, command: Callable[[Transaction], T], *, about: str) -> T:
    """Store what came of a call to the outside, riding out a short outage of the database."""
    for tries in range(1, _TRIES_TO_STORE):
        with contextlib.suppress(Unavailable):
            return await store.write(command, about=about, urgent=True)
        await asyncio.sleep(backoff_ms(tries) / SECOND)
    return await store.write(command, about=about, urgent=True)


def for_each(tx: Transaction, ids: Collection[str], step: Callable[[Effect], object]) -> None:
    """Run `step` on each effect. One that fails is put off, so it cannot block the rest."""
    tx.prefetch(ids)
    for id_ in ids:
        try:
            effect = tx.effect(id_)
            assert effect is not None
            step(effect)
        except Exception as error:
            report(f"{id_} could not be processed, and is put off for a minute", error)
            effects.postpone(tx.flush(), id_, tx.world.now.wall_ms + MINUTE)


def report(what: str, error: BaseException) -> None:
    if isinstance(error, GatekeeperError):
        logger.error("%s. %s", what, error.message)
    else:
        logger.error("%s.", what, exc_info=error)
