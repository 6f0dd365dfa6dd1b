"""Quarantining an incident's subjects, and following their reviews."""

from starlette.responses import Response

from gatekeeper.console.desk import Desk, go_to
from gatekeeper.monitor.quarantine import Standing
from gatekeeper.monitor.quarantine_views import Quarantine, QuarantinedSubject

_SUBJECTS = 200
_ORDER = (Standing.FAILED, Standing.WAITING, Standing.PASSED)


async def preview(desk: Desk) -> Response:
    found = await desk.call("quarantine", incident=desk.id, preview=True)
    return await desk.page("quarantine_preview.html", quarantine=found, subjects=_worst(found))


async def begin(desk: Desk) -> Response:
    begun = await desk.call("quarantine", incident=desk.id)
    return go_to(f"quarantines/{begun.id}")


async def show(desk: Desk) -> Response:
    found: Quarantine = await desk.call("get_quarantine", id=desk.id)
    return await desk.page(
        "quarantine.html",
        live=f"/console/quarantines/{found.id}",
        quarantine=found,
        subjects=_worst(found),
        scope={"action": found.action},
    )


def _worst(found: Quarantine) -> list[QuarantinedSubject]:
    ordered = sorted(found.subjects or (), key=lambda s: (_ORDER.index(s.state), not s.executed))
    return ordered[:_SUBJECTS]
