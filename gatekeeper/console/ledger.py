"""The ledger: what no rewind could undo, to tick off and to export."""

import asyncio
from collections.abc import Iterable
from urllib.parse import urlencode

from msgspec.structs import astuple
from starlette.responses import Response

from gatekeeper.console.desk import REFUSALS, Desk, download, go_to
from gatekeeper.rules import limits
from gatekeeper.rules.errors import BadInput, Conflict, GatekeeperError
from gatekeeper.rules.rewind import Why
from gatekeeper.rules.rewind_views import LedgerEntry
from gatekeeper.rules.spreadsheet import csv_text

_ENTRIES = 50
_FAILURES = {Why.UNDO_FAILED, Why.UNDO_IN_DOUBT}


async def show(desk: Desk, refusal: GatekeeperError | None = None) -> Response:
    only, cursor = _only(desk), desk.query.get("cursor")
    page = await desk.call("ledger", **only, cursor=cursor, limit=_ENTRIES)
    return await desk.page(
        "ledger.html",
        refusal.status if refusal else 200,
        refusal=refusal and refusal.message,
        entries=page.items,
        only=only,
        cursor=cursor,
        typed={desk.id: desk.form.get("note", "")} if refusal else {},
        ticked="ticked" in desk.query,
        newer=page.next and f"/console/ledger?{urlencode(only | {'cursor': page.next})}",
    )


async def tick(desk: Desk) -> Response:
    try:
        if not (note := desk.form.get("note", "").strip()):
            raise BadInput("Nothing was ticked off. Say how it was put right.")
        entry: LedgerEntry = await desk.call("tick", id=desk.id, note=note)
    except REFUSALS as refusal:
        return await show(desk, refusal)
    if entry.closed_by != desk.actor.name:
        first = entry.closed_by or "The gate"
        return await show(desk, Conflict(f"{first} had closed it already: {entry.note}"))
    return go_to(f"ledger?{urlencode({**desk.query, 'ticked': 1})}")


async def export(desk: Desk) -> Response:
    entries: list[LedgerEntry] = []
    cursor = "0"
    while cursor:
        page = await desk.call("ledger", **_only(desk), cursor=cursor, limit=limits.PAGE_ITEMS)
        entries += page.items
        cursor = page.next
    text = await asyncio.to_thread(csv_text, LedgerEntry.__struct_fields__, map(astuple, entries))
    return download("ledger.csv", "text/csv", text)


def failures_first(entries: Iterable[LedgerEntry]) -> list[LedgerEntry]:
    """The plan told of the others, but promised that these would be undone."""
    return sorted(entries, key=lambda entry: entry.why not in _FAILURES)


def _only(desk: Desk) -> dict[str, str]:
    return {name: desk.query[name] for name in ("rewind", "all") if desk.query.get(name)}
