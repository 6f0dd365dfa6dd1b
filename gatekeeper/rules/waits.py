"""What a pending effect can wait for. `clearing.waiting_for` says which of these it does."""

from collections.abc import Mapping

# And `review:NAME`, for each reviewer that has yet to give a PASS.
NAMES = ("notice", "window", "opened", "approval", "freeze", "budget", "turn", "quarantine")

_FOR_ANYONE = {
    "freeze": "a freeze to be lifted",
    "quarantine": "its subject to be cleared from quarantine",
    "turn": "the undos of newer effects",
}


def in_words(wait: str, own: Mapping[str, str]) -> str:
    """What follows "It waits for". `own` has those that are put differently for each reader."""
    return own.get(wait) or _FOR_ANYONE.get(wait) or f"a PASS from {wait.removeprefix('review:')}"
