"""Which cases an event is filed under. This is the only place where a policy meets an event."""

from collections import defaultdict
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

from gatekeeper.monitor.checks import budget, burst, duplicate, retried_judgement
from gatekeeper.monitor.checks.unauthored import Words
from gatekeeper.monitor.checks.unreviewed import NO_ANSWER, Subject, Timeouts
from gatekeeper.monitor.dossier import Case, Clue, Clues
from gatekeeper.monitor.event import Entry, Event, digest_of
from gatekeeper.monitor.incidents import Acts, Background
from gatekeeper.rules import exact, identity, paths
from gatekeeper.rules.accounts import Budget
from gatekeeper.rules.effect import Request
from gatekeeper.rules.exact import Args
from gatekeeper.rules.policy import Policy
from gatekeeper.rules.text import listed

_ROUTINE = frozenset({"requested", "contained"})
_LANDMARKS = frozenset({"deployed", "restored"})
_OF_CALLS = ("count", "amount")


class _Meter:
    """A budget as the monitor counts it, worked out once."""

    def __init__(self, action: str, limit: Budget) -> None:
        self.action, self.limit, self.per, self.window = action, limit, limit.per, limit.window
        self.measure, self.of = limit.measure, limit.of if limit.measure == "amount" else None
        self.case = budget.Spending if limit.per == "run" else budget.SharedSpending
        self.most = lru_cache(maxsize=64)(self._most)

    def _most(self, currency: str | None) -> str:
        return str(self.limit.limit(currency) or 0)  # nothing may be spent in an unlisted currency


class _Watch:
    """What a policy asks of the monitor, worked out once, since every event goes through it."""

    def __init__(self, policy: Policy) -> None:
        self.policy, self.action, self.acts = policy, policy.action, Acts(policy.action)
        self.reviewers = " ".join(policy.reviewers)
        self.rules_add_reviewers = any(rule.reviewers for rule in policy.rules)
        self.meters = [_Meter(self.action, b) for b in policy.budgets if b.measure in _OF_CALLS]
        self.remember, self.burst = policy.remember, (policy.burst.at_least, policy.burst.factor)
        self._named = " ".join(policy.identity)
        self._identity = [paths.picker(path) for path in policy.identity]
        self._ignored = [path.removeprefix("args.") for path in policy.ignore]

    def reviewers_of(self, entry: Entry) -> str:
        if self.rules_add_reviewers and (call := call_of(entry)):
            return " ".join(self.policy.terms_for(call).reviewers)
        return self.reviewers

    def substance(self, event: Event, args: Args | None) -> tuple[str, str]:
        """Digests of a call's identity and of its arguments. Each is empty if it is not known."""
        for path in self._ignored:
            args = paths.without(args, path)
        args = exact.by_value(args)
        fields, values = {"args": args, "agent": event.agent, "run": event.run}, [self._named]
        for pick in self._identity:
            values.append(pick(fields))
        act = _by_subject(event) if None in values or "" in values else _digest(values)
        return act, _by_subject(event) if args is None else _digest(args)


