"""`gatekeeper report`."""

from collections.abc import Callable
from typing import Any

from gatekeeper.cli import output, period
from gatekeeper.cli.connect import connect
from gatekeeper.cli.options import Action, Config, Json
from gatekeeper.cli.period import Since, Until
from gatekeeper.rules.exact import Args
from gatekeeper.rules.text import counted, visible
from gatekeeper.rules.times import HOUR, MINUTE, SECOND, format_duration

Columns = dict[str, Callable[[Args], object]]

_NO_WINDOW = {"too_few_cases": "too few", "too_many_unopened": "none"}
_KEY = (
    "MISSED: opened late or never. TO OPEN: the median. WINDOW: seen in time in 95% of cases, "
    'or "none" if too many were never opened.'
)


def report(
    since: Since = None,
    until: Until = None,
    action: Action = None,
    json: Json = False,
    config: Config = None,
) -> None:
    """Say whether people look in time, and how long a window should be.

    Without --since, it covers 7 days.
    """
    first, last = period.given(since, until, config)
    since = first.isoformat() if first else None
    until = (last + period.TICK).isoformat() if last else None  # the gate leaves its `until` out
    with connect(config) as gate:
        found = gate.call("report", since=since, until=until, action=action)
    if found["damaged"]:
        output.say(f"Left out as damaged: {counted(found['damaged'], 'effect')}.")
    if json:
        return print(output.as_json(found))
    start, end = (found[key][:19].replace("T", " ") for key in ("since", "until"))
    span = f"from {start} to {end} UTC"
    if not found["total"]["effects"]:
        return output.say(f"No effect was accepted {span}. Try an earlier --since.")
    output.report(f"{_summary(found['total'])}\nThese are the effects accepted {span}.")
    _table("ACTION", found["actions"], _EFFECTS)
    people = {f"told to {name}": row for name, row in found["people"].items()}
    _table("BUFFER TO WRITE", found["actions"] | people, _LATENCY)
    if told := {name: row for name, row in found["actions"].items() if _was_told(row)}:
        _table("ACTION", told, _LOOKS)
    if found["people"]:
        _table("PERSON", found["people"], _LOOKS | _OWN)
        print()
        for name, row in told.items():
            output.report(f"{name}: {row['window_95']['message']}")
        output.say(_KEY)


def _summary(total: Args) -> str:
    watched = total["released"] - total["released_with_no_person"]
    said = f"{counted(total['effects'], 'effect')}: {total['released']:,} released"
    said += f", {total['stops']:,} stopped by a person."
    if watched:
        said += (
            f"\nOf {watched:,} released after a window, {total['released_unseen']:,} left unseen."
        )
    return said


def _table(first: str, rows: dict[str, Args], columns: Columns) -> None:
    print()
    cells = [
        [visible(name), *(_cell(get(row)) for get in columns.values())]
        for name, row in rows.items()
    ]
    output.table((first, *columns), cells)


def _cell(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else str(value)


def _was_told(row: Args) -> bool:
    return any(row["cases"].values())


def _duration(seconds: Any) -> str:
    if seconds is None:
        return "-"
    ms = round(seconds * SECOND)
    unit = 1 if ms < SECOND else SECOND if ms < HOUR else MINUTE
    return format_duration(-(-ms // unit) * unit)  # up, so that a window is never too short


def _in_time(row: Args) -> str:
    cases = row["cases"]
    in_time, chances = cases["in_time"], cases["in_time"] + cases["late"] + cases["unopened"]
    # Down, so that 100% means all.
    return f"{in_time * 100 // chances}% of {chances:,}" if chances else "-"


def _window(row: Args) -> str:
    return _NO_WINDOW.get(row["window_95"]["why_not"]) or _duration(row["window_95"]["seconds"])


_EFFECTS: Columns = {
    "EFFECTS": lambda row: row["effects"],
    "RELEASED": lambda row: row["released"],
    "UNSEEN": lambda row: row["released_unseen"],
    "NO PERSON": lambda row: row["released_with_no_person"],
    "STOPS": lambda row: row["stops"],
    "TOO LATE": lambda row: row["stops_too_late"],
}
_LATENCY: Columns = {
    "DELIVERED": lambda row: row["buffer_to_write"]["count"],
    "MEDIAN": lambda row: _duration(row["buffer_to_write"]["median_seconds"]),
    "95%": lambda row: _duration(row["buffer_to_write"]["p95_seconds"]),
    "LONGEST": lambda row: _duration(row["buffer_to_write"]["max_seconds"]),
}
_LOOKS: Columns = {
    "IN TIME": _in_time,
    "MISSED": lambda row: row["cases"]["late"] + row["cases"]["unopened"],
    "UNREACHED": lambda row: row["cases"]["unreached"],
    "TO OPEN": lambda row: _duration(row["time_to_open"]["median_seconds"]),
    "WINDOW": _window,
}
_OWN: Columns = {name: _EFFECTS[name] for name in ("UNSEEN", "STOPS")}
