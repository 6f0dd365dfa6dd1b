"""Planning a rewind, beginning it, and following it."""

from collections.abc import Mapping
from datetime import datetime
from urllib.parse import urlencode

from msgspec.structs import asdict
from starlette.responses import Response

from gatekeeper.console.desk import REFUSALS, Desk, go_to
from gatekeeper.console.ledger import failures_first
from gatekeeper.console.standing import Standing, standing
from gatekeeper.rules import limits, rewind_views
from gatekeeper.rules.errors import BadInput, GatekeeperError
from gatekeeper.rules.states import State

_FROZEN = ("action", "agent", "run")
_NAMES = (*_FROZEN, "incident")
_TIMES = ("since", "until")
_REWINDS = 20
_STEPS = 100
_FOR_A_PERSON = {"approval", "opened"}


async def list_(desk: Desk) -> Response:
    page = await desk.call("rewinds", cursor=desk.query.get("cursor"), limit=_REWINDS)
    return await desk.page(
        "rewinds.html",
        rewinds=page.items,
        older=desk.older(page.next),
        open_entries=(await desk.call("ledger", limit=1)).items,
    )


async def plan(desk: Desk) -> Response:
    return await _plan(desk, _given(desk, desk.query), desk.query.get("cursor"))


async def begin(desk: Desk) -> Response:
    given = _given(desk, desk.form)
    try:
        begun = await desk.call("rewind", **given, reason=desk.form.get("reason", "").strip())
    except REFUSALS as refusal:
        return await _plan(desk, given, None, refusal)
    return go_to(f"rewinds/{begun.id}")


async def show(desk: Desk) -> Response:
    cursor = desk.query.get("cursor")
    found: rewind_views.Rewind = await desk.call(
        "get_rewind", id=desk.id, cursor=cursor, limit=_STEPS
    )
    ledger = await desk.call("ledger", rewind=found.id, limit=limits.PAGE_ITEMS)
    here = f"/console/rewinds/{found.id}"
    return await desk.page(
        "rewind.html",
        live=f"{here}?{urlencode({'cursor': cursor})}" if cursor else here,
        rewind=found,
        steps=_with_undos(desk, found),
        entries=failures_first(ledger.items),
        more_entries=bool(ledger.next),
        waiting=await _waiting_for_a_person(desk, found),
        again=_asking_for(found.scope),
        older=found.next and f"{here}?cursor={found.next}",
    )


async def _plan(
    desk: Desk, given: dict[str, str], cursor: str | None, refusal: GatekeeperError | None = None
) -> Response:
    found: rewind_views.Plan | None = None
    try:
        if given["incident"] or given["run"] or (given["agent"] and given["since"]):
            found = await desk.call("plan", **given, cursor=cursor, limit=_STEPS)
        elif desk.query or desk.form:
            raise BadInput("Give a run, or an agent and the time from which to rewind it.")
    except REFUSALS as no_plan:
        refusal = no_plan
    asking = _asking_for(found.scope) if found else {}
    return await desk.page(
        "plan.html",
        refusal.status if refusal else 200,
        refusal=refusal and refusal.message,
        plan=found,
        steps=_with_undos(desk, found) if found else [],
        asking=asking,
        scope={name: (found and getattr(found.scope, name)) or "" for name in _FROZEN},
        older=found
        and found.next
        and f"/console/rewinds/plan?{urlencode(asking)}&cursor={found.next}",
        given=given,
        reason=desk.form.get("reason", ""),
        actions=await desk.actions(given["action"]),
        operators=await desk.operators(),
    )


def _given(desk: Desk, fields: Mapping[str, str]) -> dict[str, str]:
    names = {name: fields.get(name, "").strip() for name in _NAMES}
    return names | {name: desk.time.read(fields.get(name, "").strip()) for name in _TIMES}


def _asking_for(scope: rewind_views.Scope) -> dict[str, str]:
    """The fields that name this scope again, in any time zone."""
    fields = {"incident": scope.incident} if scope.incident else asdict(scope)
    return {
        name: value.isoformat() if isinstance(value, datetime) else value
        for name, value in fields.items()
        if value
    }


def _with_undos(
    desk: Desk, found: rewind_views.Plan
) -> list[tuple[rewind_views.RewindStep, Standing | None]]:
    return [(step, standing(step.undo, desk.time) if step.undo else None) for step in found.steps]


async def _waiting_for_a_person(desk: Desk, found: rewind_views.Rewind) -> list[Standing]:
    """Its next undos, which may be past this page, and those taken over from an earlier rewind."""
    held = await desk.call("list", run=found.id, state=State.HELD, limit=_STEPS)
    own = [undo for undo in held.items if undo.undoes]  # any agent can name this run
    undos = {undo.id: undo for undo in (*own, *(s.undo for s in found.steps if s.undo))}
    return [standing(u, desk.time) for u in undos.values() if _FOR_A_PERSON & set(u.waiting_for)]
