"""What a rewind's scope takes in: the gate's effects, and what was found done outside it."""

from dataclasses import dataclass
from typing import Self, TypeVar

from pydantic import model_validator

from gatekeeper.gate import incidents, inputs
from gatekeeper.monitor.event import US_PER_MS
from gatekeeper.monitor.finding import Finding
from gatekeeper.monitor.incidents import Group
from gatekeeper.rules import limits
from gatekeeper.rules.errors import BadInput, NotFound, did_you_mean
from gatekeeper.rules.rewind import Scope
from gatekeeper.rules.text import quoted
from gatekeeper.rules.times import ms_of
from gatekeeper.rules.watching import Check
from gatekeeper.store import findings, rewinds
from gatekeeper.store.rewinds import Reach
from gatekeeper.store.transaction import Snapshot

T = TypeVar("T")

_TOO_MANY = limits.REWIND_STEPS + 1


class Scoped(inputs.Input):
    run: inputs.Line | None = None
    agent: inputs.Line | None = None
    action: inputs.Line | None = None
    since: inputs.Time | None = None
    until: inputs.Time | None = None
    incident: inputs.Line | None = None

    @model_validator(mode="after")
    def _narrow_enough(self) -> Self:
        if self.incident and any((self.run, self.agent, self.action, self.since, self.until)):
            raise ValueError("an incident is a scope by itself, so give nothing else with it")
        if not (self.incident or self.run or (self.agent and self.since)):
            raise ValueError('give a "run", an "agent" with "since", or an "incident"')
        if self.since and self.until and self.since > self.until:
            raise ValueError('"since" is after "until"')
        return self


@dataclass(frozen=True, slots=True)
class Resolved:
    scope: Scope
    reach: Reach
    outside: list[str]  # findings, newest first

    def steps(self, snapshot: Snapshot) -> list[tuple[str, bool]]:
        """The id of each effect or finding, and whether it has yet to leave."""
        steps = rewinds.within(snapshot.connection, self.reach, _TOO_MANY)
        return _not_too_many(steps + [(id_, False) for id_ in self.outside])


def resolve(snapshot: Snapshot, given: Scoped) -> Resolved:
    if given.incident:
        return _of_incident(snapshot, given.incident)
    since_ms, until_ms = (ms_of(time) if time else None for time in (given.since, given.until))
    scope = Scope(given.run, given.agent, given.action, since_ms, until_ms)
    actions = snapshot.world.rulebook.policies
    if given.action and given.action not in actions:
        hint = did_you_mean(given.action, actions)
        raise BadInput(f"There is no action {quoted(given.action)}.{hint}", code="unknown_action")
    equal = given.model_dump(include={"run", "agent", "action"}, exclude_none=True)
    since_us, until_us = ((ms or 0) * US_PER_MS for ms in (since_ms, until_ms))
    found = [
        finding
        for finding in _standing(snapshot, equal)
        if since_us <= finding.time_us <= (until_us or finding.time_us)
    ]
    # A misspelt rewind would look like containment and contain nothing.
    if not (found or rewinds.ever_asked(snapshot.connection, given.run, given.agent)):
        whose = " and ".join(f"the {k} {quoted(v)}" for k, v in equal.items() if k != "action")
        raise NotFound(f"The gate has never had an effect of {whose}. Check the spelling.")
    agents, runs = ([name] if name else None for name in (given.agent, given.run))
    reach = Reach(given.action, agents, runs, since_ms, until_ms)
    return Resolved(scope, reach, _done_outside(found))


def _of_incident(snapshot: Snapshot, id_: str) -> Resolved:
    """Of its action, what the offending runs did. The rest of that hour was reviewed as usual."""
    group = next((group for group in incidents.groups(snapshot) if group.id == id_), None)
    if group is None:
        raise NotFound(f"There is no incident {quoted(id_)}. If it is a run, give it as the run.")
    incident = incidents.describe(snapshot, group)
    if not incident.action:
        raise BadInput(f"{id_} is about no action. Rewind a run, or an agent from some time.")
    found = _standing(snapshot, {}, group)
    pers = {f.details.get("per") for f in found} if incident.check is Check.BUDGET else set()
    since_ms, until_ms = (ms_of(t) if t else None for t in (incident.opened_at, incident.closed_at))
    if incident.check is Check.BURST or pers - {"run"}:
        agents = None if "action" in pers else {f.agent for f in found if f.agent}
        reach = Reach(incident.action, agents, None, since_ms, until_ms, unsent_too=True)
    else:
        runs = {f.run for f in found if f.run}
        reach = Reach(incident.action, None, runs, None, until_ms, unsent_too=True)
    scope = Scope(None, None, incident.action, reach.since_ms, reach.until_ms, id_)
    return Resolved(scope, reach, _done_outside(found))


def _standing(
    snapshot: Snapshot, equal: dict[str, str], group: Group | None = None
) -> list[Finding]:
    standing = {"withdrawn": 0, **equal}
    rows = findings.page(
        snapshot.connection, after=0, most=_TOO_MANY, equal=standing, group=group, newest=True
    )
    return _not_too_many([finding for _, finding in rows])


def _done_outside(found: list[Finding]) -> list[str]:
    """One finding for each call, though several checks may have found it."""
    calls: dict[int, str] = {}
    for finding in sorted(found, key=lambda f: (-f.time_us, f.check is not Check.BYPASS, f.id)):
        done = [e for e in finding.events if e.type == "executed" and e.outcome != "error"]
        if done and finding.check in (Check.BYPASS, Check.DUPLICATE, Check.UNREVIEWED):
            calls.setdefault(done[-1].line, finding.id)
    return list(calls.values())


def _not_too_many(items: list[T]) -> list[T]:
    if len(items) > limits.REWIND_STEPS:
        raise BadInput(
            f"That is more than {limits.REWIND_STEPS:,} effects or findings, the limit for one "
            "rewind. Freeze it first, then rewind it in parts by time, the newest first.",
            code="too_many_steps",
        )
    return items
