"""`gatekeeper demo`: a live gate with a console or a scripted story, or recorded runs."""

import contextlib
import os
import signal
import sys
import threading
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
    console: Annotated[
        bool | None,
        typer.Option(
            "--console/--story",
            help="Open the console until Ctrl-C, or tell a scripted story that ends by itself. "
            "[default: the console at a terminal]",
            show_default=False,
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Run a whole gate with nothing to configure, or play recorded agent runs through one."""
    if policies and not file:
        raise BadInput("--policies is for recorded runs. Give a FILE too, or leave it out.")
    if console is not None and file:
        raise BadInput("A FILE is played with no console and no story. Give one or the other.")
    if console and json:
        raise BadInput("The console prints no data. Leave out --json, or use --story.")
    # A kill becomes a Ctrl-C, the one signal on which asyncio unwinds and so cleans up.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    if file:
        _play_back(file, policies, json=json)
    elif console or (console is None and not json and _at_a_terminal()):
        _console()
    else:
        _story(json=json)


def _at_a_terminal() -> bool:
    """Whether Ctrl-C can reach this process. Under a script's `timeout` it cannot."""
    try:
        return sys.stdout.isatty() and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


def _console() -> None:
    from gatekeeper.demo.narration import Narrator
    from gatekeeper.demo.stage import staged
    from gatekeeper.demo.watch import Watch

    narrator = Narrator(output.console())
    output.say("Starting a gate, a bank and an agent in a temporary directory ...")
    with staged("console") as stage:
        watch, link = Watch(stage, narrator.line), stage.link_for("dana")
        with contextlib.suppress(KeyboardInterrupt):
            narrator.invitation(link, stage.tokens["dana"])
            _try_to_open(link)
            watch.run()
        checks = watch.checks()
        narrator.farewell(stage.receiver.payments(), checks)
    raise typer.Exit(0 if all(check.ok for check in checks) else 1)


def _try_to_open(link: str) -> None:
    import webbrowser

    # With no screen, `webbrowser` would hand this terminal to a text browser.
    screen = any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
    if _at_a_terminal() and (screen or sys.platform == "darwin"):
        threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()


def _story(*, json: bool) -> None:
    from gatekeeper.demo.narration import Narrator
    from gatekeeper.demo.stage import staged
    from gatekeeper.demo.story import Story

    narrator = Narrator(output.console(stderr=json))
    output.say("Starting a gate, a bank and a web site in a temporary directory ...")
    with staged("story") as stage:
        output.say(
            f"The gate is at {stage.url}. The bank and the site are at {stage.receiver.url},\n"
            "and do whatever they are sent, as often as they are sent it."
        )
        ending = Story(stage, narrator.line).play()
    if json:
        print(output.as_json(ending))
    else:
        narrator.ending(ending)
    output.say("\nTo stop payments yourself, in the console: gatekeeper demo --console")
    raise typer.Exit(0 if ending.ok else 1)


def _play_back(file: Path, policies: Path | None, *, json: bool) -> None:
    from gatekeeper.demo.narration import Narrator
    from gatekeeper.demo.report import play_file

    with output.progress_bar(in_a_pipe=True) as bar:
        report = play_file(file, policies, lambda runs: bar.track(runs, description="Playing runs"))
    if json:
        print(output.as_json(report))
    else:
        Narrator(output.console()).report(report)
