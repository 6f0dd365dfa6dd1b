"""Times and durations. Inside the gate both are whole milliseconds."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache

SECOND = 1_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
LONGEST = 36_500 * DAY

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1}
_SPELLINGS = {
    spelling: size
    for size, spellings in {
        1: "ms millisecond milliseconds",
        SECOND: "s sec secs second seconds",
        MINUTE: "m min mins minute minutes",
        HOUR: "h hr hrs hour hours",
        DAY: "d day days",
        7 * DAY: "w week weeks",
    }.items()
    for spelling in spellings.split()
}
_PART = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) *([a-z]+) *")


def parse_duration(text: str) -> int:
    """Milliseconds from `90s`, `5m`, `1h30m` or `2 days`."""
    rest = text.strip().lower()
    if rest == "0":
        return 0
    if re.search(r"[0-9] *M\b", text):
        raise ValueError("M could be minutes or months: write m for minutes, or d for days")
    total, position = Decimal(0), 0
    while (part := _PART.match(rest, position)) and part[2] in _SPELLINGS:
        total += Decimal(part[1]) * _SPELLINGS[part[2]]
        position = part.end()
    if not rest or position < len(rest):
        raise ValueError("write a duration with its unit, such as 30s, 5m, 1h30m or 90d")
    if total > LONGEST or total != int(total):
        raise ValueError("a duration is whole milliseconds, and at most 100 years")
    return int(total)


def format_duration(ms: int) -> str:
    parts = []
    for unit, size in _UNITS.items():
        count, ms = divmod(ms, size)
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"


def to_datetime(ms: int) -> datetime:
    return EPOCH + timedelta(milliseconds=ms)


def to_datetime_or_none(ms: int | None) -> datetime | None:
    return None if ms is None else to_datetime(ms)


def ms_of(time: datetime) -> int:
    return (time - EPOCH) // _MILLISECOND


@lru_cache(maxsize=16)  # a batch's records all have one time
def format_time(ms: int, precision: str = "seconds") -> str:
    """RFC 3339, in UTC."""
    return to_datetime(ms).isoformat(timespec=precision).removesuffix("+00:00") + "Z"


def backoff_ms(failures: int) -> int:
    """The pause before the next try. Everything that retries uses this one schedule."""
    return min(500 << min(failures - 1, 10), 5 * MINUTE)
