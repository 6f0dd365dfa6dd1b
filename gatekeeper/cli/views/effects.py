"""Effects and freezes, as a person on call reads them: what happens if I do nothing, and when."""

from datetime import UTC, datetime
from functools import partial
from typing import Any

import msgspec
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from gatekeeper.cli import output
from gatekeeper.rules import outlook
from gatekeeper.rules.exact import Args
from gatekeeper.rules.states import State
from gatekeeper.rules.text import counted, listed, visible
from gatekeeper.rules.times import HOUR, MINUTE, SECOND, format_duration
from gatekeeper.rules.views import (
    Backlog,
    Details,
    Difference,
    Effect,
    Freeze,
    Line,
    without_advice,
)

_COLOURS = {
    State.HELD: "yellow",
    State.READY: "cyan",
    State.SENDING: "cyan",
    State.DELIVERED: "green",
    State.IN_DOUBT: "bold red",
}


def print_queue(items: list[Args]) -> None:
    effects = sorted((msgspec.convert(item, Effect) for item in items), key=outlook.urgency)
    output.table(
        ("ID", "STATE", "IF NOBODY ACTS", "WHAT"),
        [(e.id, _state(e), _in_brief(e), f"{e.summary} ({e.agent})") for e in effects],
    )


def print_backlog(item: Args) -> None:
    backlog = msgspec.convert(item, Backlog)
    effects = sorted(backlog.items, key=outlook.urgency)
    rows = [(e.id, _once_lifted(e), f"{e.summary} ({e.agent})") for e in effects]
    if rows:
        output.table(("ID", "ONCE LIFTED, IT", "WHAT"), rows, stderr=True)
    oldest = f" These are the oldest {len(rows)}." if len(rows) < backlog.count else ""
    output.say(f"It holds back {counted(backlog.count, 'effect')}.{oldest}")


def _once_lifted(effect: Effect) -> str:
    if effect.state is State.READY:
        return "LEAVES AT ONCE: it has no window"
    return _in_brief(effect) or outlook.ending(effect, _when)


def in_full(item: Args, details: Args | None, *, history: bool) -> RenderableType:
    more = msgspec.convert(details, Details | None)
    effect = msgspec.convert(item, Effect)
    if not effect.action:  # another agent's
        return effect.message
    ahead, news = outlook.outlook(effect, _when), without_advice(effect.message)
    headline = f"If nobody acts, it {ahead}." if ahead else f"{news}."
    reviews = [f"{name}: {verdict}" for name, verdict in effect.reviews.items()]
    needed = f" ({effect.approvals_needed} needed)" if effect.approvals_needed else ""
    facts: dict[str, Any] = {
        "Effect": effect.id,
        "State": _state(effect),
        "Waiting for": ", ".join(effect.waiting_for),
        "Held because": "\n".join(effect.held_because),
        "Not reached": listed(effect.unreached),
        "What is known": effect.state is State.IN_DOUBT and news,
        "Action": f"{effect.action}, performed by {effect.destination}",
        "Asked by": f"{effect.agent}, in run {visible(effect.run)}, at {local(effect.created_at)}",
        "Its reason": visible(effect.reason or ""),
        "Undoes": effect.undoes,
        "Its undo": effect.undo,
        "Revised by": ", ".join(effect.revised_by),
        "Reviews": ", ".join(reviews),
        "Approved by": (needed or effect.approved_by)
        and (listed(effect.approved_by) or "nobody") + needed,
        "Arguments": "erased" if effect.erased else output.as_json(effect.args),
        "Last revision": more and "\n".join(map(_difference, more.changes)),
        "Result": effect.result is not None and output.as_json(effect.result),
        "Digest": effect.digest,
        "Key": effect.key,
        "Its run": more and "\n".join(map(_line, more.steps)),
        "History": history and more and _history(more),
    }
    twin = [_as_twin(more.twin)] if more and more.twin else []
    return Group(Text(headline, "bold"), effect.summary, "", _grid(facts), *twin)


def _as_twin(twin: Effect) -> RenderableType:
    facts = {
        "Effect": twin.id,
        "State": _state(twin),
        "Asked by": twin.agent and f"{twin.agent}, at {local(twin.created_at)}",
        "Arguments": twin.action and output.as_json(twin.args),
    }
    return Group("", Text("Beside its twin", "bold"), _grid(facts))


def describe_freeze(item: Args) -> str:
    freeze = msgspec.convert(item, Freeze)
    given = {"action": freeze.action, "agent": freeze.agent, "run": freeze.run}
    scope = listed([f"{key} {visible(value)}" for key, value in given.items() if value])
    return (
        f"{freeze.id} freezes {scope or 'everything'} "
        f"({freeze.by}, {local(freeze.created_at)}: {visible(freeze.reason, 400)})"
    )


def _grid(facts: dict[str, Any]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, fact in facts.items():
        if fact:
            grid.add_row(name, fact)
    return grid


def _in_brief(effect: Effect) -> str:
    return outlook.outlook(effect, partial(_when, brief=not outlook.leaves_by_itself(effect)))


def _state(effect: Effect) -> Text:
    return Text(effect.state, _COLOURS.get(effect.state, ""))


def _history(details: Details) -> str:
    earlier = (
        [f"({counted(details.earlier, 'earlier record')} in the log)"] if details.earlier else []
    )
    return "\n".join([*earlier, *map(_line, details.timeline)])


def _line(line: Line) -> str:
    return visible("  ".join(filter(None, (local(line.time), line.type, line.by, line.text))))


def _difference(change: Difference) -> str:
    return visible(f"{change.path}: {change.before or 'nothing'} -> {change.after or 'nothing'}")


def _when(moment: datetime | None, *, brief: bool = False) -> str:
    assert moment is not None
    left_ms = int((moment - datetime.now(UTC)).total_seconds() * SECOND)
    if left_ms < SECOND:
        return "now"
    left_ms -= left_ms % (MINUTE if left_ms > HOUR else SECOND)
    return f"in {format_duration(left_ms)}" + ("" if brief else f", at {local(moment)}")


def local(moment: datetime | None) -> str:
    assert moment is not None
    return outlook.local_time(moment, None, datetime.now(UTC))
