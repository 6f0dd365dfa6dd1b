"""All that a decision depends on, apart from the effect itself."""

from dataclasses import dataclass

from gatekeeper.rules.effect import Moment, Request, Value
from gatekeeper.rules.rulebook import Rulebook


class Freeze(Value, frozen=True):
    """Nothing that matches every given field is released. With none given, nothing at all is."""

    id: str
    by: str
    reason: str
    created_ms: int
    action: str | None = None
    agent: str | None = None
    run: str | None = None

    def covers(self, request: Request) -> bool:
        return (
            self.action in (None, request.action)
            and self.agent in (None, request.agent)
            and self.run in (None, request.run)
        )


@dataclass(frozen=True, slots=True)
class World:
    now: Moment
    rulebook: Rulebook
    freezes: tuple[Freeze, ...] = ()

    def frozen(self, request: Request) -> bool:
        return any(freeze.covers(request) for freeze in self.freezes)

    def left_ms(self, start: Moment, length_ms: int) -> int:
        """How much of a span is still to run. It must have passed on both clocks.

        The gate clock gives back downtime. The wall clock covers the gate clock's lag between
        two ticks, which would otherwise shorten a span that another process began.
        """
        passed = min(self.now.gate_ms - start.gate_ms, self.now.wall_ms - start.wall_ms)
        return max(length_ms - max(passed, 0), 0)
