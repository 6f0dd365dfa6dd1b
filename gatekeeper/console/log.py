"""The log: searched, or asked one of the auditor's questions."""

from typing import Any
from urllib.parse import urlencode

from starlette.responses import Response

from gatekeeper.console.desk import Desk, download
from gatekeeper.rules import limits
from gatekeeper.rules.errors import BadInput, NotFound
from gatekeeper.rules.exact import Args
from gatekeeper.rules.questions import FORMS, RECORD_COLUMNS, as_csv, gist
from gatekeeper.rules.states import State

_SCOPE = ("action", "agent", "run", "since", "until")
_FILTERS = ("arg", "type", "state", "person", "effect", *_SCOPE)
_RECORDS = 50
_CSV_PAGES = 10


async def search(desk: Desk) -> Response:
    given = {name: desk.query.get(name, "").strip() for name in ("text", "about", *_FILTERS)}
    asked = desk.query.get("question")
    form = next((form for question, form in FORMS.items() if question == asked), None)
    shown: Args = {
        "given": given,
        "asked": asked,
        "form": form,
        "forms": FORMS,
        "states": list(State),
    }
    shown["narrowed"] = any(given[name] for name in _FILTERS)
    names = ("about", *_SCOPE) if asked else ("text", *_FILTERS)
    fields = {name: given[name] for name in names} | {"id": asked}
    fields |= {name: desk.time.read(given[name]) for name in ("since", "until")}
    operation = "ask" if asked else "search"
    if form and not form.scoped and not given["about"]:
        return await desk.page("log.html", **shown, refusal=None, page=None)
    try:
        if desk.query.get("format") == "csv":
            return await _download(desk, operation, fields)
        page = await desk.call(operation, **fields, cursor=desk.query.get("cursor"), limit=_RECORDS)
    except (BadInput, NotFound) as refusal:
        return await desk.page(
            "log.html", refusal.status, **shown, refusal=refusal.message, page=None
        )
    return await desk.page(
        "log.html",
        **shown,
        refusal=None,
        page=page,
        lines=[
            (*(_of_answer if asked else _of_record)(item), _filled(item)) for item in page.items
        ],
        older=desk.older(page.next),
        download=f"?{urlencode({**desk.query, 'cursor': '', 'format': 'csv'})}",
    )


async def _download(desk: Desk, operation: str, fields: Args) -> Response:
    """All of it or none, since a file cannot say that it was cut short."""
    rows, cursor = list[Args](), None
    for _ in range(_CSV_PAGES):
        page = await desk.call(operation, **fields, cursor=cursor, limit=limits.PAGE_ITEMS)
        rows, cursor = rows + page.items, page.next
        if cursor is None:
            text = as_csv(rows, getattr(page, "columns", RECORD_COLUMNS))
            return download("gatekeeper-log.csv", "text/csv", text)
    raise BadInput(
        f"That is too much to download. Narrow it, or use `gatekeeper log {operation} --csv`."
    )


def _of_record(record: Args) -> tuple[str, list[str], str | None]:
    """A line's heading, its few words and its effect. The id tells apart the records of a batch."""
    return record["type"], [*gist(record), *filter(None, [record["effect"]])], record["effect"]


def _of_answer(row: Args) -> tuple[Any, list[str], str | None]:
    get = row.get
    heading = get("person") or get("standing") or get("type") or get("state") or get("made_by")
    said = [get(name) for name in ("agent", "action", "summary", "lacks", "key", "id")]
    said += [notice.get("summary") for notice in get("notices", [])[:1]]
    of_the_gate = get("source") == "gate" or get("standing") in ("left", "pending", "ended")
    effect = get("id") if of_the_gate else get("effect") or get("issued_for")
    return heading or "executed", [str(word) for word in said if word], effect


def _filled(item: Args) -> Args:
    empty = [name for name, value in item.items() if value in (None, {}, [])]
    hidden = {*empty, *([] if item.get("erased") else ["erased"])}
    return {name: value for name, value in item.items() if name not in hidden}
