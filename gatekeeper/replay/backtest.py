"""What other policies would have made of the log.

Two simulations live through it side by side, one under the policies of the time. Both make the same
assumptions, so whatever differs between them comes from the policies alone.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from gatekeeper.replay import changes, commands
from gatekeeper.replay.past import rulebook_in
from gatekeeper.replay.proposal import Proposal
from gatekeeper.replay.records import UNSOUND, Logged, Period
from gatekeeper.replay.simulation import Answer, Simulation
from gatekeeper.rules import canary
from gatekeeper.rules.effect import Cause, Request
from gatekeeper.rules.policy import Policy
from gatekeeper.rules.rulebook import Rulebook
from gatekeeper.rules.times import format_time

ASSUMPTIONS = (
    "Agents ask for just what they asked for. Had they been held, denied or let through, "
    "they might have acted differently.",
    "People and reviewers look, approve, revise and stop when they did, and nobody looks who "
    "did not.",
    "What nobody turned down gets any further approval or PASS that it needs, once its window "
    "ends.",
    "The gate is always up, each notice arrives at once, and freezes are those that were made.",
    "Both sets of policies are applied by the rules of this release.",
    "Requests that the gate refused as bad are not in the log. Undos are left out.",
)
_EXAMPLES = 3
_FREES = ("unfrozen", "on_call_changed", "subject_passed")
_NEVER_HAPPENED = ("stopped", "rejected", "expired", "failed")


@dataclass(frozen=True, slots=True)
class Example:
    seq: int
    time: str
    effect: str | None
    summary: str
    was: str
    now: str
    why: list[str]


@dataclass(frozen=True, slots=True)
class Difference:
    change: str
    count: int
    examples: list[Example]


@dataclass(frozen=True, slots=True)
class Action:
    requests: int
    changed: int
    differences: list[Difference]


@dataclass(frozen=True, slots=True)
class Notices:
    was: int
    now: int
    more: int


@dataclass(frozen=True, slots=True)
class Report:
    requests: int
    changed: int
    left_out: int  # records that are erased or unreadable
    actions: dict[str, Action]
    notices: dict[str, Notices]
    problems: list[str]  # of the chain
    assumptions: Sequence[str] = ASSUMPTIONS


@dataclass(frozen=True, slots=True)
class _Case:
    record: Logged
    request: Request
    was: str
    now: str
    why: tuple[str, ...] = ()


@dataclass(slots=True)
class _Tally:
    requests: int = 0
    changed: set[str] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=Counter)
    cases: dict[str, list[_Case]] = field(default_factory=dict)


class Backtest:
    """The new policies come into force when the period begins, on all that went before."""

    def __init__(self, proposal: Proposal, period: Period) -> None:
        self._proposal, self._period = proposal, period
        self._sides = self._was, self._now = Simulation(period), Simulation(period)
        self._recorded: Rulebook | None = None
        self._begun, self._left_out = False, 0
        self._tallies: dict[str, _Tally] = defaultdict(_Tally)
        self._policies: dict[str, Policy] = {}  # each action's latest, with all its secrets ever

    def take(self, record: Logged) -> None:
        if not self._begun and self._period.has_begun(record.wall_ms):
            self._now.run_until(self._period.since_ms or 0)
            self._begun = True
            self._install()
        for side in self._sides:
            side.run_until(record.wall_ms)
        try:
            if record.type == "rulebook_installed":
                self._recorded = None  # and stays so if this one cannot be read
                self._recorded = rulebook_in(record)
            elif record.effect is None:
                self._follow(record)
            elif record.agent != canary.AGENT and not record.data.get("undoes"):
                self._live_through(record)
        except UNSOUND:
            self._left_out += self._period.holds(record.wall_ms)
        if record.type == "rulebook_installed":
            self._install()

    def finish(self, problems: Sequence[str]) -> Report:
        if self._recorded:
            self._proposal.check(self._recorded)
        for side in self._sides:
            side.run_until(None)
        self._note_secrets(self._proposal.policies.values())
        was, now = self._was.notices, self._now.notices
        notices = {name: Notices(was[name], now[name], now[name] - was[name]) for name in was | now}
        actions = {name: self._action(tally) for name, tally in sorted(self._tallies.items())}
        return Report(
            requests=sum(action.requests for action in actions.values()),
            changed=sum(action.changed for action in actions.values()),
            left_out=self._left_out,
            actions=actions,
            notices=dict(sorted(notices.items())),
            problems=list(problems),
        )

    def _install(self) -> None:
        if (then := self._recorded) is None:
            return
        self._note_secrets(then.policies.values())
        proposed = self._proposal.over(then) if self._begun else then
        for side, rulebook in zip(self._sides, (then, proposed), strict=True):
            side.past.install(rulebook.succeeding(side.past.in_force.rulebook))
            side.recheck()

    def _note_secrets(self, policies: Iterable[Policy]) -> None:
        for policy in policies:
            secret = self._policies.get(policy.action, policy).secret + policy.secret
            update = {"secret": tuple(dict.fromkeys(secret))}
            self._policies[policy.action] = policy.model_copy(update=update)

    def _follow(self, record: Logged) -> None:
        self._left_out += record.erased and self._period.holds(record.wall_ms)
        for side in self._sides:
            side.past.follow(record)
            if record.type in _FREES:
                side.recheck()

    def _live_through(self, record: Logged) -> None:
        if record.type in (*commands.ASKINGS, "revised"):
            if self._recorded is None or not record.content:
                raise LookupError("what was asked, or under which policy, is not known")
            self._revise(record) if record.type == "revised" else self._ask(record)
            return
        for side in self._sides:
            side.hear(record)
            if record.type == "sending" or record.data.get("cause") == Cause.POLICY:
                side.let_go(record.effect or "")
        if record.type in _NEVER_HAPPENED:
            self._end(record)

    def _ask(self, record: Logged) -> None:
        if self._begun and not self._period.holds(record.wall_ms):
            return
        request, id_ = commands.request_in(record), record.effect or ""
        if record.type != "requested":
            original, id_ = self._was.past.effects.get(id_), f"record {record.seq}"
            request = replace(request, repeat_of=original and original.request.repeat_of)
        self._compare(id_, record, request, *(side.ask(request, id_) for side in self._sides))
        for side in self._sides if record.type != "requested" else ():
            side.let_go(id_)

    def _revise(self, record: Logged) -> None:
        was, now = (side.revise(record) for side in self._sides)
        if was and now and (effect := self._was.past.effects.get(record.effect)):
            self._compare(f"record {record.seq}", record, effect.request, was, now)

    def _end(self, record: Logged) -> None:
        cause, effect = record.data["cause"], self._now.past.effects.get(record.effect)
        if self._was.has_left(record.effect):  # it was refused, or ready and never sent
            for side in self._sides:
                side.end_as(record)
        elif (
            effect
            and cause in (Cause.PERSON, Cause.REVIEWER)
            and self._now.has_left(effect.id)
            and self._period.holds(effect.created_ms)
        ):
            case = _Case(record, effect.request, f"{record.type} by {record.actor}", "delivered")
            self._count(effect.id, changes.LEFT_TOO_SOON, case)

    def _compare(self, id_: str, record: Logged, asked: Request, was: Answer, now: Answer) -> None:
        if self._period.holds(record.wall_ms):
            self._tallies[asked.action].requests += 1
            for change in changes.between(was, now):
                before, after = map(changes.described, (was, now))
                self._count(id_, change, _Case(record, asked, before, after, now.why))

    def _count(self, id_: str, change: str, case: _Case) -> None:
        tally = self._tallies[case.request.action]
        tally.changed.add(id_)
        tally.counts[change] += 1
        if tally.counts[change] <= _EXAMPLES:
            tally.cases.setdefault(change, []).append(case)

    def _action(self, tally: _Tally) -> Action:
        differences = [
            Difference(change, tally.counts[change], list(map(self._example, tally.cases[change])))
            for change in changes.WORDS
            if change in tally.cases
        ]
        return Action(tally.requests, len(tally.changed), differences)

    def _example(self, case: _Case) -> Example:
        """Worded only now, so that an argument is masked if any policy ever called it secret."""
        record, action = case.record, case.request.action
        policy = self._policies.get(action)
        proposed = policy if action in self._proposal.policies else None
        return Example(
            seq=record.seq,
            time=format_time(record.wall_ms),
            effect=record.effect,
            summary=policy.summarize(case.request) if policy else action,
            was=case.was,
            now=case.now,
            why=[*(proposed.terms_for(case.request).reasons if proposed else ()), *case.why],
        )