class Filer:
    def __init__(self, policies: Mapping[str, Policy]) -> None:
        # Both are for the caller to take away.
        self.filed: defaultdict[Case, Clues] = defaultdict(Clues)
        self.unchecked: list[tuple[Event, str]] = []
        watches = {action: _Watch(policy) for action, policy in policies.items()}
        self._watches: dict[str | None, _Watch] = dict(watches.items())
        self._in_any_case = {action.casefold(): watch for action, watch in watches.items()}
        self._reviewed = [w for w in watches.values() if w.reviewers or w.rules_add_reviewers]
        budgets = [(action, b) for action, policy in policies.items() for b in policy.budgets]
        self._token_meters = [_Meter(action, b) for action, b in budgets if b.tokens is not None]
        self._time_budgets = {(action, b.time) for action, b in budgets if b.time is not None}

    def policy(self, event: Event) -> Policy | None:
        watch = self._watch(event)
        return watch.policy if watch else None

    def file(self, entry: Entry, released: bool = False) -> None:
        """`released` says that the gate let this very call go, and so saw every PASS itself."""
        event, filed = entry.event, self.filed
        kind = event.type
        watch = self._watches.get(event.action) or self._watch(event)
        if kind == "reviewed" or kind == "produced":
            # Whatever the policy says today, since tomorrow's may ask for this reviewer.
            if event.subject:
                clue = Clue(event, watch.reviewers if watch else "")
                filed[Subject(event.scope, event.subject)].append(clue)
            if event.outcome in NO_ANSWER and kind == "reviewed" and event.agent and event.trusted:
                filed[Timeouts(event.agent.casefold())].append(Clue(event))
        elif kind == "executed":
            if watch:
                self._execution(entry, watch, released)
        elif kind == "approved":
            self._approval(entry, watch)
        elif kind == "usage":
            for meter in self._token_meters:
                if meter.per != "action" or event.action == meter.action:
                    self._spend(entry, meter)
        elif kind == "output" or (kind == "message" and event.run and event.agent):
            self._words(entry)
        elif kind in _LANDMARKS or (event.run is None and kind not in _ROUTINE):
            filed[Background()].append(Clue(event))
        if self._time_budgets and event.run and event.timed:
            for action, limit_ms in self._time_budgets:
                filed[budget.Lifetime(action, event.scope, event.run, limit_ms)].append(Clue(event))

    def _watch(self, event: Event) -> _Watch | None:
        """That of the event's action, whose spelling the event then takes."""
        if event.action is not None:
            watch = self._watches.get(event.action) or self._in_any_case.get(
                event.action.casefold()
            )
        elif event.type == "approved" and len(self._reviewed) == 1:
            [watch] = self._reviewed  # only one action could be meant
        else:
            return None
        if watch:
            event.action = watch.action
        return watch

    def _approval(self, entry: Entry, watch: _Watch | None) -> None:
        event = entry.event
        if watch and event.subject:
            self.filed[watch.acts].append(Clue(event, event.subject))
            if reviewers := watch.reviewers_of(entry):
                self.filed[Subject(event.scope, event.subject)].append(Clue(event, reviewers))
        elif watch in self._reviewed or (self._reviewed and event.action is None):
            self._cannot(event, "unreviewed", 'an approval needs an "action" and a "subject"')

    def _execution(self, entry: Entry, watch: _Watch, released: bool) -> None:
        event, filed, action = entry.event, self.filed, watch.action
        scope, failed = event.scope, event.outcome == "error"
        filed[watch.acts].append(Clue(event, event.subject or ""))
        act, wording = watch.substance(event, entry.fields.get("args"))
        if not released and (reviewers := watch.reviewers_of(entry)):
            subject = event.subject or f"call {(act or event.digest)[:12]}"
            filed[Subject(scope, subject)].append(Clue(event, reviewers))
        if event.run and wording:
            refused = failed and retried_judgement.was_refused(entry.fields)
            clue = Clue(event, retried_judgement.REFUSED if refused else "")
            filed[retried_judgement.Call(action, scope, event.run, wording)].append(clue)
        if event.timed:
            pace = burst.Pace(action, scope, event.agent, *watch.burst)
            filed[pace].append(Clue(event, str(event.time_us // burst.MINUTE_US)))
        # A call that does not say how it went may have gone through.
        if failed:
            return
        if act:
            same = duplicate.Identity(
                action, scope, act, watch.remember, entry.fields.get("repeat_of")
            )
            filed[same].append(Clue(event, wording))
        else:
            named = listed(watch.policy.identity)
            self._cannot(event, "duplicate", f"{action} is told apart by {named}")
        for meter in watch.meters:
            self._spend(entry, meter)

    def _spend(self, entry: Entry, meter: _Meter) -> None:
        event, fields, action = entry.event, entry.fields, meter.action
        per, measure, of, window = meter.per, meter.measure, meter.of, meter.window
        spender = event.run if per == "run" else event.agent if per == "agent" else action
        if spender is None:
            return self._cannot(event, "budget", f'it names no "{per}"')
        if window and not event.timed:
            return self._cannot(event, "budget", "it has no time, and the budget has a window")
        spent: Any = 1 if measure == "count" else fields.get("tokens")
        if of:
            spent = identity.fold(paths.pick(fields, of))
        if type(spent) is not int and type(spent) is not Decimal:
            return self._cannot(event, "budget", f"{of or measure} is not a number")
        currency = meter.limit.currency_of(fields) if measure == "amount" else None
        most = meter.most(currency)
        case = meter.case(action, event.scope, per, spender, measure, of, currency, most, window)
        # A negative amount must not buy room for more.
        return self.filed[case].append(Clue(event, str(spent) if spent > 0 else "0"))

    def _words(self, entry: Entry) -> None:
        event, text = entry.event, entry.fields.get("text")
        if event.type == "output":
            self.filed[Acts(None)].append(Clue(event, event.run or ""))
        if text is not None or event.type == "output":
            digest = event.digest if text is None else _digest(text.split())
            self.filed[Words(event.scope, event.run, digest)].append(Clue(event))

    def _cannot(self, event: Event, check: str, why: str) -> None:
        self.unchecked.append((event, f"not checked for {check}: {why}."))


def call_of(entry: Entry) -> Request | None:
    """What an event says was done, as the gate would have been asked for it."""
    event, args = entry.event, entry.fields.get("args")
    if args is None or event.action is None:
        return None
    return Request(event.action, args, event.agent or "", event.run or "")


def _by_subject(event: Event) -> str:
    return _digest({"subject": event.subject, "version": event.version}) if event.subject else ""


def _digest(value: Any) -> str:
    return digest_of(exact.canonical(value))
