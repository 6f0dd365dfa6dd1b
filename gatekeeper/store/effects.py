"""Queries on effects. Those for a request, a timer or a send are bounded index probes."""

import contextlib
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any

from msgspec import DecodeError
from sqlalchemy import (
    ColumnElement,
    CompoundSelect,
    Connection,
    Select,
    and_,
    bindparam,
    exists,
    false,
    func,
    literal_column,
    or_,
    select,
    true,
    union_all,
    update,
)

from gatekeeper.rules import canary, repeats
from gatekeeper.rules.effect import Effect, Moment
from gatekeeper.rules.repeats import KIN, LOOKALIKES, Asking
from gatekeeper.rules.states import PENDING, UNFINISHED, State
from gatekeeper.rules.world import Freeze
from gatekeeper.store import bulk, documents
from gatekeeper.store.tables import effects
from gatekeeper.store.tables.rewinds import steps

c = effects.c

# Its run alone does not tell, as any agent can name a rewind. `+ ""` keeps to the index on `undo`.
IS_AN_UNDO = exists().where(steps.c.undo == c.id, steps.c.rewind + "" == c.run)

_AT_ONCE = 100
_STANDS = c.stands == literal_column("1")  # a literal, or the partial indexes go unused
_BY_ID = select(c.id, c.document).where(bulk.among(c.id, "ids"))
_MOST_USED_MARKS = 2_000
_SAID_NO = c.no_at_ms.is_not(None)
_USED_MARKS = union_all(
    *(
        select(column).where(bulk.among(column, column.name), *where)
        for column, *where in (
            [c.identity],
            [c.folded, _STANDS],
            [c.lookalike, _STANDS, c.lookalike.is_not(None)],
            [c.folded, _SAID_NO],
            [c.lookalike, _SAID_NO],
            [c.run_mark, _SAID_NO],
        )
    )
).limit(_MOST_USED_MARKS)
_NEXT_DUE = select(
    *(
        select(func.min(column)).where(column.is_not(None)).scalar_subquery()
        for column in (c.due_wall_ms, c.due_gate_ms)
    ),
    exists().where(c.state == State.SENDING.value)
    | exists().where(c.destination > "", c.look_up_at_ms.is_not(None)),
)
_DUE_WALL, _DUE_GATE = (
    select(c.id).where(column <= bindparam("now")).order_by(column).limit(bindparam("most"))
    for column in (c.due_wall_ms, c.due_gate_ms)
)
_TO_LOOK_UP = (
    select(c.id, c.look_up_at_ms)
    .where(c.destination == bindparam("destination"), c.look_up_at_ms.is_not(None))
    .order_by(c.look_up_at_ms)
    .limit(bindparam("most"))
)


def by_id(connection: Connection, ids: Collection[str]) -> dict[str, str]:
    return {row[0]: row[1] for row in connection.execute(_BY_ID, {"ids": ids}).all()}


def sharing_a_mark(connection: Connection, asking: Asking) -> list[Effect]:
    """Every earlier effect that could change what `repeats.judge` says of a request."""
    marks = asking.marks
    folded = (marks.folded, *asking.former_marks)
    values = {
        "identity": marks.identity,
        "lookalike": marks.lookalike,
        "run": marks.run,
        "since": asking.now_ms - repeats.RECENT_MS,
        **{f"folded{n}": mark for n, mark in enumerate(folded)},
    }
    found = set(connection.scalars(_probes(len(folded)), values))
    return [documents.read(document, Effect) for document in found]


def unused_marks(connection: Connection, askings: Collection[Asking]) -> set[str]:
    """Of these requests' marks, some that no effect has. Most requests need no other query."""
    values = {
        "identity": [asking.marks.identity for asking in askings],
        "folded": [mark for a in askings for mark in (a.marks.folded, *a.former_marks)],
        "lookalike": [asking.marks.lookalike for asking in askings],
        "run_mark": [asking.marks.run for asking in askings],
    }
    used = connection.scalars(_USED_MARKS, values).all()
    if len(used) == _MOST_USED_MARKS:
        return set()
    return {mark for asking in askings for mark in asking.all_marks}.difference(used)


