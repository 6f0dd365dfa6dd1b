"""The gate: checks who is asking and what they sent, then runs the operation."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from gatekeeper.gate import (
    budgets,
    details,
    effects,
    erasures,
    events,
    freezes,
    incidents,
    inputs,
    ledger,
    loading,
    postmortems,
    quarantines,
    queries,
    questions,
    report,
    rewinds,
    search,
    tokens,
)
from gatekeeper.gate.events import Ingested
from gatekeeper.gate.senders import Sender
from gatekeeper.gate.signer import Signer
from gatekeeper.gate.waiters import Waiters
from gatekeeper.keys import SigningKey
from gatekeeper.monitor import views as monitor
from gatekeeper.monitor.event import Entry
from gatekeeper.routes import ROUTES, Route
from gatekeeper.rules import limits, rewind_views, views
from gatekeeper.rules.access import Actor
from gatekeeper.rules.errors import Forbidden
from gatekeeper.rules.exact import Args
from gatekeeper.rules.report import Report
from gatekeeper.rules.rulebook import Rulebook
from gatekeeper.rules.text import listed
from gatekeeper.store.commands import weight_of
from gatekeeper.store.store import Store
from gatekeeper.store.transaction import Snapshot

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Operation:
    """`urgent` writes skip the queue: they make things safer, or report what has happened.

    A `long` one is given the store, and makes short transactions of its own.
    """

    takes: type[inputs.Input]
    gives: type
    run: Callable[[Any, Actor, Any], Any]
    how: Literal["read", "wait", "write", "urgent", "sign", "long", "reload"]
    creates: bool = False
    tabular: bool = False  # its pages can be had as CSV

    def created(self, answer: Any) -> bool:
        """Of another agent's duplicate, the answer is not even a whole view."""
        whole = isinstance(answer, self.gives)
        return self.creates and whole and not getattr(answer, "duplicate", False)


OPERATIONS = {
    "request": Operation(inputs.Request, views.Effect, effects.request, "write", creates=True),
    "list": Operation(inputs.List, views.EffectPage, queries.list_, "read"),
    "get": Operation(inputs.Get, views.Effect, queries.get, "wait"),
    "queue": Operation(inputs.Queue, views.Queue, queries.queue, "read"),
    "details": Operation(inputs.One, views.Details, details.get, "read"),
    "review": Operation(inputs.Review, views.Effect, effects.review, "urgent"),
    "open": Operation(inputs.Open, views.Effect, effects.open_, "urgent"),
    "approve": Operation(inputs.Approve, views.Effect, effects.approve, "write"),
    "stop": Operation(inputs.Stop, views.Effect, effects.stop, "urgent"),
    "extend": Operation(inputs.Extend, views.Effect, effects.extend, "urgent"),
    "revise": Operation(inputs.Revise, views.Effect, effects.revise, "write"),
    "claim": Operation(inputs.One, views.Claim, effects.claim, "write"),
    "heartbeat": Operation(inputs.Heartbeat, views.Effect, effects.heartbeat, "urgent"),
    "complete": Operation(inputs.Complete, views.Effect, effects.complete, "urgent"),
    "resolve": Operation(inputs.Resolve, views.Effect, effects.resolve, "write"),
    "freeze": Operation(inputs.Freeze, views.Freeze, freezes.freeze, "urgent", creates=True),
    "freezes": Operation(inputs.Input, views.FreezePage, queries.freezes, "read"),
    "unfreeze": Operation(inputs.One, views.Freeze, freezes.unfreeze, "write"),
    "backlog": Operation(inputs.Backlog, views.Backlog, freezes.backlog, "read"),
    "budgets": Operation(inputs.Budgets, views.SpendingPage, budgets.list_, "read"),
    "plan": Operation(rewinds.Planned, rewind_views.Plan, rewinds.plan, "read"),
    "rewind": Operation(rewinds.Asked, rewind_views.Rewind, rewinds.begin, "long", creates=True),
    "rewinds": Operation(inputs.Page, rewind_views.RewindPage, rewinds.list_, "read"),
    "get_rewind": Operation(rewinds.Read, rewind_views.Rewind, rewinds.get, "read"),
    "ledger": Operation(ledger.Listed, rewind_views.Ledger, ledger.list_, "read"),
    "tick": Operation(ledger.Ticked, rewind_views.LedgerEntry, ledger.tick, "write"),
    "findings": Operation(inputs.Findings, monitor.FindingPage, incidents.list_findings, "read"),
    "get_finding": Operation(inputs.One, monitor.Finding, incidents.get_finding, "read"),
    "incidents": Operation(inputs.Incidents, monitor.IncidentPage, incidents.list_, "read"),
    "get_incident": Operation(inputs.One, monitor.Incident, incidents.get, "read"),
    "postmortem": Operation(postmortems.Asked, postmortems.Postmortem, postmortems.write, "read"),
    "quarantine": Operation(
        quarantines.Asked, quarantines.BegunQuarantine, quarantines.begin, "long"
    ),
    "quarantines": Operation(
        quarantines.Listed, quarantines.QuarantinePage, quarantines.list_, "read"
    ),
    "get_quarantine": Operation(inputs.One, quarantines.Quarantine, quarantines.get, "read"),
    "log": Operation(inputs.Log, views.LogPage, queries.read_log, "read"),
    "search": Operation(search.Search, views.LogPage, search.page, "read", tabular=True),
    "ask": Operation(questions.Asked, questions.AnswerPage, questions.answer, "read", tabular=True),
    "erase": Operation(erasures.Asked, erasures.Erasure, erasures.erase, "long"),
    "reload": Operation(loading.Asked, loading.Reloaded, lambda *_: None, "reload"),
    "report": Operation(report.Period, Report, report.report, "read"),
    "checkpoint": Operation(inputs.Input, views.Checkpoint, lambda *_: None, "sign"),
    "actions": Operation(inputs.Input, views.Actions, queries.actions, "read"),
    "me": Operation(inputs.Input, views.Me, queries.me, "read"),
}


