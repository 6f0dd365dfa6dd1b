"""The ledger: what a rewind could not undo, and a person must put right."""

from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import Row

from gatekeeper.gate import acts, inputs
from gatekeeper.rules import masking, rewind_views
from gatekeeper.rules.access import Actor
from gatekeeper.rules.change import Record
from gatekeeper.rules.effect import Effect
from gatekeeper.rules.errors import Conflict, NotFound
from gatekeeper.rules.rewind import Why
from gatekeeper.rules.states import State
from gatekeeper.rules.text import quoted
from gatekeeper.store import ledger, rewinds
from gatekeeper.store.transaction import Snapshot, Transaction


class Listed(inputs.Page):
    rewind: inputs.Line | None = None
    all: bool = Field(default=False, description="Closed entries too.")


class Ticked(inputs.One):
    note: inputs.Words


def list_(snapshot: Snapshot, _: Actor, given: Listed) -> rewind_views.Ledger:
    connection = snapshot.connection
    if given.rewind and rewinds.by_id(connection, given.rewind) is None:
        raise NotFound(f"There is no rewind {quoted(given.rewind)}.")
    rows = ledger.page(
        connection,
        after=given.cursor,
        most=given.limit + 1,
        rewind=given.rewind,
        closed_too=given.all,
    )
    page = rows[: given.limit]
    snapshot.prefetch([row.about for row in page])
    after = str(page[-1].seq) if len(rows) > len(page) else None
    return rewind_views.Ledger([_view(snapshot, row) for row in page], after)


def tick(tx: Transaction, actor: Actor, given: Ticked) -> rewind_views.LedgerEntry:
    if (row := ledger.entry(tx.flush(), given.id)) is None:
        raise NotFound(f"{quoted(given.id)} is not in the ledger.")
    if row.closed_seq is None:
        effect = tx.readable(row.about)
        if undo := _under_way(tx, effect):
            raise Conflict(
                f"Its undo {undo.id} is {undo.state}, and would put it right a second time. "
                "Stop that first.",
                code="undo_under_way",
            )
        data = {} if effect else {"about": row.about, "action": row.action}
        tx.record(Record("ticked_off", actor.name, effect, data, {"note": given.note}))
        ledger.close(tx.connection, row.about, tx.log_seq, by_hand=True)
    return _view(tx, ledger.entry(tx.flush(), given.id) or row)


def _under_way(snapshot: Snapshot, effect: Effect | None) -> Effect | None:
    undo = snapshot.readable(effect.undo) if effect and effect.undo else None
    return undo if undo and (undo.pending or undo.state is State.SENDING) else None


def _view(snapshot: Snapshot, row: Row[Any]) -> rewind_views.LedgerEntry:
    closing = acts.record_at(snapshot, row.closed_seq) if row.closed_seq else {"content": {}}
    effect = snapshot.readable(row.about)
    words = masking.secret_words(effect, snapshot.world.rulebook) if effect else []
    detail = acts.record_at(snapshot, row.seq)["content"].get("reason")
    if undo := _under_way(snapshot, effect):
        detail = f"its undo {undo.id} is under way: do nothing by hand unless that fails"
    return rewind_views.LedgerEntry(
        **acts.described(snapshot, row.about),
        why=Why(row.why),
        detail=detail,
        rewind=row.rewind,
        undo=row.undo,
        closed_at=datetime.fromisoformat(closing["time"]) if "time" in closing else None,
        closed_by=closing.get("actor"),
        note=masking.blank(closing["content"].get("note"), words),
    )
