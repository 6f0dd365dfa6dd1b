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
    erased: bool = False
    undoes: str | None = None
    undo: str | None = None
    reviews: dict[str, str] = {}
    approvals_needed: int = 0
    approved_by: tuple[str, ...] = ()
    revised_by: tuple[str, ...] = ()
    decided_by: str | None = None
    decided_at: datetime | None = None
    decision_reason: str | None = None
    paused: bool = False
    looking_up: bool = False
    people: tuple[str, ...] = ()
    approvers: tuple[str, ...] = ()
    unreached: tuple[str, ...] = ()
    opened_by: tuple[str, ...] = ()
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


class Queue(Struct, frozen=True):
    """What waits, the most urgent first. `more` says that there are others after these."""

    items: list[Effect]
    more: bool


class Difference(Struct, frozen=True):
    """One argument's two values, as JSON. A side that lacks the argument is null."""

    path: str
    before: str | None
    after: str | None


class Line(Struct, frozen=True):
    """One thing that happened: a log record's `type` or an event's, and a few words on it."""

    time: datetime
    type: str
    by: str | None
    text: str
    effect: str | None = None


class Notice(Struct, frozen=True, kw_only=True):
    kind: str
    person: str
    channel: str
    digest: str
    told_at: datetime
    delivered_at: datetime | None
    failed_at: datetime | None
    opened_at: datetime | None
    decided_at: datetime | None
    decision: str | None


class Details(Struct, frozen=True, kw_only=True):
    """All that a person needs to decide. Lists are oldest first."""

    effect: Effect
    twin: Effect | None
    twin_differences: list[Difference]  # `before` is the twin's
    changes: list[Difference]  # by the latest revision
    steps: list[Line]  # the latest of its run
    timeline: list[Line]  # the latest of its own
    earlier: int  # how many more lines come before `timeline`
    notices: list[Notice]


class Freeze(Struct, frozen=True):
    id: str
    action: str | None
    agent: str | None
    run: str | None
    reason: str
    by: str
    created_at: datetime


class Backlog(Struct, frozen=True):
    """What a freeze holds back, oldest first, each as it would be if the freeze were lifted now."""

    freeze: Freeze
    count: int
    items: list[Effect]


class Spending(Struct, frozen=True, kw_only=True):
    """One account of a budget. `limit` is null for a currency that the budget does not list."""

    action: str
    per: str
    spender: str
    measure: str
    currency: str | None
    window: str | None
    spent: Any
    limit: Any


class SpendingPage(Struct, frozen=True):
    items: list[Spending]
    next: str | None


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
    """Records in the format of `docs/reference/log.md`."""

    items: list[dict[str, Any]]
    next: str | None


class Actions(Struct, frozen=True):
    """Any action that is in neither list is refused."""

    gated: list[str]
    reads: list[str]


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