class Gate:
    def __init__(self, store: Store, key: SigningKey | None) -> None:
        self.store = store
        self.signer = Signer(store, key)
        self.waiters = Waiters()
        self.reload: loading.Reload = loading.not_served  # a node that serves sets its own
        store.listeners.append(self.waiters.wake)

    async def call(self, actor: Actor, name: str, fields: Args, *, size_bytes: int = 0) -> Any:
        """Run the operation `name` of `routes.ROUTES`. Large fields take more of a batch."""
        authorize(actor, ROUTES[name])
        operation, by = OPERATIONS[name], actor.name
        given: Any = operation.takes.read(fields)

        def run(snapshot: Snapshot) -> Any:
            tokens.check_still_live(snapshot, actor)
            return operation.run(snapshot, actor, given)

        match operation.how:
            case "read":
                return await self.store.read(run, by=by)
            case "wait":
                return await self._wait(run, actor, given)
            case "sign":
                await self.store.read(run, by=by)  # only checks the token
                return await self.signer.checkpoint()
            case "reload":
                await self.store.read(run, by=by)
                return await self.reload(actor.name, given.drop)
            case "long":
                await self.store.read(lambda now: tokens.check_still_live(now, actor), by=by)
                return await operation.run(self.store, actor, given)
            case how:
                about, weight = effects.about(actor, given), weight_of(size_bytes)
                urgent = how == "urgent"
                return await self.store.write(run, about=about, by=by, urgent=urgent, weight=weight)

    async def ingest(self, sender: Sender, entries: Sequence[Entry]) -> Ingested:
        """Take events in, and answer once all that follows from them is durable."""
        return await events.ingest(self.store, sender, entries)

    async def install(self, rulebook: Rulebook) -> None:
        """Put a rulebook in force, for every node that shares the database."""
        await self.store.write(lambda tx: loading.install(tx, rulebook))

    async def _wait(self, get: Callable[[Snapshot], T], actor: Actor, given: inputs.Get) -> T:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + min(given.wait, limits.WAIT_SECONDS)

        def over(snapshot: Snapshot) -> bool:
            return queries.wait_is_over(snapshot, actor, given.id)

        def read(snapshot: Snapshot) -> tuple[T, bool, int]:
            return get(snapshot), over(snapshot), snapshot.log_seq

        # Memory may say that there is a wait. Only a read, or a new commit, may end one.
        heard = self.waiters.last_heard(given.id) if given.wait else None
        seen_seq = heard.log_seq if heard and queries.owner_waits(heard, actor, given.id) else None
        with self.waiters.watching(given.id, over) as watch:
            while True:
                if seen_seq is not None:
                    await self.waiters.until(watch.changed, deadline, actor.name)
                    if watch.after and watch.after.log_seq > seen_seq:
                        return get(watch.after)
                watch.changed.clear()
                view, done, seen_seq = await self.store.read_about(given.id, read, by=actor.name)
                if done or self.waiters.dismissed or loop.time() >= deadline:
                    return view


def authorize(actor: Actor, route: Route) -> None:
    if actor.roles.isdisjoint(route.roles):
        needs, has = listed(sorted(route.roles), "or"), listed(sorted(actor.roles))
        raise Forbidden(f"This needs the role {needs}, and {actor.name} is {has}.")
