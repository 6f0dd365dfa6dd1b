"""`gatekeeper ledger`: what a rewind could not undo."""

from typing import Annotated

import msgspec
import typer

from gatekeeper.cli import output
from gatekeeper.cli.connect import connect
from gatekeeper.cli.options import As, Config, Csv, Json, NeverAsks
from gatekeeper.cli.views.rewinds import id_and_time
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args
from gatekeeper.rules.rewind_views import Act, LedgerEntry
from gatekeeper.rules.spreadsheet import csv_text
from gatekeeper.rules.text import visible

app = typer.Typer()


@app.callback(invoke_without_command=True)
def ledger(
    context: typer.Context,
    rewind: Annotated[str | None, typer.Option(metavar="ID", help="Only this rewind's.")] = None,
    all_: Annotated[bool, typer.Option("--all", help="Closed entries too.")] = False,
    csv: Csv = False,
    json: Json = False,
    config: Config = None,
) -> None:
    """List what a rewind could not undo, and tick it off once it is put right."""
    if context.invoked_subcommand:
        return
    if csv and json:
        raise BadInput("Give --csv or --json, not both.")
    with connect(config) as gate:
        items = list(gate.each("ledger", rewind=rewind, all=all_))
    if json:
        print(output.as_json({"items": items, "next": None}))
    elif csv:
        columns = LedgerEntry.__struct_fields__
        print(csv_text(columns, ([item[name] for name in columns] for item in items)), end="")
    elif items:
        output.table(("ID", "WHAT"), map(_row, items))
        if not all(item["closed_at"] for item in items):
            output.say("Once one is put right: gatekeeper ledger tick ID --note TEXT")
    else:
        output.say(
            "Nothing is open. What a rewind cannot undo appears here; --all adds the closed."
        )


@app.command()
def tick(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="One or more entries.")],
    note: Annotated[str, typer.Option(metavar="TEXT", help="What was done about it.")],
    json: Json = False,
    yes: NeverAsks = False,
    as_: As = None,
    config: Config = None,
) -> None:
    """Say that it has been put right by hand. No rewind will then undo it as well."""
    with connect(config, as_) as gate:
        for id_ in ids:
            entry = gate.call("tick", id=id_, note=note)
            output.done(entry, f"{id_} is {_closing(entry)}", json=json)


def _row(item: Args) -> tuple[str, ...]:
    then = _closing(item) if item["closed_at"] else visible(item["detail"] or item["why"])
    people = (f"{role}: {item[role]}" for role in ("recipient", "owner") if item[role])
    what = "\n  ".join((visible(item["summary"]), *people, then))
    return id_and_time(msgspec.convert(item, Act)), what


def _closing(item: Args) -> str:
    return f"ticked off by {item['closed_by'] or 'the gate'}: {visible(item['note'] or '')}"
