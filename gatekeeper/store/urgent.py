"""The effects that a person should see first, found without reading the rest."""

from collections.abc import Collection, Iterator

from sqlalchemy import Connection, Select, select, text, true

from gatekeeper.rules.states import State
from gatekeeper.store import bulk
from gatekeeper.store.tables import effects
from gatekeeper.store.tables.gate import UNTIMED

c = effects.c

_AT_ONCE = 32  # a document can hold a megabyte
_DOCUMENTS = select(c.seq, c.document).where(bulk.among(c.seq, "seqs"))


def probes(
    connection: Connection, actions: Collection[str], most: int, *, or_any_other: bool
) -> Iterator[Iterator[tuple[int, str]]]:
    """Each unfinished effect that can wait for a person is in one probe, in order of its timer.

    What is held always has a policy. What is in doubt may have lost it, hence `or_any_other`.
    """
    seqs, theirs = select(c.seq).limit(most), c.action.in_(actions)
    # `+ ""` keeps to the index on `state`.
    few = seqs.where(true() if or_any_other else (c.action + "").in_(actions)).order_by(c.seq)
    for probe in (
        few.where(c.state == State.IN_DOUBT.value),
        few.where(c.state == State.READY.value),
        seqs.where(theirs, c.due_gate_ms.is_not(None)).order_by(c.due_gate_ms),
        seqs.where(theirs, text(UNTIMED)).order_by(c.seq),
    ):
        yield _documents(connection, probe)


def _documents(connection: Connection, probe: Select[int]) -> Iterator[tuple[int, str]]:
    seqs = connection.scalars(probe).all()
    for start in range(0, len(seqs), _AT_ONCE):
        some = seqs[start : start + _AT_ONCE]
        found = {row[0]: row[1] for row in connection.execute(_DOCUMENTS, {"seqs": some})}
        yield from ((seq, found[seq]) for seq in some)
