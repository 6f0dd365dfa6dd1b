"""Quarantining an incident's subjects, and reading how their reviews are going."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial
from typing import Any, TypeVar

from msgspec.structs import replace
from pydantic import Field

from gatekeeper.gate import incidents, inputs, subjects, tokens
from gatekeeper.monitor import quarantine
from gatekeeper.monitor.dossier import Case, Clue
from gatekeeper.monitor.event import EARLIEST_US, LATEST_US
from gatekeeper.monitor.finding import Finding
from gatekeeper.monitor.quarantine import QuarantinedSubject, Standing
from gatekeeper.monitor.quarantine_views import (
    BegunQuarantine,
    Quarantine,
    QuarantinePage,
    subject_view,
)
from gatekeeper.rules import limits
from gatekeeper.rules.access import Actor
from gatekeeper.rules.change import Record
from gatekeeper.rules.errors import BadInput, Forbidden, NotFound, TooLarge
from gatekeeper.rules.schema import Name
from gatekeeper.rules.text import quoted
from gatekeeper.rules.times import to_datetime
from gatekeeper.rules.watching import Check
from gatekeeper.store import dossiers, findings, quarantines
from gatekeeper.store.quarantines import Filter, Head
from gatekeeper.store.store import Store
from gatekeeper.store.transaction import Snapshot, Transaction

__all__ = [
    "Asked",
    "BegunQuarantine",
    "Listed",
    "Quarantine",
    "QuarantinePage",
    "begin",
    "get",
    "list_",
]

# A stop waits for at most one transaction, so this bounds how long.
_AT_ONCE = 100

T = TypeVar("T")


class Asked(inputs.Input):
    incident: inputs.Line
    preview: bool = Field(default=False, description="Show what would be done, and do nothing.")


class Listed(inputs.Page):
    incident: inputs.Line | None = None
    action: inputs.Line | None = None
    subject: inputs.Label | None = None
    version: inputs.Label | None = None
    reviewer: Name | None = Field(default=None, description="Subjects that await this reviewer.")
    cleared: bool | None = Field(default=None, description="Subjects that have passed, or not.")


class _Plan:
    """What an incident holds, beside what its quarantine already has."""

    def __init__(self, incident: str, snapshot: Snapshot) -> None:
        found = _findings(snapshot, incident)
        named = [finding for finding in found if quarantine.case_of(finding)]
        if not named:
            raise BadInput(
                f"No finding of {incident} names a subject, so there is nothing to review again. "
                'Freeze the action instead, and give its events a "subject".'
            )
        self.id, self.incident = quarantine.id_for(incident), incident
        self.action, self.without_subject = named[0].action or "", len(found) - len(named)
        self.present = quarantines.subjects_of(snapshot.connection, self.id, Filter())
        known = {subject.finding for subject in self.present}
        self.new = [finding for finding in named if finding.id not in known]


async def begin(store: Store, actor: Actor, given: Asked) -> BegunQuarantine:
    """If it is cut short, what was committed stands, and asking again does the rest."""
    if given.preview:
        return await store.read(partial(_preview, given.incident))
    plan, added = await store.read(partial(_Plan, given.incident)), 0
    for found in _batches(plan.new):
        added += await store.write(partial(_add, actor, plan, found), weight=len(found))
    for ids in _batches([s.id for s in plan.present if s.state is Standing.WAITING]):
        await store.write(partial(_ask_again, actor, ids), weight=len(ids))
    return await store.read(partial(_begun, plan, (), added))


def list_(snapshot: Snapshot, actor: Actor, given: Listed) -> QuarantinePage:
    if not actor.oversees and given.subject is None:
        raise Forbidden('An agent may ask only about one subject. Name it as "subject".')
    only = Filter(given.subject, given.version, given.reviewer, given.cleared)
    equal = given.model_dump(include={"incident", "action"}, exclude_none=True)
    heads = quarantines.page(
        snapshot.connection, before=given.cursor, most=given.limit + 1, equal=equal, having=only
    )
    items, room = [], limits.QUARANTINE_SUBJECTS
    for head in heads[: given.limit]:
        items.append(_view(snapshot, head, None if only == Filter() else only))
        if (room := room - len(items[-1].subjects or ())) <= 0:
            break
    items = items if actor.oversees else list(map(_for_an_agent, items))
    return QuarantinePage(items, str(heads[len(items) - 1].seq) if heads[len(items) :] else None)


def get(snapshot: Snapshot, _: Actor, given: inputs.One) -> Quarantine:
    if head := quarantines.by_id(snapshot.connection, given.id):
        return _view(snapshot, head, Filter())
    raise NotFound(f"There is no quarantine {quoted(given.id)}.")


def _for_an_agent(view: Quarantine) -> Quarantine:
    """How a subject stands, without its run or what was said of it, which may be another's."""
    shown = [
        replace(s, run=None, reviews=[replace(r, event=None, note=None) for r in s.reviews])
        for s in view.subjects or ()
    ]
    return replace(view, subjects=shown)


