"""`gatekeeper reload`. It asks a running node, since destinations and channels live there."""

import os
from typing import Any

from gatekeeper.cli import options, output
from gatekeeper.cli.options import Config, Drop, Json
from gatekeeper.client import loop
from gatekeeper.client.remote import Remote
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.text import visible


def reload(drop: Drop = None, json: Json = False, config: Config = None) -> None:
    """Have a running node read its files again, and say what changed.

    It asks the node at GATEKEEPER_URL, or else at the configured "listen", with an operator's
    GATEKEEPER_TOKEN. On a mistake it exits with 2, and nothing has changed.
    """
    node = Remote(_url(config), None, timeout=60)
    try:
        answer = loop.block_on(node.call("reload", {"drop": drop or []}))
    except BadInput as refusal:
        if json:
            print(output.as_json(output.refusal(refusal)))
        raise
    finally:
        loop.block_on(node.close())
    if json:
        print(output.as_json(answer))
    else:
        _show(answer)


def _show(answer: dict[str, Any]) -> None:
    for warning in answer["warnings"]:
        output.say(f"warning: {warning}")
    lines = [
        f"  {how:<8} {kind} {visible(name)}"
        for kind, key in (("policy", "policies"), ("setting", "settings"))
        for how, names in answer[key].items()
        for name in names
    ]
    ending = ":" if lines else ". Nothing had changed."
    print(f"Reloaded {answer['node']}{ending}", *lines, sep="\n")


def _url(config: Config) -> str | None:
    path = options.config_path(config)
    if not options.given_config(config) and (os.environ.get("GATEKEEPER_URL") or not path.exists()):
        return None
    from gatekeeper.config.load import load_only

    host, _, port = load_only(path, "listen").listen.rpartition(":")
    everywhere = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}  # noqa: S104
    return f"http://{everywhere.get(host, host)}:{port}"
