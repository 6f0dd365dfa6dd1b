"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="The configuration. [default: gatekeeper.yaml]"),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
AlwaysJson = Annotated[bool, typer.Option("--json", hidden=True)]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Ask for no confirmation.")]
NeverAsks = Annotated[bool, typer.Option("--yes", "-y", hidden=True)]
As = Annotated[
    str | None,
    typer.Option(
        "--as", metavar="NAME", help="Who you are, when you have no token. [default: your login]"
    ),
]

config_before_command: Path | None = None


def given_config(config: Path | None) -> Path | None:
    """`--config` may stand before the command or after it."""
    return config or config_before_command


def config_path(config: Path | None) -> Path:
    return given_config(config) or Path("gatekeeper.yaml")
