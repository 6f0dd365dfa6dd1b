"""An event's time, as programs and spreadsheets spell it. An ambiguous one is refused."""

import re
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from typing import Any, NoReturn

from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.text import quoted
from gatekeeper.rules.times import EPOCH

MICROSECOND = timedelta(microseconds=1)
LAST_US = (datetime(9999, 1, 1, tzinfo=UTC) - EPOCH) // MICROSECOND
_FIX = "Write it as 2026-03-02T10:14:05Z, or give a `time_format` under `formats:`."
_MONTHS = "january february march april may june july august september october november december"

_is_spelt = re.compile(
    r"(?:19[7-9]|[2-8]\d\d)\d-\d\d-\d\dT[0-2]\d:\d\d:\d\d(?:\.(?!0{6})\d{6})?Z", re.ASCII
).fullmatch
_NUMBER = re.compile(r"\d{1,20}(\.\d{1,30})?", re.ASCII)
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)t?(\d\d)(\d\d)(\d\d)(?!\d)", re.ASCII)
_CLOCK = re.compile(
    r"(?P<date>.+?)(?:t|,? (?:at )?|[:_])(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)? ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?)?"
    r"(?: utc|\[[\w/+-]+\])?",
    re.ASCII,
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")


def read(given: Any) -> tuple[int, str, bool]:
    """Microseconds since 1970, the one spelling of them, and whether the zone was known."""
    try:
        if type(given) is str and _is_spelt(given):
            return (datetime.fromisoformat(given) - EPOCH) // MICROSECOND, given, True
        text = format(given, "f") if isinstance(given, Decimal) else str(given)
        time_us, zoned = _parse(" ".join(text[:100].lower().split()), text)
    except (ValueError, OverflowError):
        _refuse(str(given), "is no day or hour that exists")
    if not 0 <= time_us < LAST_US:
        _refuse(text, "is not between 1970 and 9998")
    return time_us, spelt(time_us), zoned


def spelt(time_us: int) -> str:
    """RFC 3339 in UTC, with six decimals or none."""
    return (EPOCH + time_us * MICROSECOND).isoformat()[:-6] + "Z"


def _parse(text: str, given: str) -> tuple[int, bool]:
    if compact := _COMPACT.match(text):
        text = "{}-{}-{}t{}:{}:{}".format(*compact.groups()) + text[compact.end() :]
    if _NUMBER.fullmatch(text):
        return _since_epoch(Decimal(text), given), True
    clock = _CLOCK.fullmatch(text)
    if not clock or len(given) > 100:
        _refuse(given, "is not a date with a time of day, in UTC or with an offset")
    hour, second = int(clock["hour"]), int(clock["second"] or 0)
    if clock["half"] and hour <= 12:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    fraction = (int((clock["fraction"] or "").ljust(7, "0")[:7]) + 5) // 10
    if second == 60:  # a leap second
        second, fraction = 59, 999_999
    offset = timedelta(hours=int(clock["hours"] or 0), minutes=int(clock["minutes"] or 0))
    zone = timezone(-offset if clock["sign"] == "-" else offset)
    year, month, day = _date(clock["date"], given)
    moment = datetime(year, month, day, hour, int(clock["minute"]), second, 0, zone)
    return (moment - EPOCH) // MICROSECOND + fraction, bool(clock["utc"] or clock["sign"])


def _since_epoch(number: Decimal, given: str) -> int:
    """The unit shows in the size: from 1973 to 5138, no two units share a number."""
    if number < 10**8:
        _refuse(given, "is too small for seconds since 1970, and may be a spreadsheet's day count")
    for below, scale in ((10**11, 6), (10**14, 3), (10**17, 0)):
        if number < below:
            return int(number.scaleb(scale))
    return int(number) // 1_000


def _date(text: str, given: str) -> tuple[int, int, int]:
    parts = re.findall(r"[0-9]+|[a-z]{3,}", _WEEKDAY.sub("", text))
    numbers = [part for part in parts if part.isdigit()]
    months = [
        number
        for number, name in enumerate(_MONTHS.split(), 1)
        if any(name.startswith(part) for part in parts)
    ]
    if len(parts) != 3 or len(numbers) + len(months) != 3 or len(months) > 1:
        _refuse(given, "does not start with a date")
    if len(numbers[0]) == 4:
        return int(numbers[0]), months[0] if months else int(numbers[1]), int(numbers[-1])
    if len(numbers[-1]) != 4:
        _refuse(given, "is ambiguous: its year does not have four digits")
    year, first, second = int(numbers[-1]), int(numbers[0]), int(numbers[1])
    if months:
        return year, months[0], first
    # Wherever dates have dots, the day comes first.
    if "." in text or first > 12 or first == second:
        return year, second, first
    if second <= 12:
        _refuse(given, "is ambiguous: either the day or the month could come first")
    return year, first, second


def _refuse(given: str, reason: str) -> NoReturn:
    raise BadInput(f"The time {quoted(given)} {reason}. {_FIX}") from None