def _findings(snapshot: Snapshot, incident: str) -> list[Finding]:
    group = incidents.group_of(snapshot, incident)
    if group.first.check != Check.UNREVIEWED:
        raise BadInput(
            f"{incident} is an incident of the check {group.first.check}. "
            "Only one of unreviewed has subjects to quarantine."
        )
    if group.count > limits.QUARANTINE_SUBJECTS:
        raise TooLarge(
            f"{incident} has {group.count:,} findings, and a quarantine takes at most "
            f"{limits.QUARANTINE_SUBJECTS:,}. Freeze the action instead."
        )
    stands = {"withdrawn": 0}
    rows = findings.page(
        snapshot.connection, after=0, most=group.count, equal=stands, group=group, newest=False
    )
    return sorted((finding for _, finding in rows), key=lambda f: (f.time_us, f.id))


def _batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + _AT_ONCE] for start in range(0, len(items), _AT_ONCE))


def _add(actor: Actor, plan: _Plan, found: Sequence[Finding], tx: Transaction) -> int:
    tokens.check_still_live(tx, actor)
    if quarantines.by_id(tx.connection, plan.id) is None:
        data = {"quarantine": plan.id, "incident": plan.incident, "action": plan.action}
        tx.record(Record("quarantine_began", actor.name, data=data))
        began = (actor.name, tx.world.now.wall_ms)
        quarantines.add(
            tx.connection, Head(tx.log_seq, plan.id, plan.incident, plan.action, *began)
        )
    wanted = {quarantine.subject_id(plan.id, finding): finding for finding in found}
    taken = quarantines.subjects_by_id(tx.connection, list(wanted))  # by someone else, just now
    new = _subjects(tx, plan, [finding for id_, finding in wanted.items() if id_ not in taken])
    subjects.add(tx, actor.name, new)
    return len(new)


def _ask_again(actor: Actor, ids: Sequence[str], tx: Transaction) -> None:
    tokens.check_still_live(tx, actor)
    subjects.ask_again(tx, actor.name, quarantines.subjects_by_id(tx.connection, ids).values())


def _subjects(snapshot: Snapshot, plan: _Plan, found: list[Finding]) -> list[QuarantinedSubject]:
    policy = snapshot.world.rulebook.policies.get(plan.action)
    mandatory, now_ms = policy.reviewers if policy else (), snapshot.world.now.wall_ms

    @cache  # the versions of a subject share a dossier
    def past(case: Case) -> list[Clue]:
        dossier = dossiers.Stored(snapshot.connection, case)
        return dossier.between(EARLIEST_US, LATEST_US, limits.SUBJECT_EVENTS + 1)

    return [quarantine.begin(plan.id, finding, past, mandatory, now_ms) for finding in found]


def _preview(incident: str, snapshot: Snapshot) -> BegunQuarantine:
    plan = _Plan(incident, snapshot)
    planned = _subjects(snapshot, plan, plan.new)
    return _begun(plan, planned, len(planned), snapshot)


def _begun(
    plan: _Plan, planned: Collection[QuarantinedSubject], added: int, snapshot: Snapshot
) -> BegunQuarantine:
    head = quarantines.by_id(snapshot.connection, plan.id)
    present = quarantines.subjects_of(snapshot.connection, plan.id, Filter())
    return BegunQuarantine(
        id=plan.id,
        incident=plan.incident,
        action=plan.action,
        began_by=head.began_by if head else None,
        began_at=to_datetime(head.began_ms) if head else None,
        **_progress(snapshot, plan.id, planned),
        subjects=[*map(subject_view, present), *(subject_view(s, planned=True) for s in planned)],
        added=added,
        without_subject=plan.without_subject,
    )


def _view(snapshot: Snapshot, head: Head, only: Filter | None) -> Quarantine:
    shown = None if only is None else quarantines.subjects_of(snapshot.connection, head.id, only)
    return Quarantine(
        id=head.id,
        incident=head.incident,
        action=head.action,
        began_by=head.began_by,
        began_at=to_datetime(head.began_ms),
        **_progress(snapshot, head.id),
        subjects=None if shown is None else list(map(subject_view, shown)),
    )


def _progress(
    snapshot: Snapshot, id_: str, planned: Collection[QuarantinedSubject] = ()
) -> dict[str, Any]:
    states, awaited, executed = Counter[Standing](), Counter[str](), 0
    for state, reviewers, done, count in (
        *quarantines.tally(snapshot.connection, id_),
        *((subject.state, subject.awaited, subject.executed, 1) for subject in planned),
    ):
        states[state] += count
        awaited.update(dict.fromkeys(reviewers, count))
        executed += count if done and state is not Standing.PASSED else 0
    unfinished = (state for state in (Standing.WAITING, Standing.FAILED) if states[state])
    return {state.value: states[state] for state in Standing} | {
        "state": next(unfinished, Standing.PASSED),
        "total": states.total(),
        "executed": executed,
        "awaited": dict(sorted(awaited.items())),
        "called": sorted(awaited.keys() & set(snapshot.world.rulebook.called_reviewers)),
    }
