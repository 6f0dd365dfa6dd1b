"""Limits on attempts to sign in. Each node counts for itself, in memory."""

import hashlib
import time

_MOST_COUNTED = 10_000
_WINDOW_SECONDS = 60


class Attempts:
    def __init__(self, per_minute: int) -> None:
        self._most = per_minute
        self._counts: dict[str, tuple[int, float]] = {}  # how many, and when their minute ends

    def allow(self, *who: str) -> bool:
        """Count one more, and say whether it is within the limit."""
        if len(self._counts) >= _MOST_COUNTED:
            self._counts.clear()  # to refuse newcomers instead would let a flood lock people out
        count, ends = self._minute(who)
        self._counts[_key(who)] = count + 1, ends
        return count < self._most

    def used_up(self, *who: str) -> bool:
        return self._minute(who)[0] >= self._most

    def _minute(self, who: tuple[str, ...]) -> tuple[int, float]:
        now = time.monotonic()
        count, ends = self._counts.get(_key(who), (0, now))
        return (count, ends) if now < ends else (0, now + _WINDOW_SECONDS)


def _key(who: tuple[str, ...]) -> str:
    """Of one size, however long the address that was typed."""
    return hashlib.sha256(repr(who).encode()).hexdigest()
