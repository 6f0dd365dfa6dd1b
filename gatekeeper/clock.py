"""Where time comes from, and how the stored gate clock advances."""

import time
from typing import Protocol

from gatekeeper.rules.times import SECOND


class Clock(Protocol):
    # A node that was silent for longer than this was paused or cut off, not up.
    longest_silence_ms: float

    def wall_ms(self) -> int: ...

    def monotonic_ms(self) -> int: ...


class SystemClock:
    longest_silence_ms: float = 2 * SECOND

    def wall_ms(self) -> int:
        return time.time_ns() // 1_000_000

    def monotonic_ms(self) -> int:
        return time.monotonic_ns() // 1_000_000


class Uptime:
    """One node's part in the gate clock, which advances only while some node is up.

    Each node adds the time since its own last commit to the value that it committed then, and
    the larger value wins. So two nodes do not count a second twice, and no wall clock is asked.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._last: tuple[int, int] | None = None
        self._up = False

    @property
    def counting(self) -> bool:
        return self._last is not None

    def set_up(self, up: bool) -> None:
        self._up, self._last = up, None

    def gate_ms(self, stored_ms: int, monotonic_ms: int) -> int:
        if (last := self._last) is None:
            return stored_ms
        last_gate_ms, last_monotonic_ms = last
        silence_ms = monotonic_ms - last_monotonic_ms
        if silence_ms > self._clock.longest_silence_ms:
            return stored_ms
        return max(stored_ms, last_gate_ms + silence_ms)

    def committed(self, gate_ms: int, monotonic_ms: int) -> None:
        self._last = (gate_ms, monotonic_ms) if self._up else None

    def failed(self) -> None:
        """While nothing could be committed, nobody could have stopped anything."""
        self._last = None
