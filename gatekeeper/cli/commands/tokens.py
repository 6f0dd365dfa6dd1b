"""`gatekeeper token`. These open the database, so the first token needs no other."""

from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from gatekeeper.cli import options, output
from gatekeeper.cli.connect import login
from gatekeeper.cli.options import Config, Json
from gatekeeper.client import loop
from gatekeeper.rules.access import Role
from gatekeeper.rules.errors import BadInput, did_you_mean
from gatekeeper.rules.text import counted
from gatekeeper.rules.times import format_time, parse_duration

if TYPE_CHECKING:
    from gatekeeper.store.store import Store

T = TypeVar("T")

app = typer.Typer(
    help="Make, list, rotate and revoke tokens and sign-in links.", no_args_is_help=True
)


@app.command()
def create(
    name: Annotated[
        str,
        typer.Argument(metavar="NAME", help="Who it speaks as: for a person, their key in people."),
    ],
    role: Annotated[list[Role], typer.Option(help="What it may do. Repeat for several.")],
    expires: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION", help="How long it works, such as 90d. [default: for ever]"
        ),
    ] = None,
    json: Json = False,
    config: Config = None,
) -> None:
    """Make a token and print it. It is not stored, so it cannot be shown again."""
    from gatekeeper.config.load import load_people
    from gatekeeper.gate import tokens

    lasts_ms = _lifetime_ms(expires)
    token = _on_store(
        config,
        lambda store: tokens.create(store, name, role, by=login(), lasts_ms=lasts_ms),
        create=True,
    )
    print(output.as_json({"token": token, "name": name, "roles": role}) if json else token)
    if Role.APPROVER not in role:
        return
    if name not in (people := load_people(options.config_path(config)).people):
        hint = did_you_mean(name, people)
        output.say(f'warning: {name} is not in "people", so can stop but not approve.{hint}')


@app.command()
def rotate(
    which: Annotated[
        str,
        typer.Argument(metavar="ID_OR_NAME", help="A token, its id, or a name that has only one."),
    ],
    grace: Annotated[
        str, typer.Option(metavar="DURATION", help="How long the old token goes on working.")
    ] = "1h",
    expires: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="How long the new one works. [default: as the old]"),
    ] = None,
    json: Json = False,
    config: Config = None,
) -> None:
    """Print a new token of the same name and roles. The old one works until the grace ends."""
    from gatekeeper.gate import tokens

    grace_ms, lasts_ms = _duration_ms("--grace", grace), _lifetime_ms(expires)
    new = _on_store(
        config,
        lambda store: tokens.rotate(store, which, by=login(), grace_ms=grace_ms, lasts_ms=lasts_ms),
    )
    until = format_time(new.old_expires_ms)
    answer = {
        "token": new.token,
        "id": new.holder.token_id,
        "name": new.holder.name,
        "roles": sorted(new.holder.roles),
        "expires_at": new.expires_ms and format_time(new.expires_ms),
        "replaces": {"id": new.old_id, "expires_at": until},
    }
    print(output.as_json(answer) if json else new.token)
    output.say(
        f"The old token works until {until}. To end it sooner: gatekeeper token revoke {new.old_id}"
    )


@app.command()
def link(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A key in people.")],
    json: Json = False,
    config: Config = None,
) -> None:
    """Print a link that signs a person in to the console, once."""
    from gatekeeper.config.hosts import is_private
    from gatekeeper.config.load import load_only
    from gatekeeper.console.ways_in import LINK_MINUTES, one_time_link

    base_url = load_only(options.config_path(config), "url", "listen").base_url
    url = _on_store(config, lambda store: one_time_link(store, base_url, name, by=login()))
    print(output.as_json({"link": url, "name": name}) if json else url)
    output.say(f"It works once, for {LINK_MINUTES} minutes. Whoever has it can act as {name}.")
    if not is_private(base_url):
        output.say('warning: the console refuses plain http, but on loopback. Set "url".')


@app.command("list")
def list_(json: Json = False, config: Config = None) -> None:
    """List tokens, expired and revoked ones too."""
    from gatekeeper.gate import tokens

    items = _on_store(config, tokens.list_, create=True)
    if json:
        print(output.as_json({"items": items}))
    elif items:
        rows = [
            (
                t["id"],
                t["name"],
                ", ".join(t["roles"]),
                t["created_at"],
                t["expires_at"] or "never",
                _state(t),
            )
            for t in items
        ]
        output.table(("ID", "NAME", "ROLES", "CREATED", "EXPIRES", "STATE"), rows)
    else:
        output.say("There are no tokens. Make one with `gatekeeper token create NAME --role ROLE`.")


@app.command()
def revoke(
    which: Annotated[
        str, typer.Argument(metavar="ID_OR_NAME", help="A token, its id, or a name for all of its.")
    ],
    json: Json = False,
    config: Config = None,
) -> None:
    """Revoke tokens, and end sign-ins to the console. It takes effect at once, on every node."""
    from gatekeeper.gate import tokens

    ids, ended = _on_store(config, lambda store: tokens.revoke(store, which, by=login()))
    if json:
        print(output.as_json({"revoked": ids, "sign_ins": ended}))
        return
    if ids:
        print(f"Revoked {', '.join(ids)}.")
    if ended:
        print(f"Ended {counted(ended, 'sign-in')}, counting unused links.")


def _state(token: dict[str, Any]) -> str:
    more = {"revoked": f" at {token['revoked_at']}", "replaced": f" by {token['replaced_by']}"}
    return f"{token['state']}{more.get(token['state'], '')}"


def _duration_ms(option: str, text: str) -> int:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise BadInput(f"{option}: {error}.") from None


def _lifetime_ms(expires: str | None) -> int | None:
    lasts_ms = None if expires is None else _duration_ms("--expires", expires)
    if lasts_ms == 0:
        raise BadInput("--expires: give more than 0s, or the token would never work.")
    return lasts_ms


def _on_store(
    config: Path | None, work: Callable[["Store"], Coroutine[Any, Any, T]], *, create: bool = False
) -> T:
    from gatekeeper.cli.direct import open_store

    store = open_store(options.config_path(config), create=create)
    try:
        return loop.block_on(work(store))
    finally:
        loop.block_on(store.close())
