"""The proxy in front of an MCP server."""

import asyncio
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gatekeeper.cli import output
from gatekeeper.cli.options import Json
from gatekeeper.extras import needing
from gatekeeper.rules import limits
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.text import counted, visible

if TYPE_CHECKING:
    from gatekeeper.audit.drafts import Drafts


def mcp(
    server: Annotated[
        list[str] | None, typer.Argument(metavar="SERVER", help="A URL, or -- and a command.")
    ] = None,
    prefix: Annotated[
        str, typer.Option(metavar="TEXT", help="Put before each tool's name, and so its action.")
    ] = "",
    env: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A variable that the command gets.")
    ] = None,
    header: Annotated[
        list[str] | None,
        typer.Option(metavar="'NAME: VALUE'", help="For a URL. ${NAME} reads the environment."),
    ] = None,
    listen: Annotated[
        str | None, typer.Option(metavar="[HOST:]PORT", help="Serve HTTP instead of stdio.")
    ] = None,
    run: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Proxies with one name perform each other's calls."),
    ] = None,
    timeout: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=0.1, max=3000, help="How long the server may take."),
    ] = 300,
    draft: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Only write a draft policy for each tool.")
    ] = None,
    json: Json = False,
) -> None:
    """Put the gate in front of an MCP server. A tool that no policy names is refused."""
    from gatekeeper.integrations._mcp.target import read_target

    if not re.fullmatch(r"(\w[\w.-]{0,39})?", prefix, re.ASCII):
        raise BadInput("--prefix takes up to 40 letters, digits and _ . -, such as git_.")
    if run is not None and not (0 < len(run) <= limits.RUN_CHARS and visible(run) == run):
        raise BadInput(f"--run takes up to {limits.RUN_CHARS} printable characters.")
    target = read_target(server or [], env or [], header or [])
    with needing("mcp", "The proxy"):
        from gatekeeper.integrations._mcp import process, upstream
    process.log_to_stderr()
    if draft:
        from gatekeeper.integrations._mcp import drafts

        _show(asyncio.run(drafts.write(target, timeout, prefix, draft)), json=json)
    else:
        server_ = upstream.Upstream(target, timeout)
        asyncio.run(process.serve(server_, run or target.run(prefix), prefix, listen))


def _show(drafts: "Drafts", *, json: bool) -> None:
    if json:
        return print(output.as_json(drafts))
    for path in drafts.written.values():
        print(path)
    for action, why in drafts.left_out.items():
        output.say(f"Left out {visible(action, 100)}: {why}.")
    return output.say(
        f"Wrote {counted(len(drafts.written), 'draft')}. Review each: every tool needs an approval "
        "until you do, whatever the server says of it."
    )
