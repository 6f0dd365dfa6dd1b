"""Whom an escalation policy would page first, in terms of the gate's own people."""

from dataclasses import dataclass

from gatekeeper.config.settings import Settings
from gatekeeper.pagerduty import api
from gatekeeper.rules.rota import Shift
from gatekeeper.rules.text import listed, visible
from gatekeeper.rules.times import SECOND, ms_of


@dataclass(frozen=True, slots=True)
class Duty:
    shift: Shift
    strangers: tuple[str, ...] = ()  # on call too, but not among the gate's people

    @property
    def trouble(self) -> str | None:
        if self.strangers:
            return (
                f"PagerDuty has {listed(self.strangers)} on call, whom the gate cannot tell. "
                'Add them under "people", with the "email" that PagerDuty has.'
            )
        if not self.shift.people:
            return "PagerDuty has nobody on call. Check the ID, and the escalation policy's cover."
        return None


async def duty(settings: Settings, policy: str, at_ms: int) -> Duty:
    assert settings.pagerduty is not None
    at_ms -= at_ms % SECOND
    serving = [
        on_call
        for on_call in await api.on_calls(settings.pagerduty, "escalation_policy", policy, at_ms)
        if on_call.escalation_policy.id == policy and _serves(on_call, at_ms)
    ]
    # PagerDuty too passes over a level at which nobody is on call.
    level = min((on_call.escalation_level for on_call in serving), default=None)
    first = [on_call for on_call in serving if on_call.escalation_level == level]
    names = {person.email.lower(): name for name, person in settings.people.items() if person.email}
    people, strangers = set(), set()
    for user in (on_call.user for on_call in first):
        if name := names.get((user.email or "").lower()):
            people.add(name)
        else:
            strangers.add(visible(user.email or f"the user {user.id}", 100))
    until_ms = min((ms_of(on_call.end) for on_call in first if on_call.end), default=None)
    return Duty(Shift(tuple(sorted(people)), until_ms), tuple(sorted(strangers)))


def _serves(on_call: api.OnCall, at_ms: int) -> bool:
    """At a handover, the shift that ends touches the moment that was asked about too."""
    begun = on_call.start is None or ms_of(on_call.start) <= at_ms
    return begun and (on_call.end is None or at_ms < ms_of(on_call.end))