@cache
def _probes(folded_marks: int) -> CompoundSelect[Any]:
    def newest(most: int, order: Any, *where: ColumnElement[bool]) -> Any:
        probe = select(c.document).where(*where).order_by(order.desc())
        return select(probe.limit(literal_column(str(most))).subquery())

    folded = [c.folded == bindparam(f"folded{n}") for n in range(folded_marks)]
    lookalike, run = c.lookalike == bindparam("lookalike"), c.run_mark == bindparam("run")
    recent_no = c.no_at_ms > bindparam("since")
    return union_all(
        newest(KIN, c.generation, c.identity == bindparam("identity")),
        *(newest(KIN, c.seq, mark, _STANDS) for mark in folded),
        *(newest(KIN, c.no_at_ms, mark, _SAID_NO) for mark in folded),
        newest(LOOKALIKES, c.seq, lookalike, _STANDS),
        *(newest(1, c.no_at_ms, mark, recent_no) for mark in (lookalike, run)),
    )


def standing_successors(connection: Connection, effect: Effect) -> list[str]:
    seq = connection.scalar(select(c.seq).where(c.id == effect.id))
    found: list[str] = []
    for column, mark in ((c.folded, effect.marks.folded), (c.lookalike, effect.marks.lookalike)):
        if mark:
            later = select(c.id).where(column == mark, _STANDS, c.seq > seq)
            found += connection.scalars(later.order_by(c.seq).limit(KIN))
    return list(dict.fromkeys(found))


def released_under(connection: Connection, key: str) -> list[str]:
    return list(connection.scalars(select(c.id).where(c.released_key == key)))


def has_asked(connection: Connection, agent: str) -> bool:
    return connection.scalar(select(c.seq).where(c.agent == agent).limit(1)) is not None


def newest_of_run(connection: Connection, run: str, action: str) -> list[str]:
    query = select(c.id).where(c.run == run, c.action == action).order_by(c.seq.desc())
    return list(connection.scalars(query.limit(KIN)))


def first_of_run_ms(connection: Connection, run: str) -> int | None:
    query = select(c.created_ms).where(c.run == run).order_by(c.seq).limit(1)
    first_ms: int | None = connection.scalar(query)
    return first_ms


def standing(connection: Connection, action: str, since_ms: int) -> Iterator[Effect]:
    """Those that have left since then, or still may."""
    recent = or_(c.left_ms.is_(None), c.left_ms >= since_ms)
    query = select(c.seq, c.document).where(c.action == action, _STANDS, recent).order_by(c.seq)
    after = 0
    while rows := connection.execute(query.where(c.seq > after).limit(_AT_ONCE)).all():
        after = rows[-1].seq
        for row in rows:
            with contextlib.suppress(DecodeError):  # or no policy could be put in force
                yield documents.read(row.document, Effect)


def due(connection: Connection, now: Moment, most: int) -> list[str]:
    by_wall = connection.scalars(_DUE_WALL, {"now": now.wall_ms, "most": most}).all()
    by_gate = connection.scalars(_DUE_GATE, {"now": now.gate_ms, "most": most}).all()
    return list(dict.fromkeys([*by_wall, *by_gate]))


def next_due(connection: Connection) -> tuple[int | None, int | None, bool]:
    """The earliest timer on each clock, and whether any attempt has yet to be settled."""
    row: Any = connection.execute(_NEXT_DUE).one()
    return row[0], row[1], bool(row[2])


def to_look_up(connection: Connection, destination: str, most: int) -> list[tuple[str, int]]:
    rows = connection.execute(_TO_LOOK_UP, {"destination": destination, "most": most})
    return [(row.id, row.look_up_at_ms) for row in rows]


