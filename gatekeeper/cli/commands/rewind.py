"""`gatekeeper rewind`."""

import time
from typing import Annotated

import typer

from gatekeeper.cli import output, period
from gatekeeper.cli.connect import Connection, connect
from gatekeeper.cli.options import Action, As, Config, Json, Yes
from gatekeeper.cli.views import rewinds
from gatekeeper.client.remote import Remote
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args

_POLL_SECONDS = 0.5
_STEPS_A_POLL = 100


def rewind(
    id: Annotated[
        str | None,
        typer.Argument(metavar="[ID]", help="An incident to rewind, or a rewind to look at."),
    ] = None,
    run: Annotated[str | None, typer.Option(metavar="ID", help="Rewind this run.")] = None,
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Rewind this agent, with --since.")
    ] = None,
    since: period.Since = None,
    until: period.Until = None,
    action: Action = None,
    incident: Annotated[
        str | None, typer.Option(metavar="ID", help="Rewind this incident.")
    ] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the log.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the plan, and do nothing.")
    ] = False,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for its end. Exits with 1 if anything stands.")
    ] = False,
    yes: Yes = False,
    json: Json = False,
    as_: As = None,
    config: Config = None,
) -> None:
    """Show a plan, then freeze a scope, stop what is pending and undo what was delivered.

    With nothing given, list the rewinds.
    """
    earlier = id if id and id.startswith("rw_") else None
    first, last = period.given(since, until, config)
    since, until = (end.isoformat() if end else None for end in (first, last))
    scope = {"run": run, "agent": agent, "action": action, "since": since, "until": until}
    scope["incident"] = incident if earlier else incident or id
    if earlier and any(scope.values()):
        raise BadInput(f"{earlier} has its scope already. Give a rewind or a scope, not both.")
    if agent and not (run or since):
        raise BadInput("Say from when to rewind that agent, such as --since 10:12 or --since 2h.")
    if not (earlier or run or agent or scope["incident"]) and (yes or any(scope.values())):
        raise BadInput("Say what to rewind: --run, --agent with --since, or --incident.")
    with connect(config, as_) as gate:
        if not (earlier or any(scope.values())):
            items = list(gate.each("rewinds"))
            if json:
                return print(output.as_json({"items": items, "next": None}))
            return rewinds.print_rewinds(items)
        if earlier is None:
            plan = _whole(gate, "plan", **scope) if dry_run else gate.call("plan", **scope)
            if dry_run:
                return (
                    print(output.as_json(plan)) if json else rewinds.print_plan(plan, stderr=False)
                )
            rewinds.print_plan(plan, stderr=True, oldest=_oldest(gate, plan, scope))
            output.confirm("Rewind this?", yes=yes)
        id = earlier or gate.call("rewind", reason=reason, **scope)["id"]
        if not (isinstance(gate.backend, Remote) or _page(gate, id)["ended_at"]):
            output.say("Undos leave only while `gatekeeper serve` runs.")
        if wait:
            _wait(gate, id)
        now = _whole(gate, "get_rewind", id=id)
        if json:
            print(output.as_json(now))
        else:
            rewinds.print_rewind(now, in_full=bool(earlier or wait))
    raise typer.Exit(1 if wait and now["counts"].get("in_ledger") else 0)


def _whole(gate: Connection, name: str, **fields: str | None) -> Args:
    whole: Args = gate.call(name, limit=1000, **fields)
    while whole["next"]:
        page = gate.call(name, limit=1000, cursor=whole["next"], **fields)
        whole = page | {"steps": whole["steps"] + page["steps"]}
    return whole


def _oldest(gate: Connection, plan: Args, scope: dict[str, str | None]) -> Args | None:
    """How far back a long plan goes is what its first page does not show."""
    if not plan["next"]:
        return None
    last = str(sum(plan["counts"].values()) - 1)
    return next(iter(gate.call("plan", cursor=last, limit=1, **scope)["steps"]), None)


def _page(gate: Connection, id_: str, cursor: str | None = None) -> Args:
    page: Args = gate.call("get_rewind", id=id_, cursor=cursor, limit=_STEPS_A_POLL)
    return page


def _wait(gate: Connection, id_: str) -> None:
    output.say(f"Following {id_}. It goes on if you press Ctrl-C.")
    said = cursor = None
    while not (now := _page(gate, id_, cursor))["ended_at"]:
        if (held_up := rewinds.held_up(now)) is None and now["next"]:
            cursor = now["next"]
            continue
        if said != (said := f"{rewinds.progress(now['counts'])}.{held_up or ''}"):
            output.say(said)
        time.sleep(_POLL_SECONDS)
