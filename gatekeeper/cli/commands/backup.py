"""`gatekeeper backup` and `restore`. Both open the database itself."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from gatekeeper.cli import options, output
from gatekeeper.cli.connect import login
from gatekeeper.cli.options import As, Config, Json, NeverAsks, Yes
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.text import counted

_AFTERWARDS = """Before you lift the freeze:
- Ask each destination about what is in doubt (`gatekeeper list`), and resolve it.
- Effects accepted after the backup are forgotten. Only a destination that still dedupes catches \
their retry, so look there for what left since.
- Tokens are as they were then: revoked ones work again, and newer ones do not.
- Do again any freeze, quarantine or erasure that came after the backup.
- If the nodes keep checkpoints in a file, keep it as evidence under another name."""


def backup(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Where to write. [default: by the time]")
    ] = None,
    to: options.FileAsOption = None,
    json: Json = False,
    yes: NeverAsks = False,
    config: Config = None,
) -> None:
    """Copy the database as it is at one moment, while the gate runs."""
    from gatekeeper.cli import copies

    if file and to:
        raise BadInput("Give FILE or --output, not both.")
    file = file or to or copies.named_for_now("gatekeeper-backup")
    records = copies.back_up(_database(config), file)
    wrote = f"Wrote {file}, with {counted(records, 'record')}."
    output.done({"file": str(file), "records": records}, wrote, json=json)
    output.say("It holds every argument, and not the signing key. Keep both safe, and apart.")


def restore(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FILE]", help="A backup. Leave it out if you restored one yourself."
        ),
    ] = None,
    yes: Yes = False,
    json: Json = False,
    as_: As = None,
    config: Config = None,
) -> None:
    """Restore a backup, freeze the gate, and put every unfinished effect in doubt.

    Stop every node first. After restoring by other means, run this with no FILE.
    """
    from gatekeeper.cli import copies

    url, by = _database(config), as_ or login()
    if file is None:
        restored, kept = copies.settle_in_place(url, by=by, yes=yes), None
    else:
        restored, kept = copies.restore(file, url, by=by, yes=yes)
    if json:
        print(output.as_json(dataclasses.asdict(restored) | {"replaced": kept and str(kept)}))
    else:
        doubts = counted(restored.in_doubt, "effect")
        output.report(
            f"Restored. Everything is frozen by {restored.freeze}, with {doubts} in doubt."
        )
    if kept:
        output.say(f"What the database held before is in {kept}.")
    output.say(_AFTERWARDS)


def _database(config: Path | None) -> str:
    from gatekeeper.config.load import load_storage

    return load_storage(options.config_path(config)).database
