"""Planning, beginning and reading rewinds. `rewinding.py` carries them out."""

import contextlib
from collections import Counter
from functools import partial
from typing import Any

from msgspec import DecodeError
from msgspec.structs import asdict, replace
from sqlalchemy import Row

from gatekeeper.gate import acts, inputs, rewinding, scopes, tokens
from gatekeeper.gate.ids import new_id
from gatekeeper.rules import present, rewind, rewind_views
from gatekeeper.rules.access import Actor
from gatekeeper.rules.change import Record
from gatekeeper.rules.effect import Effect
from gatekeeper.rules.errors import NotFound
from gatekeeper.rules.rewind import Fate, Rewind, Scope, Step, Why
from gatekeeper.rules.text import quoted
from gatekeeper.rules.times import to_datetime, to_datetime_or_none
from gatekeeper.rules.world import Freeze
from gatekeeper.store import effects, ledger, rewinds
from gatekeeper.store.store import Store
from gatekeeper.store.transaction import Snapshot, Transaction

# So that a command line with no gate running still stops and lists a fair-sized scope.
_PASSES_AT_ONCE = 20
_PREFETCHED = 500


class Planned(scopes.Scoped, inputs.Page):
    pass


class Asked(scopes.Scoped):
    reason: inputs.Words = "no reason given"


class Read(inputs.One, inputs.Page):
    pass


def plan(snapshot: Snapshot, actor: Actor, given: Planned) -> rewind_views.Plan:
    resolved = scopes.resolve(snapshot, given)
    abouts, end = [about for about, _ in resolved.steps(snapshot)], given.cursor + given.limit
    counts: Counter[str] = Counter()
    shown, outside = [], set(resolved.outside)
    for position, about in enumerate(abouts):
        if position % _PREFETCHED == 0:
            snapshot.prefetch(abouts[position : position + _PREFETCHED])
        step, undo = rewind.OUTSIDE if about in outside else rewind.BROKE, None
        if effect := snapshot.readable(about):
            with contextlib.suppress(DecodeError):  # its undo is damaged
                step, undo = rewinding.next_step(snapshot, effect, None)
        counts[step.fate.value] += 1
        if given.cursor <= position < end:
            if effect and step.fate is Fate.TO_UNDO:
                undo = _foreseen(snapshot, actor, effect)
            shown.append(_step_view(snapshot, actor, about, step, undo))
    after = str(end) if end < len(abouts) else None
    return rewind_views.Plan(
        scope=_scope_view(resolved.scope), counts=counts, steps=shown, next=after
    )


async def begin(store: Store, actor: Actor, given: Asked) -> rewind_views.Rewind:
    resolved = await store.read(lambda snapshot: scopes.resolve(snapshot, given))
    id_ = await store.write(partial(_begin, actor, resolved, given.reason), urgent=True)
    for _ in range(_PASSES_AT_ONCE):
        if not await store.write(rewinding.proceed, weight=rewinding.PASS):
            break
    return await store.read(lambda snapshot: get(snapshot, actor, Read(id=id_)))


def get(snapshot: Snapshot, actor: Actor, given: Read) -> rewind_views.Rewind:
    if (found := rewinds.by_id(snapshot.connection, given.id)) is None:
        raise NotFound(f"There is no rewind {quoted(given.id)}.")
    rows = rewinds.steps_of(snapshot.connection, found.id, start=given.cursor, most=given.limit + 1)
    snapshot.prefetch([id_ for row in rows for id_ in (row.about, row.undo) if id_])
    steps = [_stored_step_view(snapshot, actor, row) for row in rows[: given.limit]]
    after = str(rows[-1].position) if len(rows) > given.limit else None
    return replace(_view(snapshot, found), steps=steps, next=after)


def list_(snapshot: Snapshot, _: Actor, given: inputs.Page) -> rewind_views.RewindPage:
    before = given.cursor or snapshot.log_seq + 1
    rows = rewinds.page(snapshot.connection, before=before, most=given.limit + 1)
    page = rows[: given.limit]
    after = str(page[-1][0]) if len(rows) > len(page) else None
    return rewind_views.RewindPage([_view(snapshot, found) for _, found in page], after)


def _begin(actor: Actor, resolved: scopes.Resolved, reason: str, tx: Transaction) -> str:
    """The steps are chosen with the freeze, so that nothing can leave between the two."""
    tokens.check_still_live(tx, actor)
    tx.flush()
    steps, scope, now_ms = resolved.steps(tx), resolved.scope, tx.world.now.wall_ms
    id_ = new_id("rw")
    freeze = Freeze(
        new_id("fz"), actor.name, reason, now_ms, scope.action, scope.agent, scope.run, id_
    )
    standing = [
        f for f in tx.world.freezes if f.rewind and f.includes(freeze) and freeze.includes(f)
    ]
    its = Rewind(id_, actor.name, scope, (standing or [freeze])[0].id, now_ms)
    data = {"rewind": id_, "steps": len(steps), **asdict(scope)}
    tx.record(Record("rewind_began", actor.name, data=data, content={"reason": reason}))
    rewinds.add(tx.connection, tx.log_seq, its, steps)
    if not standing:
        tx.freeze(freeze)
    rewinding.move_on(tx, its)
    tx.commit.rewinds = True
    return id_


def _foreseen(snapshot: Snapshot, actor: Actor, effect: Effect) -> Effect:
    """Its undo, as the gate would take it in now. The other steps may yet give it a twin."""
    world, secret = snapshot.world, snapshot.secret
    asking = rewind.asking_to_undo(effect, world, secret, by=actor.name, run="the rewind")
    earlier = effects.sharing_a_mark(snapshot.connection, asking)
    return (
        rewind.already_undoing(effect, asking, earlier)
        or rewind.request_undo(
            effect, asking, earlier, world, id_="", salt="", secret=secret
        ).effect
    )


def _stored_step_view(snapshot: Snapshot, actor: Actor, row: Row[Any]) -> rewind_views.RewindStep:
    step = Step(Fate(row.fate), row.why and Why(row.why))
    if step.why and (entry := ledger.entry(snapshot.connection, row.about)):
        detail = acts.record_at(snapshot, entry.seq)["content"].get("reason")
        step = rewind.TICKED_OFF if entry.ticked else replace(step, detail=detail)
    return _step_view(snapshot, actor, row.about, step, row.undo and snapshot.readable(row.undo))


def _step_view(
    snapshot: Snapshot, actor: Actor, about: str, step: Step, undo: Effect | None
) -> rewind_views.RewindStep:
    view = present.effect_view(actor, undo, snapshot.world) if undo else None
    return rewind_views.RewindStep(**acts.described(snapshot, about), **asdict(step), undo=view)


def _view(snapshot: Snapshot, found: Rewind) -> rewind_views.Rewind:
    return rewind_views.Rewind(
        id=found.id,
        by=found.by,
        scope=_scope_view(found.scope),
        freeze=found.freeze,
        frozen=any(freeze.id == found.freeze for freeze in snapshot.world.freezes),
        created_at=to_datetime(found.created_ms),
        ended_at=to_datetime_or_none(found.ended_ms),
        counts=rewinds.counts(snapshot.connection, found.id),
        steps=[],
        next=None,
    )


def _scope_view(scope: Scope) -> rewind_views.Scope:
    fields = asdict(scope)
    since, until = (to_datetime_or_none(fields.pop(end)) for end in ("since_ms", "until_ms"))
    return rewind_views.Scope(**fields, since=since, until=until)
