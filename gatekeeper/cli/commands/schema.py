"""`gatekeeper schema`."""

from typing import Annotated

import typer

from gatekeeper.cli.options import AlwaysJson
from gatekeeper.schemas import Schema


def schema(
    name: Annotated[
        Schema, typer.Argument(metavar="NAME", help="configuration, policy, cases or event.")
    ],
    _: AlwaysJson = False,
) -> None:
    """Print the JSON Schema of a kind of file, for an editor or a linter."""
    print(name.text(), end="")
