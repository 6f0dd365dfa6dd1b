"""Times as people type them: `10:12`, `2026-03-02 10:12`, `yesterday` or `2h` ago."""

import contextlib
import re
from datetime import date, datetime, time, timedelta, tzinfo
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from gatekeeper.cli import options
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.text import quoted
from gatekeeper.rules.times import parse_duration

Since = Annotated[
    str | None,
    typer.Option(metavar="WHEN", help="From then: 10:12, '2026-03-02 10:12', a date, or 2h ago."),
]
Until = Annotated[
    str | None, typer.Option(metavar="WHEN", help="To the end of that second, minute or day.")
]

_TYPED = re.compile(
    r"(?P<day>\d{4}-\d\d-\d\d|today|yesterday)?[ t]?(?:(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?P<second>:\d\d(?P<fraction>\.\d+)?)? ?(?P<half>[ap]m)? ?(?P<offset>z|utc|[+-][\d:]+)?)?",
    re.ASCII,
)
TICK = timedelta(milliseconds=1)


def zone(config: Path | None) -> tzinfo | None:
    """The configuration's `timezone` if it has one, or else None, which is the terminal's."""
    if not (path := options.config_path(config)).exists():
        return None
    from gatekeeper.config.load import load_only

    settings = load_only(path, "timezone")
    return ZoneInfo(settings.timezone) if "timezone" in settings.model_fields_set else None


def given(
    since: str | None, until: str | None, config: Path | None
) -> tuple[datetime | None, datetime | None]:
    return read(since, until, zone(config)) if since or until else (None, None)


def read(
    since: str | None, until: str | None, zone: tzinfo | None, now: datetime | None = None
) -> tuple[datetime | None, datetime | None]:
    """The first and last instants. A bare time of day is today's, or on the other end's date."""
    now = (now or datetime.now(zone)).astimezone(zone)
    matches = (_TYPED.fullmatch(_tidy(typed or "")) for typed in (since, until))
    day = next((match["day"] for match in matches if match and match["day"]), "today")
    first = _span("--since", since, day, zone, now)[0] if since else None
    last = _span("--until", until, day, zone, now)[1] if until else None
    if first and last and first.timestamp() > last.timestamp():
        raise BadInput(f"--since ({shown(first, zone)}) is after --until ({shown(last, zone)}).")
    return first, last


def shown(moment: datetime | str, zone: tzinfo | None) -> str:
    """To the second. A damaged record's time is shown as it is."""
    with contextlib.suppress(ValueError, OverflowError):
        parsed = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
        return f"{parsed.astimezone(zone):%Y-%m-%d %H:%M:%S}"
    return str(moment)


def _tidy(typed: str) -> str:
    return " ".join(typed.lower().split())


def _span(
    option: str, typed: str, day: str, zone: tzinfo | None, now: datetime
) -> tuple[datetime, datetime]:
    text = _tidy(typed)
    with contextlib.suppress(ValueError):
        # As typed, since a capital M is refused as ambiguous.
        ago_ms = 0 if text == "now" else parse_duration(typed.strip().removesuffix("ago"))
        then = datetime.fromtimestamp(now.timestamp() - ago_ms / 1000, zone).astimezone(zone)
        return then, then
    with contextlib.suppress(ValueError, OverflowError):
        if text and (match := _TYPED.fullmatch(text)):
            start, length = _start(match, _date(match["day"] or day, now))
            # When the clocks go back an hour comes twice, and the period takes in both.
            ends = start, (start + length - TICK).replace(fold=1)
            first, last = (end.replace(tzinfo=end.tzinfo or zone).astimezone(zone) for end in ends)
            return first, last
    raise BadInput(
        f"{option} is {quoted(typed)}. Give a time such as 10:12, '2026-03-02 10:12' or "
        "2026-03-02T10:12:00Z, a date, or how long ago, such as 2h."
    )


def _date(day: str, now: datetime) -> date:
    if day in ("today", "yesterday"):
        return now.date() - timedelta(days=day == "yesterday")
    return date.fromisoformat(day)


def _start(match: re.Match[str], day: date) -> tuple[datetime, timedelta]:
    if match["hour"] is None:
        return datetime.combine(day, time()), timedelta(days=1)
    hour = int(match["hour"])
    if match["half"] and hour <= 12:
        hour = hour % 12 + 12 * (match["half"] == "pm")
    offset = "Z" if match["offset"] in ("z", "utc") else match["offset"] or ""
    clock = time.fromisoformat(f"{hour:02}:{match['minute']}{match['second'] or ''}{offset}")
    length = TICK if match["fraction"] else timedelta(seconds=1 if match["second"] else 60)
    return datetime.combine(day, clock), length
