"""`gatekeeper demo`: a scripted story on a live gate, or recorded runs played through one."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from gatekeeper.cli import output
from gatekeeper.cli.options import Json
from gatekeeper.rules.errors import BadInput


def demo(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="Recorded agent runs, in tau-bench's format."),
    ] = None,
    policies: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The pack for FILE. [default: a shipped one that fits]"),
    ] = None,
    json: Json = False,
) -> None:
    """Run a whole gate with nothing to configure, or play recorded agent runs through one."""
    if policies and not file:
        raise BadInput("--policies is for recorded runs. Give a FILE too, or leave it out.")
    # A kill becomes a Ctrl-C, the one signal on which asyncio unwinds and so cleans up.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    if file:
        _replay(file, policies, json=json)
    else:
        _story(json=json)


def _story(*, json: bool) -> None:
    from gatekeeper.demo.narration import Narrator
    from gatekeeper.demo.stage import staged
    from gatekeeper.demo.story import Story

    narrator = Narrator(output.console(stderr=json))
    output.say("Starting a gate, a bank and a web site in a temporary directory ...")
    with staged() as stage:
        output.say(
            f"The gate is at {stage.url}. The bank and the site are at {stage.receiver.url},\n"
            "and do whatever they are sent, as often as they are sent it."
        )
        ending = Story(stage, narrator.line).play()
    if json:
        print(output.as_json(ending))
    else:
        narrator.ending(ending)
    raise typer.Exit(0 if ending.ok else 1)


def _replay(file: Path, policies: Path | None, *, json: bool) -> None:
    from rich.progress import MofNCompleteColumn, Progress

    from gatekeeper.demo.narration import Narrator
    from gatekeeper.demo.report import play_file

    console = output.console(stderr=True)
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn())
    with Progress(*columns, console=console, transient=console.is_terminal) as bar:
        report = play_file(file, policies, lambda runs: bar.track(runs, description="Playing runs"))
    if json:
        print(output.as_json(report))
    else:
        Narrator(output.console()).report(report)
