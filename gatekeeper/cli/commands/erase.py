"""`gatekeeper erase`: take one person's data out of the database."""

from typing import Annotated, Any

import typer

from gatekeeper.cli import output
from gatekeeper.cli.connect import Connection, connect
from gatekeeper.cli.options import As, Config, Json, Yes
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args
from gatekeeper.rules.text import counted, listed

_SHOWN = 20


def erase(
    values: Annotated[
        list[str],
        typer.Argument(metavar="VALUE...", help="Their email address, name, account and so on."),
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    at_most: Annotated[
        int, typer.Option(metavar="N", min=1, help="Refuse if more log records would go.")
    ] = 1_000,
    json: Json = False,
    yes: Yes = False,
    as_: As = None,
    config: Config = None,
) -> None:
    """Erase one person's data for good. Exits with 1 if some has to wait: then run it again."""
    with connect(config, as_) as gate:
        found = _go_through(gate, values, confirm=False)
        if not dry_run:
            if found["effects"] or found["records"] or found["rows"]:
                _show(found["effects"], stderr=True)
                output.say(f"This erases {_extent(found)}.")
                if len(found["records"]) > at_most:
                    raise BadInput(
                        "That is a lot for one person, so nothing was erased. Check the values. "
                        f"If they are right, pass --at-most {len(found['records'])}."
                    )
                output.confirm("It cannot be undone. Erase?", yes=yes)
            # Even with nothing found: an earlier run may have died before its last steps.
            found = _go_through(gate, values, confirm=True)
    if json:
        print(output.as_json(found))
    else:
        _report(found, dry_run=dry_run)
    raise typer.Exit(0 if dry_run or (found["purged"] and not found["unfinished"]) else 1)


def _go_through(gate: Connection, values: list[str], *, confirm: bool) -> Args:
    """The answers to all the calls, as one."""
    lists: dict[str, dict[Any, Any]] = {k: {} for k in ("effects", "records", "unfinished", "kept")}
    rows, cursor = 0, None
    with output.console(stderr=True).status("Looking") as status:
        while True:
            page = gate.call("erase", values=values, confirm=confirm, cursor=cursor)
            for name, items in lists.items():
                items.update({i["id"] if isinstance(i, dict) else i: i for i in page[name]})
            rows += page["rows"]
            if (cursor := page["next"]) is None:
                break
            status.update(f"{'Erasing' if confirm else 'Looking'}, at {cursor}")
    found = {name: list(items.values()) for name, items in lists.items()}
    return found | {"rows": rows, "purged": page["purged"]}


def _report(found: Args, *, dry_run: bool) -> None:
    if not (found["effects"] or found["records"] or found["rows"]):
        output.report("There is nothing to erase.")
    elif dry_run:
        _show(found["effects"])
        output.report(f"This would erase {_extent(found)}.")
    else:
        output.report(f"Erased {_extent(found)}.")
        output.report("Backups, exports, and what was sent to other systems are not reached.")
    if kept := found["kept"]:
        some = listed([*map(str, kept[:5]), *(["more"] if kept[5:] else [])])
        output.report(
            f"A value stays at {counted(len(kept), 'log record')} ({some}): "
            "in a run, a name, a rulebook, or a subject that is still quarantined."
        )
    if unfinished := found["unfinished"]:
        output.report(f"Left whole, as not finished: {counted(len(unfinished), 'effect')}.")
        _show(unfinished)
        output.report("Stop or resolve each, or let it end. Then run this again.")
    if not (dry_run or found["purged"]):
        output.report("A reader kept old copies in the database's -wal file. Run this again.")


def _extent(found: Args) -> str:
    sizes = {"effect": found["effects"], "log record": found["records"]}
    parts = [counted(len(items), noun) for noun, items in sizes.items() if items]
    return listed(parts + ([counted(found["rows"], "other row")] if found["rows"] else []))


def _show(effects: list[Args], *, stderr: bool = False) -> None:
    show = output.say if stderr else output.report
    for effect in effects[:_SHOWN]:
        show(f"  {effect['id']}  {effect['action']}  {effect['state']}")
    if more := effects[_SHOWN:]:
        show(f"  and {len(more):,} more, which --dry-run --json lists")
