"""Setting Slack up."""

import json
import re
from typing import Annotated

import typer

from gatekeeper.cli import output
from gatekeeper.cli.options import AlwaysJson
from gatekeeper.rules.errors import BadInput


def slack_manifest(
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="The gate's public address, for signed HTTP."),
    ] = None,
    _: AlwaysJson = False,
) -> None:
    """Print the manifest of the Slack app. It uses Socket Mode, unless you give --url."""
    from gatekeeper.slack.manifest import manifest

    if url is not None and not re.fullmatch(r"https://[\w.-]+(:[0-9]{1,5})?/?", url):
        raise BadInput(
            "Slack calls only https. Give --url a host with no path, such as "
            "https://gate.example.com."
        )
    print(json.dumps(manifest(url and url.rstrip("/")), indent=2))
    output.say("At https://api.slack.com/apps, choose Create New App, From a manifest, and paste.")
