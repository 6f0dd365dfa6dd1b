"""The console's templates, and what they may call."""

import hashlib
import operator
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from gatekeeper.console import untrusted
from gatekeeper.routes import ROUTES
from gatekeeper.rules.access import Actor
from gatekeeper.rules.rewind import UNDER_WAY
from gatekeeper.rules.text import counted, listed
from gatekeeper.web.templates import templates_of

STATIC = Path(__file__).with_name("static")


def render(template: str, **context: Any) -> str:
    return _TEMPLATES.get_template(template).render(context)


def may(actor: Actor | None, operation: str) -> bool:
    """Whether to offer an operation. The gate checks again."""
    return actor is not None and not actor.roles.isdisjoint(ROUTES[operation].roles)


@cache
def _asset(name: str) -> str:
    """An address that changes with the file, so that a browser may keep it for ever."""
    return (
        f"/console/static/{name}?v={hashlib.sha256((STATIC / name).read_bytes()).hexdigest()[:8]}"
    )


def _among(counts: Mapping[str, int], kinds: Iterable[str]) -> int:
    return sum(counts.get(kind, 0) for kind in kinds)


_TEMPLATES = templates_of("gatekeeper.console")
_TEMPLATES.globals |= {"asset": _asset, "may": may, "UNDER_WAY": UNDER_WAY}
_TEMPLATES.tests["holding"] = operator.contains
_TEMPLATES.filters |= {
    "among": _among,
    "counted": counted,
    "listed": listed,
    "text": untrusted.text,
    "value": untrusted.value,
    "leaves": untrusted.leaves,
    "editable": untrusted.editable,
}
