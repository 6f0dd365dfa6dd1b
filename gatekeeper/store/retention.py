"""Retention's walk through the log. All that ends has a record, so nothing is looked for twice."""

from dataclasses import dataclass
from itertools import takewhile

from sqlalchemy import Connection, delete, select

from gatekeeper.rules import erasure
from gatekeeper.rules.times import format_time
from gatekeeper.store import documents, erasures, tables
from gatekeeper.store.erasures import Batch
from gatekeeper.store.tables.erasures import retention
from gatekeeper.store.transaction import Snapshot, Transaction

STEP_RECORDS = 500

c = tables.log.c


@dataclass(frozen=True, slots=True)
class Step:
    through_seq: int
    batches: list[Batch]
    findings: list[str]
    lifted: list[str]
    subjects: list[str]


def next_step(snapshot: Snapshot, before_ms: int) -> Step | None:
    """What the next records that are older than `before_ms` leave to erase, if there are any."""
    connection, world = snapshot.connection, snapshot.world
    before, now = (format_time(ms, "milliseconds") for ms in (before_ms, world.now.wall_ms))
    after = _through_seq(connection)
    query = select(c.seq, c.time, c.type, c.effect, c.data).where(c.seq > after).order_by(c.seq)
    rows = connection.execute(query.limit(STEP_RECORDS)).all()
    # One that a wrong clock dated in the future is as old as the record after it.
    rows = list(takewhile(lambda row: not before <= str(row.time) <= now, rows))
    while rows and str(rows[-1].time) > now:
        rows.pop()
    if not rows:
        return None
    # An effect that ended later, or has yet to, is met again at the record of its end.
    ended = [
        effect
        for effect in erasures.readable(snapshot, {r.effect for r in rows if r.effect}).values()
        if effect.decision and effect.decision.at_ms < before_ms and erasure.erasable(effect, world)
    ]
    others = [row for row in rows if not row.effect and row.type != "rulebook_installed"]
    facts = [(row.type, documents.as_object(row.data) or {}) for row in others]
    return Step(
        rows[-1].seq,
        erasures.plan(connection, ended, [row.seq for row in others]),
        findings=[str(data["finding"]) for _, data in facts if "finding" in data],
        subjects=[str(data.get("id")) for type_, data in facts if type_.startswith("subject_")],
        lifted=[str(data.get("freeze")) for type_, data in facts if type_ == "unfrozen"],
    )


def finish(tx: Transaction, step: Step) -> None:
    """Once its batches are erased. Until this commits, any node may take the step again."""
    connection = tx.flush()
    erasures.erase_cited_notes(connection, tables.findings.c.id.in_(step.findings))
    erasures.erase_reasons(connection, step.lifted)
    erasures.erase_review_notes(connection, step.subjects)
    if _through_seq(connection) < step.through_seq:
        connection.execute(delete(retention))
        connection.execute(retention.insert(), {"id": 1, "through_seq": step.through_seq})


def _through_seq(connection: Connection) -> int:
    return connection.scalar(select(retention.c.through_seq)) or 0
