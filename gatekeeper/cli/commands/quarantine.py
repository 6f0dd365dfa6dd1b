"""`gatekeeper quarantine`."""

import time
from typing import Annotated

import typer

from gatekeeper.cli import output
from gatekeeper.cli.connect import Connection, connect
from gatekeeper.cli.options import As, Config, Json, Yes
from gatekeeper.rules.errors import BadInput, Forbidden
from gatekeeper.rules.exact import Args
from gatekeeper.rules.text import counted, listed, visible

_POLL_SECONDS = 1
_SHOWN_CHARS = 80
_ABOUT = ("SUBJECT", "VERSION", "STATE", "EXECUTED")


def quarantine(
    id: Annotated[
        str | None,
        typer.Argument(
            metavar="[ID]", help="An incident to quarantine, or a quarantine to look at."
        ),
    ] = None,
    wait: Annotated[
        bool,
        typer.Option("--wait", help="Wait for every verdict. Exits with 1 if any subject fails."),
    ] = False,
    yes: Yes = False,
    json: Json = False,
    as_: As = None,
    config: Config = None,
) -> None:
    """Quarantine subjects that were approved without review, and send them for review again.

    With no ID, list the quarantines.
    """
    if wait and id is None:
        raise BadInput("--wait needs the id of an incident or a quarantine.")
    with connect(config, as_) as gate:
        if id is None:
            return _list(gate, json=json)
        known = id.startswith("qu_")
        shown = gate.call("get_quarantine", id=id) if known else _begin(gate, id, yes=yes)
        if wait:
            _wait(gate, shown)
            shown |= gate.call("get_quarantine", id=shown["id"])
    if json:
        print(output.as_json(shown))
    else:
        output.report(_summary(shown))
        if known or wait:
            _print_reviews(shown["subjects"])
        _advise(shown, follow=not (known or wait))
    raise typer.Exit(1 if wait and shown["failed"] else 0)


def _begin(gate: Connection, incident: str, *, yes: bool) -> Args:
    plan = gate.call("quarantine", incident=incident, preview=True)
    again = plan["waiting"] - plan["added"]
    if left_out := plan["without_subject"]:
        output.say(f"Left out: {counted(left_out, 'finding')} with no subject to review.")
    if not plan["waiting"]:
        output.say("No subject is new, and each has its verdict.")
        return dict(plan)
    _print_plan(plan["subjects"])
    steps = [f"quarantine {counted(plan['added'], 'subject')}"] if plan["added"] else []
    steps += [f"ask again about {counted(again, 'subject')}"] if again else []
    output.say(f"This will {listed(steps)} of {plan['action']}.")
    output.confirm(f"Send them to {listed(list(plan['awaited']))} for review?", yes=yes)
    return dict(gate.call("quarantine", incident=incident))


def _wait(gate: Connection, now: Args) -> None:
    said = None
    with output.progress_bar() as bar:
        task = bar.add_task(_counts(now), total=now["total"])
        while now["waiting"]:
            counts = _counts(now)
            done = now["total"] - now["waiting"]
            bar.update(task, description=counts, completed=done, total=now["total"])
            if bar.disable and counts != said:
                output.say(f"{counts}.")
            said = counts
            time.sleep(_POLL_SECONDS)
            [now] = gate.call("quarantines", incident=now["incident"])["items"]


def _list(gate: Connection, *, json: bool) -> None:
    items = list(gate.each("quarantines"))
    if json:
        return print(output.as_json({"items": items, "next": None}))
    for item in items:
        output.report(_summary(item))
    if not items:
        output.say("Nothing has been quarantined.")
    return _offer(gate, {item["incident"] for item in items})


def _offer(gate: Connection, quarantined: set[str]) -> None:
    """The incidents whose id the command could be given."""
    try:
        incidents = list(gate.each("incidents", check="unreviewed"))
    except Forbidden:  # a reviewer
        return
    for incident in incidents:
        if incident["id"] not in quarantined:
            output.say(
                f"{incident['affected']:,} of {incident['total']:,} went unreviewed in "
                f"{incident['action']}: gatekeeper quarantine {incident['id']}"
            )


def _print_plan(subjects: list[Args]) -> None:
    rows = [
        (
            *_about(s),
            listed([f"{r['reviewer']} {r['lacked']}" for r in s["reviews"] if r["lacked"]]),
        )
        for s in subjects
        if s["state"] == "waiting"
    ]
    output.table((*_ABOUT, "LACKED"), rows, stderr=True)


def _print_reviews(subjects: list[Args]) -> None:
    """A column for each reviewer."""
    said = [{review["reviewer"]: _review(review) for review in s["reviews"]} for s in subjects]
    reviewers = sorted({reviewer for words in said for reviewer in words})
    rows = [
        (*_about(subject), *(words.get(reviewer, "-") for reviewer in reviewers))
        for subject, words in zip(subjects, said, strict=True)
    ]
    output.table((*_ABOUT, *map(str.upper, reviewers)), rows)


def _about(subject: Args) -> tuple[str, ...]:
    return (
        visible(subject["subject"], _SHOWN_CHARS),
        visible(subject["version"] or "-", _SHOWN_CHARS),
        subject["state"] if subject["since"] else "new",
        "yes" if subject["executed"] else "no",
    )


def _review(review: Args) -> str:
    outcome, note = review["outcome"], review["note"]
    if review["author"] and outcome != "FAIL":
        return "its author"
    why = f": {visible(note, _SHOWN_CHARS)}" if note and outcome != "PASS" else ""
    return f"{outcome or 'awaited'}{why}"


def _counts(shown: Args) -> str:
    return ", ".join(f"{shown[state]:,} {state}" for state in ("passed", "failed", "waiting"))


def _summary(shown: Args) -> str:
    total = counted(shown["total"], "subject")
    names = [f"{name} ({count:,})" for name, count in shown["awaited"].items()]
    awaited = f" Awaited: {listed(names)}." if names else ""
    return f"Quarantine {shown['id']}, {total} of {shown['action']}: {_counts(shown)}.{awaited}"


def _advise(shown: Args, *, follow: bool) -> None:
    if uncalled := [name for name in shown["awaited"] if name not in shown["called"]]:
        output.say(
            f"The gate does not call {listed(uncalled)}, who must follow the findings feed or "
            "GET /v1/quarantines, and send a reviewed event for each subject."
        )
    if shown["executed"]:
        output.say(
            f"Executed and not cleared: {counted(shown['executed'], 'subject')}. "
            f"A quarantine undoes nothing: see `gatekeeper rewind --incident {shown['incident']}`."
        )
    if follow and shown["waiting"]:
        output.say(f"To follow it: gatekeeper quarantine {shown['id']} --wait")
