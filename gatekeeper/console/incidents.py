"""Incidents and findings."""

import asyncio
from collections.abc import Callable

from starlette.responses import Response

from gatekeeper.console.desk import Desk, download
from gatekeeper.console.exposure import draw
from gatekeeper.monitor.views import Finding, Incident, IncidentPage
from gatekeeper.postmortem import html, markdown
from gatekeeper.postmortem.model import Postmortem

_INCIDENTS = 20
_FINDINGS = 50
_INCIDENTS_SEARCHED = 200


async def incidents(desk: Desk) -> Response:
    state, cursor = desk.query.get("state") or "open", desk.query.get("cursor")
    page = await desk.call("incidents", state=state, cursor=cursor, limit=_INCIDENTS, newest=True)
    drawn = [(incident, draw(incident)) for incident in page.items]
    return await desk.page(
        "incidents.html", incidents=drawn, state=state, older=desk.older(page.next)
    )


async def incident(desk: Desk) -> Response:
    found: Incident = await desk.call("get_incident", id=desk.id)
    page = await desk.call("findings", incident=found.id, limit=_FINDINGS, newest=True)
    quarantines = await desk.call("quarantines", incident=found.id, limit=1)
    return await desk.page(
        "incident.html",
        quarantine=next(iter(quarantines.items), None),
        incident=found,
        picture=draw(found, [finding.time for finding in page.items]),
        findings=page.items,
        older=page.next and f"/console/findings?incident={found.id}&cursor={page.next}",
        scope={"action": found.action or ""},
    )


async def postmortem_as_html(desk: Desk) -> Response:
    return await _postmortem(desk, "html", "text/html", html.render)


async def postmortem_as_markdown(desk: Desk) -> Response:
    return await _postmortem(desk, "md", "text/markdown", markdown.render)


async def _postmortem(
    desk: Desk, suffix: str, media_type: str, render: Callable[[Postmortem], str]
) -> Response:
    text = await asyncio.to_thread(render, await desk.call("postmortem", id=desk.id))
    return download(f"postmortem-{desk.id}.{suffix}", media_type, text)


async def findings(desk: Desk) -> Response:
    given = {"incident": desk.query.get("incident"), "withdrawn": "withdrawn" in desk.query}
    cursor = desk.query.get("cursor")
    page = await desk.call("findings", **given, cursor=cursor, limit=_FINDINGS, newest=True)
    return await desk.page(
        "findings.html", findings=page.items, older=desk.older(page.next), **given
    )


async def finding(desk: Desk) -> Response:
    found: Finding = await desk.call("get_finding", id=desk.id)
    within = None if found.withdrawn else await _incident_of(desk, found)
    latest = within and await desk.call(
        "findings", incident=within.id, limit=_FINDINGS, newest=True
    )
    return await desk.page(
        "finding.html",
        finding=found,
        incident=within,
        picture=within
        and latest
        and draw(within, [each.time for each in latest.items], found.time),
        scope={"action": found.action or ""},
    )


async def _incident_of(desk: Desk, found: Finding) -> Incident | None:
    alike = {"check": found.check, "action": found.action}
    page: IncidentPage = await desk.call(
        "incidents", **alike, limit=_INCIDENTS_SEARCHED, newest=True
    )
    for candidate in page.items:
        # It lists only its first findings, but those of one check and action never overlap.
        opened, closed, at = candidate.opened_at, candidate.closed_at, found.time
        covers = opened and at and opened <= at <= (closed or at)
        if candidate.action == found.action and (covers or found.id in candidate.findings):
            return candidate
    return None
