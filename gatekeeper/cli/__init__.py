"""The command line. `commands/` has a module for each command, and `views/` lays answers out."""

import io
import sys
from typing import Annotated

import typer

from gatekeeper.cli import options
from gatekeeper.cli.commands import Commands
from gatekeeper.rules.errors import Conflict, GatekeeperError

app = typer.Typer(
    cls=Commands,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("rewind-gatekeeper"))
        raise typer.Exit


@app.callback()
def _gatekeeper(
    config: options.Config = None,
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Undo-send for AI agents.

    Commands talk to the gate at GATEKEEPER_URL with GATEKEEPER_TOKEN. Without those, they open
    the database that gatekeeper.yaml names.
    """
    options.config_before_command = config


def main() -> None:
    """Exit 0 is success, 1 a negative verdict, and 2 bad use or bad input."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # an agent's text can hold any character
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="gatekeeper")
    except GatekeeperError as error:
        from gatekeeper.cli import output

        output.say(error.message)
        if isinstance(error, Conflict) and "--json" in sys.argv:
            print(output.as_json(output.refusal(error)))
        sys.exit(1 if isinstance(error, Conflict) else 2)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"{where}{error.strerror or error}.", file=sys.stderr)
        sys.exit(2)
