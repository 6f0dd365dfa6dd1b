"""`gatekeeper log`: search the log, export it, sign it, and verify it."""

import contextlib
import dataclasses
import gzip
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from gatekeeper.cli import options, output
from gatekeeper.cli.commands import search
from gatekeeper.cli.connect import Connection, connect
from gatekeeper.cli.options import AlwaysJson, Config, Json
from gatekeeper.rules import exact
from gatekeeper.rules.errors import BadInput, Conflict
from gatekeeper.rules.text import counted

_STDOUT = Path("-")

app = typer.Typer(help="Search, export and verify the tamper-evident log.", no_args_is_help=True)
app.command()(search.search)
app.command()(search.ask)


@app.command()
def export(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Where to write. [default: stdout]")
    ] = None,
    to: options.FileAsOption = None,
    _json: AlwaysJson = False,
    config: Config = None,
) -> None:
    """Write the log as NDJSON, ending with a signed checkpoint. A FILE.gz is compressed."""
    if file and to:
        raise BadInput("Give FILE or --output, not both.")
    file = file or to or _STDOUT
    with connect(config, signs=True) as gate, _created(file) as stream:
        try:
            checkpoint = gate.call("checkpoint")
        except Conflict as refusal:
            # A log that was tampered with is the one that an auditor most needs a copy of.
            output.say(f"{refusal.message} Exporting it as it is, with no closing checkpoint.")
            checkpoint = None
        written = _write_export(gate, checkpoint, stream)
    if file != _STDOUT:
        output.say(f"Wrote {counted(written, 'record')} to {file}.")
    raise typer.Exit(0 if checkpoint else 1)


@app.command()
def checkpoint(_json: AlwaysJson = False, config: Config = None) -> None:
    """Sign the log and print the checkpoint. Keep it where the database's owner cannot."""
    with connect(config, signs=True) as gate:
        print(exact.dumps({"checkpoint": gate.call("checkpoint")}).decode())


@app.command()
def verify(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="An export, or - for stdin. [default: the database]"),
    ] = None,
    key: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="The gate's public key. Repeat if it has been changed."),
    ] = None,
    checkpoint: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH", help="Checkpoints or an export that you kept, or a directory of them."
        ),
    ] = None,
    json: Json = False,
    config: Config = None,
) -> None:
    """Check that no record was edited, dropped or reordered. Exits with 1 if one was."""
    from gatekeeper import keys
    from gatekeeper.cli import exports, verifying
    from gatekeeper.rules.verify import Verifier

    trusted = [keys.read_public_key(path) for path in key or []]
    kept = {each for path in checkpoint or [] for each in exports.kept_checkpoints(path)}
    verifier = Verifier(trusted, *kept)
    verifying.feed(verifier, file, config, "Verifying")
    result = verifier.finish()
    if json:
        print(output.as_json(dataclasses.asdict(result)))
    elif result.ok:
        erased = f" ({result.erased:,} erased)" if result.erased else ""
        records = counted(result.records, "record") + erased
        print(f"Intact: {records}, {counted(result.checkpoints, 'checkpoint')}.")
        print(*(f"Proven: {fact}\n" for fact in result.proven), sep="", end="")
        print(*(f"Not proven: {gap}\n" for gap in result.unproven), sep="", end="")
    else:
        print("NOT INTACT.", *result.problems, sep="\n")
    raise typer.Exit(0 if result.ok else 1)


@contextlib.contextmanager
def _created(file: Path) -> Iterator[Any]:
    if file == _STDOUT:
        yield sys.stdout.buffer
        return
    try:
        # It holds every argument, so it is as private as the database.
        descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise BadInput(
            f"{file} exists already, and may be evidence. Choose another name."
        ) from None
    try:
        with (
            open(descriptor, "wb") as plain,
            gzip.open(plain, "wb") if file.suffix == ".gz" else plain as stream,
        ):
            yield stream
    except BaseException:
        file.unlink()  # half an export would read as one that was cut off
        raise


def _write_export(gate: Connection, checkpoint: exact.Args | None, stream: Any) -> int:
    from gatekeeper.rules.verify import Blanks

    blanks, written = Blanks(), 0
    total = checkpoint["seq"] if checkpoint else None
    for record in output.with_progress(gate.each("log"), "Exporting", total):
        if checkpoint and record["seq"] > checkpoint["seq"]:
            if blanks:  # erased while this ran, by a record that the export must then include
                checkpoint = gate.call("checkpoint")
            if record["seq"] > checkpoint["seq"]:
                output.say(
                    f"Records after {checkpoint['seq']} are not signed yet, and are left out."
                )
                break
        blanks.see(record)
        stream.write(exact.dumps(record) + b"\n")
        written += 1
    if checkpoint:
        stream.write(exact.dumps({"checkpoint": checkpoint}) + b"\n")
    stream.flush()
    return written
