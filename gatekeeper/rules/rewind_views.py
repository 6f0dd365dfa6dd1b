"""Rewinds and the ledger, as the outside sees them."""

from datetime import datetime

from msgspec import Struct

from gatekeeper.rules import views
from gatekeeper.rules.rewind import Fate, Why
from gatekeeper.rules.states import State


class Scope(Struct, frozen=True, kw_only=True):
    run: str | None
    agent: str | None
    action: str | None
    since: datetime | None
    until: datetime | None
    incident: str | None


class Act(Struct, frozen=True, kw_only=True):
    """An effect, or else a finding of something done outside the gate, which has no `state`."""

    id: str
    action: str
    agent: str | None
    run: str | None
    summary: str
    state: State | None
    left_at: datetime | None
    recipient: str | None
    owner: str | None


class RewindStep(Act, frozen=True, kw_only=True):
    """In a plan, an `undo` that has not been asked for yet has an empty `id`."""

    fate: Fate
    why: Why | None
    detail: str | None
    undo: views.Effect | None


class Plan(Struct, frozen=True, kw_only=True):
    """`counts` is of all its steps, by fate. `steps` is a page of them, newest first."""

    scope: Scope
    counts: dict[str, int]
    steps: list[RewindStep]
    next: str | None


class Rewind(Plan, frozen=True, kw_only=True):
    """`frozen` says that its `freeze` is still in force. Only a person lifts it."""

    id: str
    by: str
    freeze: str
    frozen: bool
    created_at: datetime
    ended_at: datetime | None


class RewindPage(Struct, frozen=True):
    """Newest first, and without their steps."""

    items: list[Rewind]
    next: str | None


class LedgerEntry(Act, frozen=True, kw_only=True):
    """It closes when a person ticks it off, or when the gate learns that nothing stands."""

    why: Why
    detail: str | None
    rewind: str
    undo: str | None
    closed_at: datetime | None
    closed_by: str | None
    note: str | None


class Ledger(Struct, frozen=True):
    items: list[LedgerEntry]
    next: str | None
