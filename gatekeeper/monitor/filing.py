"""Which cases an event is filed under. This is the only place where a policy meets an event."""

import hashlib
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from gatekeeper.monitor.checks import budget, burst, duplicate, retried_judgement, unreviewed
from gatekeeper.monitor.checks.unauthored import Words
from gatekeeper.monitor.dossier import Case
from gatekeeper.monitor.event import Entry, Event
from gatekeeper.monitor.incidents import Acts, Background
from gatekeeper.rules import exact, identity, paths
from gatekeeper.rules.effect import Request
from gatekeeper.rules.policy import Policy
from gatekeeper.rules.text import listed
from gatekeeper.rules.watching import Budget

_ROUTINE = frozenset({"requested", "usage", "contained"})
_LANDMARKS = frozenset({"deployed", "restored"})


class Filing(list[tuple[Case, str]]):
    """An event's cases, each with its label, and why any check could not use it."""

    unchecked: tuple[str, ...] = ()

    def cannot(self, check: str, why: str) -> None:
        self.unchecked += (f"not checked for {check}: {why}.",)


class Filer:
    def __init__(self, policies: Mapping[str, Policy]) -> None:
        self._policies = {action.casefold(): p for action, p in policies.items()} | dict(policies)
        self._reviewed = {
            action: policy
            for action, policy in policies.items()
            if any(terms.reviewers for _, terms in policy.sources_of_terms())
        }
        budgets = [(action, b) for action, policy in policies.items() for b in policy.budgets]
        self._token_budgets = [(action, b) for action, b in budgets if b.tokens is not None]
        self._time_budgets = {(action, b.time) for action, b in budgets if b.time is not None}

    def policy(self, event: Event) -> Policy | None:
        """The policy of the event's action, whose spelling the event then takes."""
        if event.action is None:
            if event.type != "approved" or len(self._reviewed) != 1:
                return None
            [event.action] = self._reviewed  # only one action could be meant
        policy = self._policies.get(event.action) or self._policies.get(event.action.casefold())
        if policy:
            event.action = policy.action
        return policy

    def file(self, entry: Entry, *, released: bool = False) -> Filing:
        """`released` says that the gate let this very call go, and so saw every PASS itself."""
        event, filing = entry.event, Filing()
        kind, policy = event.type, self.policy(event)
        if kind == "produced" or kind == "reviewed":
            self._review(filing, event, policy)
        elif kind == "approved":
            self._approval(filing, entry, policy)
        elif kind == "executed":
            if policy:
                self._execution(filing, entry, policy, released)
        elif kind == "usage":
            for action, limit in self._token_budgets:
                if limit.per != "action" or event.action == action:
                    _spend(filing, entry, action, limit)
        elif kind == "output" or (kind == "message" and event.run and event.agent):
            _words(filing, entry)
        elif kind in _LANDMARKS or (event.run is None and kind not in _ROUTINE):
            filing.append((Background(), ""))
        if self._time_budgets and event.run and event.timed:
            for action, limit_ms in self._time_budgets:
                filing.append((budget.Lifetime(action, event.scope, event.run, limit_ms), ""))
        return filing

    def _review(self, filing: Filing, event: Event, policy: Policy | None) -> None:
        """Filed whatever the policy says today, since tomorrow's may ask for this reviewer."""
        if event.subject:
            reviewers = " ".join(policy.reviewers) if policy else ""
            filing.append((unreviewed.Subject(event.scope, event.subject), reviewers))
        unanswered = event.type == "reviewed" and event.outcome in unreviewed.NO_ANSWER
        if unanswered and event.agent and event.trusted:
            filing.append((unreviewed.Timeouts(event.agent.casefold()), ""))

    def _approval(self, filing: Filing, entry: Entry, policy: Policy | None) -> None:
        event = entry.event
        if policy and event.subject:
            filing.append((Acts(policy.action), event.subject))
            if reviewers := self._reviewers(entry, policy):
                filing.append((unreviewed.Subject(event.scope, event.subject), reviewers))
        elif event.action in self._reviewed or (self._reviewed and event.action is None):
            filing.cannot("unreviewed", 'an approval needs an "action" and a "subject"')

    def _execution(self, filing: Filing, entry: Entry, policy: Policy, released: bool) -> None:
        event, action = entry.event, policy.action
        filing.append((Acts(action), event.subject or ""))
        act, wording = _substance(entry, policy)
        if not released and (reviewers := self._reviewers(entry, policy)):
            subject = event.subject or f"call {(act or event.digest)[:12]}"
            filing.append((unreviewed.Subject(event.scope, subject), reviewers))
        if event.run and wording:
            label = retried_judgement.REFUSED if retried_judgement.was_refused(entry) else ""
            filing.append((retried_judgement.Call(action, event.scope, event.run, wording), label))
        if event.timed:
            at_least, factor = policy.burst.at_least, policy.burst.factor
            pace = burst.Pace(action, event.scope, event.agent, at_least, factor)
            filing.append((pace, str(event.time_us // burst.MINUTE_US)))
        # A call that does not say how it went may have gone through.
        if event.outcome == "error":
            return
        if act:
            label = duplicate.DELIBERATE if "repeat_of" in entry.fields else wording
            filing.append((duplicate.Identity(action, event.scope, act, policy.remember), label))
        else:
            filing.cannot("duplicate", f"{action} is told apart by {listed(policy.identity)}")
        for limit in policy.budgets:
            if limit.count is not None or limit.amount is not None:
                _spend(filing, entry, action, limit)

    def _reviewers(self, entry: Entry, policy: Policy) -> str:
        if policy.rules and policy.action in self._reviewed and (call := call_of(entry)):
            return " ".join(policy.terms_for(call).reviewers)
        return " ".join(policy.reviewers)


def call_of(entry: Entry) -> Request | None:
    """What an event says was done, as the gate would have been asked for it."""
    event, args = entry.event, entry.fields.get("args")
    if args is None or event.action is None:
        return None
    return Request(event.action, args, event.agent or "", event.run or "")


def _substance(entry: Entry, policy: Policy) -> tuple[str, str]:
    """Digests of a call's identity and of its arguments. Each is empty if it is not known."""
    event, args = entry.event, entry.fields.get("args")
    fields = {"args": args, "agent": event.agent, "run": event.run}
    for path in policy.ignore:
        fields = paths.without(fields, path)
    fields["args"] = exact.by_value(fields["args"])
    values = [paths.pick(fields, path) for path in policy.identity]
    known = None not in values and "" not in values
    by_subject = ""
    if event.subject and (args is None or not known):
        by_subject = _digest({"subject": event.subject, "version": event.version})
    return (
        _digest([policy.identity, values]) if known else by_subject,
        by_subject if args is None else _digest(fields["args"]),
    )


def _spend(filing: Filing, entry: Entry, action: str, limit: Budget) -> None:
    event, fields = entry.event, entry.fields
    spender = {"run": event.run, "agent": event.agent, "action": action}[limit.per]
    if spender is None:
        return filing.cannot("budget", f'it names no "{limit.per}"')
    if limit.window and not event.timed:
        return filing.cannot("budget", "it has no time, and the budget has a window")
    of, currency, spent = None, None, None
    if limit.count is not None:
        measure, most, spent = "count", str(limit.count), 1
    elif limit.tokens is not None:
        measure, most, spent = "tokens", str(limit.tokens), fields.get("tokens")
    else:
        measure, most, of = "amount", str(limit.amount), limit.of
        spent = identity.fold(paths.pick(fields, limit.of))
        currency = str(paths.pick(fields, limit.currency) or "").strip().upper()[:80] or None
    if isinstance(spent, bool) or not isinstance(spent, int | Decimal):
        return filing.cannot("budget", f"{of or measure} is not a number")
    kind = budget.Spending if limit.per == "run" else budget.SharedSpending
    case = kind(action, event.scope, limit.per, spender, measure, of, currency, most, limit.window)
    # A negative amount must not buy room for more.
    return filing.append((case, str(max(spent, 0))))


def _words(filing: Filing, entry: Entry) -> None:
    event, text = entry.event, entry.fields.get("text")
    if event.type == "output":
        filing.append((Acts(None), event.run or ""))
    if text is not None or event.type == "output":
        words = " ".join(text.split()) if isinstance(text, str) else text
        digest = event.digest if text is None else _digest(words)
        filing.append((Words(event.scope, event.run, digest), ""))


def _digest(value: Any) -> str:
    return hashlib.blake2b(exact.canonical(value), digest_size=16).hexdigest()
