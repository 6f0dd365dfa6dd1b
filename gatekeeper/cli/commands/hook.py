"""The hook for coding agents, as `gatekeeper --help` lists it. `__main__` has a quicker way in."""

import typer

from gatekeeper.integrations._hook import guard

CONTEXT_SETTINGS = {
    "allow_extra_args": True,
    "ignore_unknown_options": True,
    "help_option_names": [],
}


def hook(context: typer.Context) -> None:
    """Gate a coding agent's tool call. Any failure blocks it."""
    guard.main(context.args)
