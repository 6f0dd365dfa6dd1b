"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="The configuration. [default: gatekeeper.yaml]"),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print CSV that is safe in a spreadsheet.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Ask for no confirmation.")]
As = Annotated[
    str | None,
    typer.Option(
        "--as", metavar="NAME", help="Who you are, when you have no token. [default: your login]"
    ),
]
Action = Annotated[str | None, typer.Option(metavar="NAME", help="Only this action.")]
Agent = Annotated[str | None, typer.Option(metavar="NAME", help="Only this agent.")]
Run = Annotated[str | None, typer.Option(metavar="ID", help="Only this run.")]
Drop = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ACTION",
        help="Let this action lose its policy or its destination, which rejects its pending "
        "effects. Repeat for several.",
    ),
]

# Habits from other commands, which are let through. What is hidden is not promised.
AlwaysJson = Annotated[bool, typer.Option("--json", hidden=True)]
NeverAsks = Annotated[bool, typer.Option("--yes", "-y", hidden=True)]
FileAsOption = Annotated[Path | None, typer.Option("--output", "-o", hidden=True)]

config_before_command: Path | None = None


def given_config(config: Path | None) -> Path | None:
    """`--config` may stand before the command or after it."""
    return config or config_before_command


def config_path(config: Path | None) -> Path:
    return given_config(config) or Path("gatekeeper.yaml")


def config_if_any(config: Path | None) -> Path | None:
    """For a command that can do without one. One that is named must be there."""
    path = config_path(config)
    return path if given_config(config) or path.is_file() else None
