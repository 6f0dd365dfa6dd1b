"""`gatekeeper init`."""

from pathlib import Path
from typing import Annotated

import typer

from gatekeeper.cli import options, output, scaffold
from gatekeeper.cli.options import Config
from gatekeeper.rules.text import listed


def init(
    directory: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="Where. [default: here]")
    ] = None,
    pack: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Copy a policy pack, into a new set-up or yours: "
            "payments, email, publishing or repositories.",
        ),
    ] = None,
    config: Config = None,
) -> None:
    """Write a starter configuration, a policy and a signing key. Nothing is overwritten.

    Their schemas go in .gatekeeper/, so that an editor can complete and check them.
    """
    from gatekeeper import keys

    path = directory / "gatekeeper.yaml" if directory else options.config_path(config)
    if pack and path.exists():
        output.report(f"Wrote {listed(scaffold.add_packs(path, pack))}.")
    else:
        written, key = scaffold.start(path, pack or []), path.parent / "gatekeeper.key"
        keys.ensure_signing_key(key)
        output.report(
            f"Wrote {', '.join(written)}, {key} and {keys.public_path(key)}. "
            f"Keep {key} and the database, gatekeeper.db, out of version control."
        )
    output.say(
        "Next, follow the pack's README.md, and run its cases:\n  gatekeeper check"
        if pack
        else "Next, make a token for your agent's GATEKEEPER_TOKEN, and run the gate:\n"
        "  gatekeeper token create my-agent --role agent\n"
        "  gatekeeper serve"
    )
