"""`gatekeeper freeze` and `unfreeze`."""

from typing import Annotated

import typer

from gatekeeper.cli import output
from gatekeeper.cli.connect import connect
from gatekeeper.cli.options import Action, Agent, As, Config, Json, NeverAsks, Run, Yes
from gatekeeper.cli.views import effects, findings
from gatekeeper.rules.errors import BadInput


def freeze(
    action: Action = None,
    agent: Agent = None,
    run: Run = None,
    reason: Annotated[
        str, typer.Option(metavar="TEXT", help="Why, for the log.")
    ] = "no reason given",
    json: Json = False,
    yes: NeverAsks = False,
    as_: As = None,
    config: Config = None,
) -> None:
    """Release nothing that matches. With no filter, release nothing at all."""
    with connect(config, as_) as gate:
        scope = {"action": action, "agent": agent, "run": run}
        made = gate.call("freeze", reason=reason, **scope)
        output.done(made, f"{effects.describe_freeze(made)}.", json=json)
        if (agent or run) and not gate.call("list", limit=1, **scope)["items"]:
            output.say("No effect has ever matched this freeze. Check the spelling.")
    output.say(f"To lift it: gatekeeper unfreeze {made['id']}")


def unfreeze(
    id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="The freeze, if there are several.")
    ] = None,
    yes: Yes = False,
    json: Json = False,
    as_: As = None,
    config: Config = None,
) -> None:
    """Show what a freeze holds back, then lift it. Each window starts again."""
    with connect(config, as_) as gate:
        freezes = gate.call("freezes")["items"]
        chosen = [freeze for freeze in freezes if id in (None, freeze["id"])]
        if len(chosen) != 1:
            those = "".join(f"\n  {effects.describe_freeze(freeze)}" for freeze in freezes)
            raise BadInput(
                f"Name one of the freezes in force:{those}" if those else "Nothing is frozen."
            )
        output.say(f"{effects.describe_freeze(chosen[0])}.{findings.behind(gate, chosen[0])}")
        effects.print_backlog(gate.call("backlog", id=chosen[0]["id"]))
        output.confirm("Lift it?", yes=yes)
        lifted = gate.call("unfreeze", id=chosen[0]["id"])
    output.done(lifted, f"Lifted {lifted['id']}.", json=json)
