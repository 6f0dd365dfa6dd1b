"""What the outside sees. These shapes are the API's, and the client returns them."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from gatekeeper.rules.states import State


class Effect(Struct, frozen=True, kw_only=True):
    """An effect. Of another agent's, only `id`, `state`, `duplicate` and `message` are given."""

    id: str
    state: State
    message: str
    duplicate: bool = False
    action: str = ""
    args: dict[str, Any] = {}
    run: str = ""
    agent: str = ""
    reason: str | None = None
    summary: str = ""
    destination: str = ""
    digest: str = ""
    key: str = ""
    result: Any = None
    waiting_for: tuple[str, ...] = ()
    held_because: tuple[str, ...] = ()
    twin: str | None = None
    repeat_of: str | None = None
    reviews: dict[str, str] = {}
    approvals_needed: int = 0
    approved_by: tuple[str, ...] = ()
    revised_by: tuple[str, ...] = ()
    decided_by: str | None = None
    attempts: int = 0
    created_at: datetime | None = None
    release_at: datetime | None = None
    expires_at: datetime | None = None


class Claim(Effect, frozen=True, kw_only=True):
    """A won claim: the effect, and the lease that permits acting on it."""

    lease: str
    lease_seconds: float


class EffectPage(Struct, frozen=True):
    items: list[Effect]
    next: str | None


class Freeze(Struct, frozen=True):
    id: str
    action: str | None
    agent: str | None
    run: str | None
    reason: str
    by: str
    created_at: datetime


class FreezePage(Struct, frozen=True):
    items: list[Freeze]
    next: str | None


class Checkpoint(Struct, frozen=True):
    """A signed statement that the log's record number `seq` has this `hash`."""

    format: int
    seq: int
    hash: str
    time: str
    key: str
    signature: str


class LogPage(Struct, frozen=True):
    """Records in the format of `docs/log.md`."""

    items: list[dict[str, Any]]
    next: str | None


class Me(Struct, frozen=True):
    name: str
    roles: list[str]


class Problem(Struct, frozen=True):
    """An RFC 9457 problem document. A conflict adds the effect's `id` and `state`."""

    type: str
    title: str
    status: int
    detail: str
    code: str
    message: str


def without_advice(message: str) -> str:
    """What an effect's `message` says happened. Its last sentence is advice for the model."""
    return message.rpartition(". ")[0]
