"""A part whose libraries are not in the base install says which extra has them."""

import contextlib
from collections.abc import Iterator

from gatekeeper.rules.errors import BadInput


class MissingExtra(BadInput, ModuleNotFoundError):
    """Bad input to a command, and a failed import to a program."""


@contextlib.contextmanager
def needing(extra: str, what: str = "This adapter") -> Iterator[None]:
    try:
        yield
    except ImportError as error:  # a release that is too old lacks a name, not the module
        if isinstance(error, MissingExtra) or str(error.name).startswith("gatekeeper"):
            raise
        raise MissingExtra(
            f"{what} needs the `{extra}` extra ({error}). Install Gatekeeper again with it: "
            f"in its checkout, pip install '.[{extra}]'"
        ) from None
