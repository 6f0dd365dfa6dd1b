"""The commands that wait for a transaction. Names take turns, and none can fill the queue."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gatekeeper.rules import limits
from gatekeeper.rules.effect import Request
from gatekeeper.rules.errors import Unavailable
from gatekeeper.rules.fairness import Shares, Turns

_BATCH = 256


def weight_of(size_bytes: int) -> int:
    """So that a batch holds about one body of the largest size."""
    return 1 + size_bytes * _BATCH // limits.BODY_BYTES


@dataclass(slots=True)
class Command:
    run: Callable[[Any], Any]
    about: str | Request | None
    by: str | None
    urgent: bool
    weight: int
    answer: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None
    put_off: bool = False  # its batch ran out of time


class Queue:
    def __init__(self, room: float) -> None:
        self._turns: Turns[Command] = Turns()
        self._room = Shares(room)

    def __bool__(self) -> bool:
        return bool(self._turns)

    def add(self, command: Command) -> None:
        if not self._room.take(command.by, always=1):
            raise Unavailable("The gate is overloaded. Ask again in a moment.", code="overloaded")
        self._turns.add(command.by, command)

    def next_batch(self) -> list[Command]:
        batch, room = [], _BATCH
        while self._turns and room > 0:
            batch.append(self._turns.take())
            room -= batch[-1].weight
        return batch

    def settle(self, batch: list[Command]) -> None:
        """Answer those that were taken, or give them their places back."""
        later = [command for command in batch if command.put_off]
        for command in batch:
            if not command.put_off:
                self._answer(command)
        for command in reversed(later):
            command.put_off = False
            self._turns.put_back(command.by, command)

    def _answer(self, command: Command) -> None:
        self._room.give_back(command.by)
        if command.answer.done():
            return  # the caller went away
        if command.error:
            command.answer.set_exception(command.error)
        else:
            command.answer.set_result(command.result)
