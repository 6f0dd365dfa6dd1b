"""All that a decision depends on, apart from the effect itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from gatekeeper.rules.accounts import Accounts, Unspent
from gatekeeper.rules.effect import Attempt, Moment, Request, Value
from gatekeeper.rules.quarantine import Quarantined
from gatekeeper.rules.rota import Shift
from gatekeeper.rules.rulebook import Rulebook
from gatekeeper.rules.times import SECOND

# How often Slack's socket proves that it is up, and the most time that one proof can vouch for.
PULSE_MS = 2 * SECOND
LONGEST_PULSE_MS = 3 * PULSE_MS


class Freeze(Value, frozen=True):
    """Nothing that matches every given field is released. With none given, nothing at all is."""

    id: str
    by: str
    reason: str
    created_ms: int
    action: str | None = None
    agent: str | None = None
    run: str | None = None
    rewind: str | None = None  # the rewind that made it. Such a freeze covers no undo.
    lifted_seq: int = 0  # the record that lifted it

    @property
    def as_logged(self) -> dict[str, str | None]:
        scope = {"freeze": self.id, "action": self.action, "agent": self.agent, "run": self.run}
        return scope | {"rewind": self.rewind} if self.rewind else scope

    def covers(self, request: Request) -> bool:
        return self._matches(request) and not (self.rewind and request.undoes)

    def includes(self, other: "Freeze") -> bool:
        return self._matches(other)

    def _matches(self, scope: "Request | Freeze") -> bool:
        return (
            self.action in (None, scope.action)
            and self.agent in (None, scope.agent)
            and self.run in (None, scope.run)
        )


class Hearing(Value, frozen=True):
    """When Slack's socket last proved to be up, and all the gate time until then that it was not.

    A dead socket looks like a quiet one, so time counts only once a pulse has vouched for it.
    """

    heard_gate_ms: int = 0
    deaf_ms: int = 0

    def deaf_at_least_ms(self, gate_ms: int) -> int:
        return self.deaf_ms + max(gate_ms - self.heard_gate_ms - LONGEST_PULSE_MS, 0)

    def deaf_at_most_ms(self, gate_ms: int) -> int:
        return self.deaf_ms + max(gate_ms - self.heard_gate_ms, 0)

    def heard(self, gate_ms: int, for_ms: int) -> "Hearing":
        vouched_ms = min(max(for_ms, 0), LONGEST_PULSE_MS)
        return Hearing(gate_ms, max(self.deaf_at_most_ms(gate_ms) - vouched_ms, self.deaf_ms))


@dataclass(frozen=True, slots=True)
class World:
    now: Moment
    rulebook: Rulebook
    freezes: tuple[Freeze, ...] = ()
    on_call: Mapping[str, Shift] = field(default_factory=dict)  # as PagerDuty last said
    hearing: Hearing = field(default_factory=Hearing)
    thaws: tuple[Freeze, ...] = ()  # lifted freezes that may have held back what is still pending
    accounts: Accounts = field(default_factory=Unspent)
    quarantined: Quarantined = field(default_factory=Quarantined)
    # One decision asks who is on call a dozen times.
    _shifts: dict[str, Shift] = field(default_factory=dict, init=False, compare=False)

    def frozen(self, request: Request) -> bool:
        return any(freeze.covers(request) for freeze in self.freezes)

    def thaw_seq(self, request: Request) -> int:
        """The record that last lifted a freeze on this request, or 0."""
        return max((thaw.lifted_seq for thaw in self.thaws if thaw.covers(request)), default=0)

    @property
    def socket_down(self) -> bool:
        silent_ms = self.now.gate_ms - self.hearing.heard_gate_ms
        return self.rulebook.socket and silent_ms > LONGEST_PULSE_MS

    def shift(self, name: str) -> Shift:
        rota, now_ms = self.rulebook.rotas[name], self.now.wall_ms
        if not rota.pagerduty:
            if name not in self._shifts:
                self._shifts[name] = rota.at(now_ms)
            return self._shifts[name]
        shift = self.on_call.get(name, Shift())
        return Shift() if shift.until_ms is not None and shift.until_ms <= now_ms else shift

    def members(self, name: str) -> tuple[str, ...]:
        """Who a person, a group or a rota is now."""
        if name not in self.rulebook.rotas:
            return self.rulebook.members(name)
        on_call = self.shift(name).people
        if not self.rulebook.rotas[name].pagerduty:
            return on_call
        return tuple(filter(self.rulebook.may_stop, on_call))

    def at_best(self) -> "World":
        """As it will be if the next pulse vouches for all that it can."""
        return replace(self, hearing=self.hearing.heard(self.now.gate_ms, LONGEST_PULSE_MS))

    def at_latest(self, since: Attempt) -> "World":
        """With the wall clock put right by the gate clock, if it was set back since then."""
        wall_ms = since.started_ms + self.now.gate_ms - since.started_gate_ms
        if wall_ms <= self.now.wall_ms:
            return self
        return replace(self, now=Moment(wall_ms, self.now.gate_ms, self.now.deaf_ms))

    def left_ms(self, start: Moment, length_ms: int, *, on_socket: bool = False) -> int:
        """How much of a span is still to run. It must have passed on both clocks.

        The gate clock gives back downtime. The wall clock covers the gate clock's lag between
        two ticks, which would otherwise shorten a span that another process began.
        """
        up_ms = self.now.gate_ms - start.gate_ms
        if on_socket:
            up_ms -= max(self.hearing.deaf_at_most_ms(self.now.gate_ms) - start.deaf_ms, 0)
        passed_ms = min(up_ms, self.now.wall_ms - start.wall_ms)
        return max(length_ms - max(passed_ms, 0), 0)