def page(
    connection: Connection,
    *,
    after: int,
    most: int,
    states: Collection[State],
    equal: list[tuple[str, str]],
    waiting_for: str | None,
    freezes: Collection[Freeze],
) -> Iterator[tuple[int, str]]:
    query = select(c.seq, c.document).where(c.seq > after, *(c[k] == v for k, v in equal))
    if ("action", canary.ACTION) not in equal:
        query = query.where(c.agent != canary.AGENT)
    if waiting_for == "freeze":
        query = query.where(or_(false(), *map(_in_scope, freezes)))
    elif waiting_for:
        query = query.where(_waits_for(waiting_for))
    if waiting_for:
        states = PENDING.intersection(states or PENDING)
        if not states:
            return
    # One probe for each state: `IN` would have to sort every match to find the first few.
    probes = [query.where(c.state == state.value) for state in set(states)] or [query]
    merged = union_all(*(select(p.order_by(c.seq).limit(most).subquery()) for p in probes))
    for row in connection.execute(merged.order_by("seq").limit(most)):
        yield row.seq, row.document


def latest_of_run(connection: Connection, run: str, most: int) -> list[Effect]:
    query = select(c.document).where(c.run == run).order_by(c.seq.desc()).limit(most)
    return list(filter(None, (documents.readable(d, Effect) for d in connection.scalars(query))))


def in_states(
    connection: Connection, states: Collection[State], *, after: int, most: int
) -> list[tuple[int, str]]:
    """The `seq` and id of each, the canary too."""
    query = select(c.seq, c.id).where(c.seq > after).order_by(c.seq).limit(most)
    probes = (connection.execute(query.where(c.state == state.value)) for state in states)
    return sorted((seq, id_) for rows in probes for seq, id_ in rows)[:most]


def count_unfinished(connection: Connection) -> dict[str, int]:
    counts = dict.fromkeys(sorted(map(str, UNFINISHED)), 0)
    query = select(c.state, func.count()).where(c.state.in_(list(counts))).group_by(c.state)
    return counts | {row[0]: row[1] for row in connection.execute(query)}


def recheck_cleared(connection: Connection, freeze: Freeze) -> None:
    """Make due what a new freeze takes back. What is held stays as it is, however much that is."""
    _make_due(connection, c.state.in_([State.READY.value, State.SENDING.value]), _in_scope(freeze))


def recheck_frozen(connection: Connection, freeze: Freeze) -> None:
    """Make due what was held back by a freeze that is now lifted."""
    _make_due(connection, c.state.in_(list(map(str, PENDING))), _in_scope(freeze))


def backlog(connection: Connection, freeze: Freeze, most: int) -> tuple[int, list[str]]:
    """How many a freeze holds back, and the oldest of them."""
    pending = pending_in(freeze).where(c.agent != canary.AGENT)
    count = connection.scalar(select(func.count()).select_from(pending.subquery())) or 0
    return count, list(connection.scalars(pending.order_by(c.seq).limit(most)))


def recheck_windows(connection: Connection) -> None:
    """Make due what may have stood still, with no timer, while Slack's socket was down."""
    _make_due(connection, c.state == State.HELD.value, _waits_for("window"))


def pending_in(scope: Freeze | None) -> Select[str]:
    return select(c.id).where(
        c.state.in_(list(map(str, PENDING))), _in_scope(scope) if scope else true()
    )


def recheck_pending(connection: Connection, actions: Collection[str]) -> None:
    """Make due what waits under a policy that has changed."""
    _make_due(connection, c.state.in_(list(map(str, PENDING))), c.action.in_(actions))


def recheck_doubts(connection: Connection) -> None:
    _make_due(connection, c.state == State.IN_DOUBT.value)


def postpone(connection: Connection, id_: str, until_ms: int) -> None:
    values = dict.fromkeys(("due_gate_ms", "send_at_ms", "look_up_at_ms"))
    connection.execute(update(effects).where(c.id == id_).values(due_wall_ms=until_ms, **values))


def _make_due(connection: Connection, *where: ColumnElement[bool]) -> None:
    connection.execute(update(effects).where(*where).values(due_wall_ms=0))


def _waits_for(wait: str) -> ColumnElement[bool]:
    # Not LIKE, which ignores case on SQLite alone.
    return func.replace(c.waiting_for, f" {wait} ", "") != c.waiting_for


def _in_scope(freeze: Freeze) -> ColumnElement[bool]:
    scope = {"action": freeze.action, "agent": freeze.agent, "run": freeze.run}
    spared = [~IS_AN_UNDO] if freeze.rewind else []
    return and_(
        true(), *spared, *(c[name] == value for name, value in scope.items() if value is not None)
    )
