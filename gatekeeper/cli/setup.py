"""Setting a gate up, checking it, and running it."""

from pathlib import Path
from typing import Annotated

import typer

from gatekeeper.cli import options, output
from gatekeeper.cli.options import Config, Json
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.text import counted

_STARTER = Path(__file__).with_name("starter")


def init(
    directory: Annotated[
        Path | None, typer.Argument(metavar="[DIRECTORY]", help="Where. [default: here]")
    ] = None,
    config: Config = None,
) -> None:
    """Write a starter configuration, a policy and a signing key. Nothing is overwritten."""
    from gatekeeper import keys

    path = directory / "gatekeeper.yaml" if directory else options.config_path(config)
    policy, key = path.parent / "policies/payments.yaml", path.parent / "gatekeeper.key"
    files = {path: _STARTER / "gatekeeper.yaml", policy: _STARTER / "policies/payments.yaml"}
    for target in files:
        if target.exists():
            raise BadInput(
                f"{target} exists already, so nothing was written. Choose another place."
            )
    for target, source in files.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(source.read_bytes())
    keys.ensure_signing_key(key)
    output.report(
        f"Wrote {path}, {policy}, {key} and {keys.public_path(key)}. "
        f"Keep {key} out of version control."
    )
    output.say(
        "Next, make a token for your agent's GATEKEEPER_TOKEN, and run the gate:\n"
        "  gatekeeper token create my-agent --role agent\n"
        "  gatekeeper serve"
    )


def check(json: Json = False, config: Config = None) -> None:
    """Check the configuration and every policy. Exits with 2 on a mistake."""
    from gatekeeper import keys
    from gatekeeper.config.documents import Mistakes
    from gatekeeper.config.load import load

    try:
        configuration = load(options.config_path(config))
        if configuration.settings.signing_key.exists():
            keys.read_signing_key(configuration.settings.signing_key)
    except BadInput as error:
        if json:
            mistakes = error.mistakes if isinstance(error, Mistakes) else [error.message]
            print(
                output.as_json({"ok": False, "mistakes": mistakes, "warnings": [], "actions": []})
            )
        raise
    actions, warnings = list(configuration.rulebook.policies), configuration.warnings
    if json:
        print(
            output.as_json({"ok": True, "mistakes": [], "warnings": warnings, "actions": actions})
        )
        return
    for warning in warnings:
        output.say(f"warning: {warning}")
    print(f"No mistakes, in the policies for {counted(len(actions), 'action')}.")


def serve(
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="In place of the configured address.")
    ] = None,
    config: Config = None,
) -> None:
    """Run the gate and its HTTP API, until SIGINT or SIGTERM."""
    from gatekeeper.api import server
    from gatekeeper.config.load import load

    configuration = load(options.config_path(config))
    server.run(configuration, listen or configuration.settings.listen)
