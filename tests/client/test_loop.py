"""Work is handed to the background loop, and its end is handed back."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import pytest

from gatekeeper.client import loop

NUMBER = ContextVar("number")


def test_each_of_many_calls_from_many_loops_gets_its_own_answer():
    async def work():
        if NUMBER.get() % 2:
            raise ValueError(NUMBER.get())
        return NUMBER.get()

    async def caller(first):
        for number in range(first, first + 20):
            NUMBER.set(number)
            try:
                assert await loop.wait_for(work()) == number
            except ValueError as error:
                assert error.args == (number,)  # noqa: PT017

    async def main():
        await asyncio.wait_for(asyncio.gather(*map(caller, range(0, 400, 20))), 30)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: asyncio.run(main()), range(8)))


def test_a_call_that_is_cancelled_cancels_its_work():
    begun, cancelled = threading.Event(), threading.Event()

    async def work():
        begun.set()
        try:
            await asyncio.Future()
        finally:
            cancelled.set()

    async def main():
        call = asyncio.create_task(loop.wait_for(work()))
        await asyncio.to_thread(begun.wait)
        call.cancel()
        await call

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())
    assert cancelled.wait(30)
