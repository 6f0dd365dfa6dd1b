"""Queries on containments."""

from sqlalchemy import Connection, select

from gatekeeper.monitor.containment import Containment
from gatekeeper.store import documents
from gatekeeper.store.tables import containments

c = containments.c


def add(connection: Connection, seq: int, containment: Containment) -> None:
    row = {"seq": seq, "document": documents.write(containment), "time_us": containment.time_us}
    row |= {"kind": containment.kind, "action": containment.action}
    connection.execute(containments.insert(), row)


def in_order(connection: Connection) -> list[Containment]:
    return sorted(documents.read(d, Containment) for d in connection.scalars(select(c.document)))


def reported(connection: Connection, action: str, since_us: int, until_us: int) -> bool:
    """Whether a `contained` event for this action lies between these times."""
    where = (c.kind == "contained", c.action == action, c.time_us.between(since_us, until_us))
    return connection.scalar(select(c.seq).where(*where).limit(1)) is not None
