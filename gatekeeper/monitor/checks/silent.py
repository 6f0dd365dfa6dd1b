"""`silent`: a source that should report has stopped.

Silence is measured by arrival, on the gate clock: a gate that is down hears nobody.
"""

from msgspec.structs import replace

from gatekeeper.monitor import finding
from gatekeeper.monitor.event import US_PER_MS, Event
from gatekeeper.monitor.finding import Finding
from gatekeeper.rules.effect import Moment, Value
from gatekeeper.rules.times import format_duration, format_time
from gatekeeper.rules.watching import Check
from gatekeeper.rules.world import World


class Heard(Value, frozen=True):
    """When a source last reported, or else when the gate began to listen for it. It is stored."""

    at: Moment
    event: Event | None = None
    silent: bool = False


def judge(source: str, heard: Heard, after_ms: int, world: World) -> tuple[Heard, Finding | None]:
    if heard.silent or world.left_ms(heard.at, after_ms):
        return heard, None
    since, expected = format_time(heard.at.wall_ms), format_duration(after_ms)
    kind, _, name = source.partition(":")
    return replace(heard, silent=True), Finding(
        id=finding.name("fi", Check.SILENT, source, heard.at),
        check=Check.SILENT,
        time_us=world.now.wall_ms * US_PER_MS,
        subject=source,
        reason="stopped" if heard.event else "never_heard",
        message=f"The {kind} {name} has sent no event since {since}, "
        f"and should send one every {expected}.",
        details={"source": source, "since": since},
        events=(heard.event,) if heard.event else (),
    )
