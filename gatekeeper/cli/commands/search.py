"""`gatekeeper log search` and `gatekeeper log ask`."""

import shlex
import sys
from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import Annotated, Any

import typer

from gatekeeper.cli import output, period
from gatekeeper.cli.connect import connect
from gatekeeper.cli.options import Action, Agent, Config, Csv, Json, Run
from gatekeeper.cli.period import Since, Until
from gatekeeper.rules import exact
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args
from gatekeeper.rules.questions import FORMS, Question, as_csv, gist, tally
from gatekeeper.rules.text import counted, visible

Limit = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="At most this many rows. [default: 100 in a table]"),
]

_TABLE_ROWS = 100
_MOST_ROWS = 100_000
_CELL_CHARS = 120
_TIMES = ("time", "notified", "opened")
_LEFT_OUT = ("run", "record", "digest", "issued_for")  # of a table, to keep it narrow


def search(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[WORDS]...", help="Whole words, or part of one as invo*."),
    ] = None,
    run: Run = None,
    agent: Agent = None,
    action: Action = None,
    person: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who acted or was told.")
    ] = None,
    state: Annotated[
        str | None, typer.Option(metavar="STATES", help="The effect's state after the record.")
    ] = None,
    type_: Annotated[
        str | None, typer.Option("--type", metavar="TYPE", help="Only this type of record.")
    ] = None,
    effect: Annotated[str | None, typer.Option(metavar="ID", help="Only this effect.")] = None,
    arg: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="An argument. May be repeated.")
    ] = None,
    since: Since = None,
    until: Until = None,
    limit: Limit = None,
    json: Json = False,
    csv: Csv = False,
    config: Config = None,
) -> None:
    """Search the log, newest first. Secret arguments are masked, and are not found."""
    fields = {"run": run, "agent": agent, "action": action, "person": person, "state": state}
    fields |= {"type": type_, "effect": effect, "text": " ".join(words or ()) or None}
    fields["arg"] = shlex.join(arg) if arg else None
    most, zone = _most(limit, json=json, csv=csv), period.zone(config)
    fields |= _period(since, until, zone)
    with connect(config) as gate:
        found = gate.first(most, "search", **fields)
    if json:
        print(output.as_json(found))
    elif csv:
        _print_exactly(as_csv(found["items"]))
    elif found["items"]:
        columns = ("time", "seq", "type", "effect", "agent", "what")
        _table(columns, [record | {"what": _what(record)} for record in found["items"]], zone)
    if not found["items"]:
        output.say("No record matches. Filters match whole values, and words whole words.")
    _say_if_cut(found)


def ask(
    question: Annotated[Question, typer.Argument(metavar="QUESTION", help="One of those above.")],
    about: Annotated[
        str | None, typer.Argument(metavar="[ABOUT]", help="The effect, the key or the event.")
    ] = None,
    run: Run = None,
    agent: Agent = None,
    action: Action = None,
    since: Since = None,
    until: Until = None,
    limit: Limit = None,
    json: Json = False,
    csv: Csv = False,
    config: Config = None,
) -> None:
    """Answer one of the auditor's questions, in words and in rows.

    \b
    approved EFFECT  Who approved this, and what did they see?
    unseen           What left without anyone looking?
    sent             What did this agent send, between --since and --until?
    unreviewed       Which effects lack a reviewer's PASS? Exits with 1 if one went ahead.
    key [KEY]        Who made this key, the gate or the model?
    cause EVENT      What caused this event?
    """
    most, zone = _most(limit, json=json, csv=csv), period.zone(config)
    fields = {"id": question.value, "about": about, "run": run, "agent": agent, "action": action}
    fields |= _period(since, until, zone)
    with connect(config) as gate:
        found = gate.first(most, "ask", **fields)
    if FORMS[question].scoped and not about:
        found["answer"] = tally(question, found["items"], whole=found["next"] is None)
    if json:
        print(output.as_json(found))
    elif csv:
        output.say(found["answer"])
        _print_exactly(as_csv(found["items"], found["columns"]))
    else:
        _print_answer(question, found, zone)
    _say_if_cut(found)
    if any(row.get("standing") in ("left", "finding") for row in found["items"]):
        raise typer.Exit(1)


def _most(limit: int | None, *, json: bool, csv: bool) -> int:
    if json and csv:
        raise BadInput("Give --json or --csv, not both.")
    if limit and limit > _MOST_ROWS:
        raise BadInput(f"--limit is at most {_MOST_ROWS:,}. For more, use `gatekeeper log export`.")
    return limit or (_MOST_ROWS if json or csv else _TABLE_ROWS)


def _period(since: str | None, until: str | None, zone: tzinfo | None) -> dict[str, str | None]:
    """It is said back, since the zone and the date may not have been typed."""
    ends = dict(zip(("since", "until"), period.read(since, until, zone), strict=True))
    if said := [f"{name} {end:%Y-%m-%d %H:%M:%S %Z}" for name, end in ends.items() if end]:
        output.say(f"Looking {', '.join(said)}.")
    return {name: end.isoformat() if end else None for name, end in ends.items()}


def _say_if_cut(found: Args) -> None:
    if found["next"]:
        rows = counted(len(found["items"]), "row")
        output.say(f"Stopped at {rows}, and there may be more. Narrow it, or raise --limit.")


def _print_exactly(text: str) -> None:
    sys.stdout.buffer.write(text.encode())  # as bytes, so that no platform changes its line ends


def _print_answer(question: Question, found: Args, zone: tzinfo | None) -> None:
    output.report(found["answer"])
    if question is Question.APPROVED:  # what a person saw is never cut
        for row in found["items"]:
            print()
            for name, value in row.items():
                print(f"{name:<9}{_cell(name, value, zone, None)}")
    elif found["items"]:
        print()
        _table([name for name in found["columns"] if name not in _LEFT_OUT], found["items"], zone)


def _table(columns: Sequence[str], rows: Sequence[Args], zone: tzinfo | None) -> None:
    headings = [name.replace("_", " ").upper() for name in columns]
    headings[0] += f" ({datetime.now(zone).astimezone(zone).tzname() if zone is None else zone})"
    cells = ([_cell(name, row[name], zone, _CELL_CHARS) for name in columns] for row in rows)
    output.table(headings, cells)


def _cell(name: str, value: Any, zone: tzinfo | None, chars: int | None) -> str:
    if value is None or value == []:
        return "-"
    if name in _TIMES:
        return visible(period.shown(value, zone))
    if name == "told":
        value = ", ".join(value)
    return visible(value if isinstance(value, str) else exact.dumps(value).decode(), chars)


def _what(record: Args) -> str:
    return " · ".join(word for word in gist(record) if word != record["agent"])
