"""Undo-send for AI agents.

The public interface is the names below, `gatekeeper.testing`, `gatekeeper.plugins`, and the
`__all__` of each adapter in `gatekeeper.integrations`. The rest is private, underscore or not.
`docs/reference/compatibility.md` says what is promised.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gatekeeper.client.clients import AsyncClient, Client
    from gatekeeper.client.turn import Held, InDoubt, NotPerformed, Refused, current_effect
    from gatekeeper.rules.errors import (
        BadInput,
        Conflict,
        Forbidden,
        GatekeeperError,
        NotFound,
        Unauthenticated,
        Unavailable,
    )
    from gatekeeper.rules.states import State
    from gatekeeper.rules.views import Claim, Effect, Freeze
else:

    def __getattr__(name):
        """On first use, so that `gatekeeper hook` can still block when an import fails."""
        homes = ("rules.errors", "rules.states", "rules.views", "client.turn", "client.clients")
        for home in homes if name in __all__ else ():
            if found := getattr(import_module(f"gatekeeper.{home}"), name, None):
                return found
        raise AttributeError(f"module 'gatekeeper' has no attribute {name!r}")

    def __dir__():
        return [*globals(), *__all__]


__all__ = [
    "AsyncClient",
    "BadInput",
    "Claim",
    "Client",
    "Conflict",
    "Effect",
    "Forbidden",
    "Freeze",
    "GatekeeperError",
    "Held",
    "InDoubt",
    "NotFound",
    "NotPerformed",
    "Refused",
    "State",
    "Unauthenticated",
    "Unavailable",
    "current_effect",
]
