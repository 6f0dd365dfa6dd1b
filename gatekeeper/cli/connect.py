"""Finds the gate: over HTTP, or by opening its database."""

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gatekeeper.cli import options
from gatekeeper.client import loop
from gatekeeper.client.backend import Backend
from gatekeeper.client.remote import Remote
from gatekeeper.client.values import to_json
from gatekeeper.rules import limits
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args


class Connection:
    def __init__(self, backend: Backend, *, anonymous: bool) -> None:
        self.backend, self.anonymous = backend, anonymous

    def call(self, name: str, /, **fields: Any) -> Any:
        given = {key: value for key, value in fields.items() if value is not None}
        return loop.block_on(self.backend.call(name, to_json(given)))

    def first(self, count: int, name: str, /, cursor: str | None = None, **fields: Any) -> Args:
        """The first `count` items of a list, as one page, with all else that its first one says."""
        whole: Args = self.call(name, cursor=cursor, limit=min(count, limits.PAGE_ITEMS), **fields)
        while whole["next"] and (wanted := count - len(whole["items"])) > 0:
            limit = min(wanted, limits.PAGE_ITEMS)
            page = self.call(name, cursor=whole["next"], limit=limit, **fields)
            whole["items"] += page["items"]
            whole["next"] = page["next"]
        return whole

    def each(self, name: str, /, **fields: Any) -> Iterator[Args]:
        """Every item of a list, page after page."""
        cursor = None
        while True:
            page = self.call(name, cursor=cursor, limit=limits.PAGE_ITEMS, **fields)
            yield from page["items"]
            if (cursor := page["next"]) is None:
                return


@contextmanager
def connect(
    config: Path | None, as_: str | None = None, *, signs: bool = False
) -> Iterator[Connection]:
    token = os.environ.get("GATEKEEPER_TOKEN", "").strip()
    path = options.config_path(config)
    remote = os.environ.get("GATEKEEPER_URL") or (token and not path.exists())
    if as_ and token:
        raise BadInput("A token says who you are. Leave out --as, or unset GATEKEEPER_TOKEN.")
    backend: Backend
    if remote and not options.given_config(config):
        backend = Remote(None, None, timeout=30)
    else:
        from gatekeeper.cli.direct import Direct

        backend = Direct(path, token, as_ or login(), signs=signs)
    try:
        yield Connection(backend, anonymous=not (token or as_))
    finally:
        loop.block_on(backend.close())


def login() -> str:
    try:
        return getpass.getuser().replace(" ", "_").replace("\\", "/")
    except (KeyError, OSError):
        return "operator"
