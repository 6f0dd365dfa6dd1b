"""The report on a period."""

import contextlib
from datetime import UTC, datetime

from pydantic import Field

from gatekeeper.gate.inputs import Input, Line
from gatekeeper.rules import limits
from gatekeeper.rules.access import Actor
from gatekeeper.rules.effect import Effect
from gatekeeper.rules.errors import BadInput, did_you_mean
from gatekeeper.rules.report import Report, Tallies
from gatekeeper.rules.text import quoted
from gatekeeper.rules.times import DAY, format_time, ms_of, parse_duration, to_datetime
from gatekeeper.store import documents
from gatekeeper.store import report as stored
from gatekeeper.store.transaction import Snapshot

_USUAL_MS = 7 * DAY
_WHEN = "A time, a date, or how long ago, such as 24h."


class Period(Input):
    since: Line | None = Field(default=None, description=f"{_WHEN} 7 days before `until`.")
    until: Line | None = Field(default=None, description=f"{_WHEN} Now, if left out.")
    action: Line | None = None


def report(snapshot: Snapshot, _: Actor, given: Period) -> Report:
    now_ms, connection = snapshot.world.now.wall_ms, snapshot.connection
    until_ms = _instant_ms("until", given.until, now_ms) if given.until else now_ms + 1
    since_ms = _instant_ms("since", given.since, now_ms) if given.since else until_ms - _USUAL_MS
    if since_ms >= until_ms:
        since, until = format_time(since_ms), format_time(until_ms)
        raise BadInput(f'"since" ({since}) must be before "until" ({until}).')
    if given.action:
        _check_action(snapshot, given.action)
    period = stored.period(since_ms, until_ms, given.action)
    if stored.count(connection, period, limits.REPORT_EFFECTS + 1) > limits.REPORT_EFFECTS:
        raise BadInput(
            f"A report covers at most {limits.REPORT_EFFECTS:,} effects, and this period has more. "
            'Give a later "since", or one "action".'
        )

    tallies, damaged = Tallies(), 0
    for document, told in stored.each(connection, period):
        if effect := documents.readable(document, Effect):
            tallies.add(effect, told, now_ms)
        else:
            damaged += 1
    return Report(
        since=to_datetime(since_ms),
        until=to_datetime(until_ms),
        action=given.action,
        damaged=damaged,
        total=tallies.total.figures(),
        actions={name: tally.figures() for name, tally in sorted(tallies.actions.items())},
        people={name: tally.figures() for name, tally in sorted(tallies.people.items())},
    )


def _check_action(snapshot: Snapshot, action: str) -> None:
    """A misspelt one must not pass for a quiet one."""
    policies = snapshot.world.rulebook.policies
    if action not in policies and not stored.ever_asked_for(snapshot.connection, action):
        raise BadInput(f"There is no action {quoted(action)}.{did_you_mean(action, policies)}")


def _instant_ms(key: str, text: str, now_ms: int) -> int:
    with contextlib.suppress(ValueError):
        return now_ms - parse_duration(text)
    with contextlib.suppress(ValueError):
        time = datetime.fromisoformat(text.strip().upper())
        if 1970 <= time.year < 3000:
            return ms_of(time.replace(tzinfo=time.tzinfo or UTC))
    raise BadInput(
        f'"{key}" is {quoted(text)}. Give a time such as 2026-03-02T10:00:00Z, a date, or how '
        "long ago, such as 24h. In a URL, write + as %2B."
    )
