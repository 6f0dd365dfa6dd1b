"""Fingerprints of a request, by which the gate knows an act when it is asked for again."""

import hmac
import re
import unicodedata
from decimal import Decimal
from typing import Any

from gatekeeper.rules import exact, paths
from gatekeeper.rules.effect import Marks, Request
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.policy import Policy
from gatekeeper.rules.rulebook import Definition, Rulebook
from gatekeeper.rules.text import is_visible

_NUMERAL = re.compile(r"[+-]?[0-9]{1,100}(\.[0-9]{1,100})?(e[+-]?[0-9]{1,2})?")


def marks_of(request: Request, policy: Policy, secret: bytes) -> Marks:
    fields = _substance(request, policy)
    identity = _values(fields, policy.identity)
    for path, value in identity.items():
        if value is None or (isinstance(value, str) and fold(value) == ""):
            raise BadInput(
                f"{path} is missing or empty. {request.action} needs it to tell one act from "
                "another: send it.",
                code="missing_identity",
            )
    lookalike = _values(request.fields(), policy.lookalike)
    has_lookalike = any(value is not None for value in lookalike.values())
    action = request.action
    return Marks(
        identity=_mark(secret, "identity", action, exact.by_value(identity)),
        folded=_mark(secret, "folded", action, fold(identity)),
        lookalike=_mark(secret, "lookalike", action, fold(lookalike)) if has_lookalike else None,
        run=_mark(secret, "run", action, request.run),
        wording=_mark(secret, "wording", action, exact.by_value(fields["args"])),
    )


def former_marks(request: Request, rulebook: Rulebook, secret: bytes) -> tuple[str, ...]:
    """The folded identities that this request would have had under earlier policies."""
    return tuple(
        _mark(
            secret, "folded", request.action, fold(_values(_substance(request, was), was.identity))
        )
        for was in rulebook.former.get(request.action, ())
    )


def key_for(marks: Marks, generation: int, secret: bytes) -> str:
    """The idempotency key. No wording of the agent's goes into it."""
    return _mark(secret, "key", marks.identity, generation)


def differences(one: Request, other: Request, policy: Policy) -> list[str]:
    """The arguments in which two requests differ, but for those that the policy ignores."""
    ours, theirs = (_substance(request, policy)["args"] for request in (one, other))
    return [
        name
        for name in sorted(ours.keys() | theirs.keys())
        if name not in ours or name not in theirs or not exact.same(ours[name], theirs[name])
    ]


def fold(value: Any) -> Any:
    """`value` less what a model varies without meaning to: case, spacing, quoting and order."""
    if isinstance(value, dict):
        return {key: fold(item) for key, item in value.items()}
    if isinstance(value, list):
        return sorted(map(fold, value), key=exact.canonical)
    if isinstance(value, str):
        text = "".join(unicodedata.normalize("NFKC", value).casefold().split())
        if not (text.isascii() and text.isprintable()):
            text = "".join(filter(is_visible, text))
        return exact.by_value(Decimal(text)) if _NUMERAL.fullmatch(text) else text
    return exact.by_value(value)


def _substance(request: Request, definition: Policy | Definition) -> exact.Args:
    fields = request.fields()
    for path in definition.ignore:
        fields = paths.without(fields, path)
    return fields


def _values(fields: exact.Args, named: tuple[str, ...]) -> exact.Args:
    return {path: paths.pick(fields, path) for path in named}


def _mark(secret: bytes, *parts: Any) -> str:
    return hmac.digest(secret, exact.canonical(parts), "sha256")[:16].hex()
