"""The effects of a period with their notices, a few at a time."""

from collections import defaultdict
from collections.abc import Iterator

from sqlalchemy import ColumnElement, Connection, func, select

from gatekeeper.rules import canary
from gatekeeper.rules.attention import Told
from gatekeeper.rules.change import Kind
from gatekeeper.store import bulk
from gatekeeper.store.tables import effects, notices

_AT_ONCE = 64  # a document can be a megabyte
_TOLD = select(notices.c.about, *(notices.c[name] for name in Told._fields)).where(
    bulk.among(notices.c.about, "ids"), notices.c.kind == Kind.HELD.value
)

Period = list[ColumnElement[bool]]


def period(since_ms: int, until_ms: int, action: str | None) -> Period:
    during = [effects.c.created_ms >= since_ms, effects.c.created_ms < until_ms]
    during.append(effects.c.agent != canary.AGENT)
    # As an expression, so that no planner walks the action's whole history instead.
    return [*during, effects.c.action + "" == action] if action else during


def count(connection: Connection, within: Period, most: int) -> int:
    some = select(effects.c.seq).where(*within).limit(most).subquery()
    return connection.execute(select(func.count()).select_from(some)).scalar_one()


def ever_asked_for(connection: Connection, action: str) -> bool:
    query = select(effects.c.seq).where(effects.c.action == action).limit(1)
    return connection.scalar(query) is not None


def each(connection: Connection, within: Period) -> Iterator[tuple[str, list[Told]]]:
    query = select(effects.c.id, effects.c.document).where(*within)
    with connection.execute(query.execution_options(yield_per=_AT_ONCE)) as rows:
        for some in rows.partitions():
            told = defaultdict(list)
            for about, *fields in connection.execute(_TOLD, {"ids": [row.id for row in some]}):
                told[about].append(Told(*fields))
            yield from ((document, told[id_]) for id_, document in some)
