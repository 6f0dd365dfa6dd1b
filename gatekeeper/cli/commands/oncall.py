"""The on-call person's verbs, for one effect or the queue of them."""

import contextlib
from enum import StrEnum
from typing import Annotated

import typer

from gatekeeper.cli import output
from gatekeeper.cli.connect import Connection, connect
from gatekeeper.cli.options import Action, Agent, As, Config, Json, NeverAsks, Run, Yes
from gatekeeper.cli.views import effects, findings
from gatekeeper.client.remote import Remote
from gatekeeper.rules.errors import BadInput, Conflict, Forbidden, GatekeeperError, Unavailable
from gatekeeper.rules.exact import Args
from gatekeeper.rules.states import PENDING, UNFINISHED
from gatekeeper.rules.views import without_advice

Id = Annotated[str, typer.Argument(metavar="ID", help="The effect's id.")]

_UNFINISHED = ",".join(sorted(UNFINISHED))


class Resolution(StrEnum):
    DELIVERED = "delivered"
    FAILED = "failed"


def list_(
    state: Annotated[
        str | None, typer.Option(metavar="STATES", help="Only these states, with commas.")
    ] = None,
    all_: Annotated[bool, typer.Option("--all", help="Finished effects too.")] = False,
    action: Action = None,
    agent: Agent = None,
    run: Run = None,
    waiting_for: Annotated[
        str | None, typer.Option(metavar="WHAT", help="Such as approval or review:fraud.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The most to show.")] = 1000,
    cursor: Annotated[
        str | None, typer.Option(metavar="NEXT", help="Go on from where a list was cut off.")
    ] = None,
    json: Json = False,
    config: Config = None,
) -> None:
    """List unfinished effects, the most urgent first.

    Doubts come first, then what leaves by itself, then what waits for someone. Freezes appear
    above them. Past --limit it shows the oldest, and gives a --cursor for the rest.
    """
    state = state or (None if all_ else _UNFINISHED)
    with connect(config) as gate:
        query = {"state": state, "action": action, "agent": agent, "run": run}
        page = gate.first(limit, "list", cursor, waiting_for=waiting_for, **query)
        if json:
            return print(output.as_json(page))
        for freeze in _freezes(gate):
            output.say(f"FROZEN: {effects.describe_freeze(freeze)}.{findings.behind(gate, freeze)}")
    if page["items"]:
        effects.print_queue(page["items"])
    elif state == _UNFINISHED:
        output.say(
            "Nothing is waiting. Effects that are held, being sent or in doubt appear here; "
            "--all adds finished ones."
        )
    else:
        output.say("No effect matches.")
    if page["next"]:
        output.say(
            f"These are the oldest {limit:,}. For the rest, filter, raise --limit, "
            f"or add --cursor {page['next']}."
        )
    return None


def show(id: Id, json: Json = False, as_: As = None, config: Config = None) -> None:
    """Show an effect or a finding in full.

    Without --json this counts as having looked, if the policy names you.
    """
    with connect(config, as_) as gate:
        if findings.ID.fullmatch(id):
            finding = gate.call("get_finding", id=id)
            return output.done(finding, "\n".join(findings.in_full(finding)), json=json)
        if json:
            return print(output.as_json(gate.call("get", id=id)))
        try:
            effect = gate.call("open", id=id)
        except Forbidden:
            effect = gate.call("get", id=id)
        return _print(gate, effect, history=True)


def approve(
    id: Id,
    digest: Annotated[
        str | None,
        typer.Option(metavar="HEX", help="Approve only if the arguments still have this digest."),
    ] = None,
    yes: Yes = False,
    json: Json = False,
    as_: As = None,
    config: Config = None,
) -> None:
    """Show an effect, and approve exactly what was shown.

    It fails if the effect is revised meanwhile. In a script, pass the --digest that you checked.
    """
    with connect(config, as_) as gate:
        effect = gate.call("get", id=id)
        if effect["state"] in PENDING and digest in (None, effect.get("digest")):
            _print(gate, effect, stderr=True)
            output.confirm("Approve exactly this?", yes=yes)
        try:
            effect = gate.call("approve", id=id, digest=digest or effect.get("digest", "unseen"))
        except Forbidden as error:
            hint = " Say who you are with --as." if gate.anonymous else ""
            raise Forbidden(error.message + hint) from None
    _decided(effect, f"Approved {id}.", json)


def stop(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="One or more effects.")],
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Why. The agent is told this.")
    ] = None,
    json: Json = False,
    yes: NeverAsks = False,
    as_: As = None,
    config: Config = None,
) -> None:
    """Stop effects at once, with no confirmation.

    It tries every id. If it is too late for any, it says who decided or when it left, and exits
    with 1.
    """
    worst = 0
    with connect(config, as_) as gate:
        for id_ in ids:
            try:
                _decided(gate.call("stop", id=id_, reason=reason), f"Stopped {id_}.", json)
            except GatekeeperError as error:
                output.say(f"{id_} was not stopped. {error.message}")
                if json:
                    print(output.as_json({"id": id_, **output.refusal(error)}))
                if isinstance(error, Unavailable) and isinstance(gate.backend, Remote):
                    output.say("With --config FILE, a stop goes straight to the gate's database.")
                worst = max(worst, 1 if isinstance(error, Conflict) else 2)
    raise typer.Exit(worst)


def extend(
    id: Id,
    by: Annotated[str, typer.Option(metavar="DURATION", help="How much longer.")] = "10m",
    json: Json = False,
    as_: As = None,
    config: Config = None,
) -> None:
    """Get more time to decide: lengthen an effect's window."""
    with connect(config, as_) as gate:
        _decided(gate.call("extend", id=id, more=by), f"Extended {id}.", json)


def resolve(
    id: Id,
    note: Annotated[str, typer.Option(metavar="TEXT", help="How you know.")],
    found: Annotated[
        Resolution | None,
        typer.Argument(metavar="OUTCOME", help="What you found: delivered or failed."),
    ] = None,
    outcome: Annotated[Resolution | None, typer.Option(hidden=True)] = None,
    yes: Yes = False,
    json: Json = False,
    as_: As = None,
    config: Config = None,
) -> None:
    """Settle an effect that is in doubt. Check with its destination first.

    After "failed", its agent may ask for the act again.
    """
    if len({found, outcome} - {None}) != 1:
        raise BadInput("Say what happened, once: delivered or failed.")
    outcome = found or outcome
    with connect(config, as_) as gate:
        effect = gate.call("get", id=id)
        if effect["state"] == "in_doubt":
            _print(gate, effect, stderr=True)
            failed = "did not happen, so that its agent may ask for it again"
            what = failed if outcome is Resolution.FAILED else "did happen"
            output.confirm(f"Record that this {what}?", yes=yes)
        effect = gate.call("resolve", id=id, outcome=outcome, note=note)
    _decided(effect, f"Resolved {id}.", json)


def _freezes(gate: Connection) -> list[Args]:
    try:
        return list(gate.call("freezes")["items"])
    except Forbidden:
        return []


def _print(gate: Connection, effect: Args, *, stderr: bool = False, history: bool = False) -> None:
    details = None
    with contextlib.suppress(Forbidden):  # an agent or a reviewer
        details = gate.call("details", id=effect["id"])
    output.draw(effects.in_full(effect, details, history=history), stderr=stderr)


def _decided(effect: Args, what: str, json: bool) -> None:
    output.done(effect, f"{what} {without_advice(effect['message'])}.", json=json)
