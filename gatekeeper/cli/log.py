"""`gatekeeper log`: export the log, sign it, and verify it."""

import dataclasses
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO, TypeVar

import typer

from gatekeeper.cli import output
from gatekeeper.cli.connect import Connection, connect
from gatekeeper.cli.options import Config, Json
from gatekeeper.client import loop
from gatekeeper.rules import exact
from gatekeeper.rules.text import counted

if TYPE_CHECKING:
    from gatekeeper.rules.verify import Verifier

T = TypeVar("T")

app = typer.Typer(help="Export and verify the tamper-evident log.", no_args_is_help=True)


@app.command()
def export(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Where to write. [default: stdout]")
    ] = None,
    config: Config = None,
) -> None:
    """Write the log as NDJSON, ending with a signed checkpoint."""
    with connect(config, signs=True) as gate:
        checkpoint = gate.call("checkpoint")
        if file is None:
            return _write_export(gate, checkpoint, sys.stdout.buffer)
        # An earlier export is evidence, so it is never overwritten.
        with file.open("xb") as stream:
            _write_export(gate, checkpoint, stream)
    return output.say(f"Wrote {counted(checkpoint['seq'], 'record')} to {file}.")


@app.command()
def checkpoint(config: Config = None) -> None:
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
        Path | None,
        typer.Option(metavar="FILE", help="A checkpoint or an export that you kept from earlier."),
    ] = None,
    json: Json = False,
    config: Config = None,
) -> None:
    """Check that no record was edited, dropped or reordered. Exits with 1 if one was."""
    from gatekeeper import keys
    from gatekeeper.cli import exports
    from gatekeeper.rules.verify import Verifier

    trusted = [keys.read_public_key(path) for path in key or []]
    verifier = Verifier(trusted, exports.last_checkpoint(checkpoint) if checkpoint else None)
    if file:
        exports.verify(_with_progress(exports.read(file), "Verifying"), verifier, file)
    else:
        with connect(config) as gate:
            _verify_gate(gate, verifier)
    result = verifier.finish()
    if json:
        print(output.as_json(dataclasses.asdict(result)))
    elif result.ok:
        sizes = counted(result.records, "record"), counted(result.checkpoints, "checkpoint")
        print("Intact: {}, {}.".format(*sizes))
        print(*(f"Not proven: {gap}\n" for gap in result.unproven), sep="", end="")
    else:
        print("NOT INTACT.", *result.problems, sep="\n")
    raise typer.Exit(0 if result.ok else 1)


def _write_export(gate: Connection, checkpoint: exact.Args, stream: BinaryIO) -> None:
    for record in _with_progress(gate.each("log"), "Exporting", checkpoint["seq"]):
        if record["seq"] > checkpoint["seq"]:
            output.say(f"Records after {checkpoint['seq']} are not signed yet, and are left out.")
            break
        stream.write(exact.dumps(record) + b"\n")
    stream.write(exact.dumps({"checkpoint": checkpoint}) + b"\n")
    stream.flush()


def _verify_gate(gate: Connection, verifier: "Verifier") -> None:
    if anchors := getattr(gate.backend, "anchors", None):
        for seq, hash_ in loop.block_on(anchors()):
            verifier.expect(seq, hash_)
    for record in _with_progress(gate.each("log"), "Verifying"):
        verifier.record(record)


def _with_progress(items: Iterable[T], doing: str, total: int | None = None) -> Iterator[T]:
    from rich.progress import MofNCompleteColumn, Progress

    console = output.console(stderr=True)
    with Progress(
        *Progress.get_default_columns()[:2],
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as progress:
        yield from progress.track(items, total=total, description=doing)
