"""Whether a policy that is valid alone fits the people, destinations and policies around it."""

from collections.abc import Iterator

from gatekeeper.rules import conditions
from gatekeeper.rules.canary import ACTION
from gatekeeper.rules.effect import CALLER
from gatekeeper.rules.errors import did_you_mean
from gatekeeper.rules.policy import Policy
from gatekeeper.rules.rulebook import Rulebook
from gatekeeper.rules.schema import Mistake
from gatekeeper.rules.times import format_duration


def unknown_people(rulebook: Rulebook, key: str, names: tuple[str, ...]) -> Iterator[Mistake]:
    for index, name in enumerate(names):
        if name not in rulebook.members_by_name:
            hint = did_you_mean(name, rulebook.members_by_name) or ' Add them under "people".'
            yield (key, index), f'"{name}" is no person, group or rota.{hint}'


def unknown_names(rulebook: Rulebook, policy: Policy) -> Iterator[Mistake]:
    yield from unknown_people(rulebook, "notify", policy.notify)
    yield from unknown_people(rulebook, "approvers", policy.approvers)
    if policy.destination not in (*rulebook.destinations, CALLER):
        hint = did_you_mean(policy.destination, [*rulebook.destinations, CALLER])
        yield (
            ("destination",),
            f'there is no destination "{policy.destination}".'
            + (hint or ' Add it under "destinations" in the configuration.'),
        )


def _where_named(policy: Policy) -> str:
    if policy.approvers or policy.notify:
        return '"approvers"' if policy.approvers else '"notify"'
    return 'the configuration\'s "fallback", or add "notify" here'


def mistakes(rulebook: Rulebook, policy: Policy) -> Iterator[Mistake]:
    """What a gate refuses to start with."""
    yield from unknown_names(rulebook, policy)
    if policy.action == ACTION:
        yield ("action",), f'"{ACTION}" is built in. Choose another name.'
    names = rulebook.approving(policy)
    if not names:
        yield (
            ("action",),
            'this policy names nobody. Add "notify" here, or "fallback" to the configuration.',
        )
    named = rulebook.escalation(policy) + names
    for person in rulebook.everyone(n for n in named if not _follows_pagerduty(rulebook, n)):
        if rulebook.wakes(person) and not rulebook.may_stop(person):
            fix = 'Add approver to their "roles", or name someone else.'
            yield ("action",), f"{person} would be told, but could not stop anything. {fix}"
    rotas = [name for name in names if name in rulebook.rotas]  # each has one on call at a time
    people = len(rulebook.everyone(name for name in names if name not in rotas)) + len(rotas)
    for place, terms in policy.sources_of_terms():
        # With a name misspelt, the count means nothing.
        if terms.approvals > people > 0 and all(map(rulebook.members, names)):
            yield (
                (*place, "approvals"),
                f"{terms.approvals} approvals are needed, but only {people} may approve. "
                f"Name more people in {_where_named(policy)}.",
            )
    contract = rulebook.destinations.get(policy.destination)
    dedupes_for = contract.dedupes_for if contract else None
    if dedupes_for and policy.remember and policy.remember < dedupes_for:
        yield (
            ("remember",),
            f'"remember" is shorter than the {format_duration(dedupes_for)} for which '
            f'"{policy.destination}" dedupes. Make it at least as long.',
        )


def warnings(rulebook: Rulebook, policy: Policy) -> Iterator[Mistake]:
    """What is allowed, but is seldom meant."""
    if "run" in policy.identity:
        yield (
            ("identity",),
            'the identity names "run", so an agent that restarts under a new run '
            "can do the same act again.",
        )
    unwatched = [
        place
        for place, terms in policy.sources_of_terms()
        if terms.hold and not any(t.approvals or t.unopened == "hold" for t in (policy, terms))
    ]
    if unwatched and not any(map(rulebook.wakes, rulebook.everyone(rulebook.escalation(policy)))):
        yield (
            (*unwatched[0], "hold"),
            "people are told only in the console, so this window can end with nobody "
            "having looked. `unopened: hold` makes it wait for a look.",
        )
    if policy.undo and (why := _beyond_the_gate(rulebook, policy.undo.action)):
        yield (
            ("undo", "action"),
            f"{why}, so a rewind cannot undo {policy.action}, and only lists it in the ledger. "
            f'Give {policy.undo.action} a policy with a "destination" from the configuration.',
        )
    for n, rule in enumerate(policy.rules):
        if conditions.compiled(rule.when).may_drop_a_remainder:
            yield (
                ("rules", n, "when"),
                "dividing whole numbers drops the remainder, so 1050 / 100 > 10 is false. "
                "Write double(args.cents) / 100.0 to keep it.",
            )


def _beyond_the_gate(rulebook: Rulebook, action: str) -> str | None:
    """Why the gate could not perform an action itself."""
    if action not in rulebook.policies:
        return f"{action} has no policy"
    by_caller = rulebook.policies[action].destination == CALLER
    return f"{action} is performed by its caller" if by_caller else None


def _follows_pagerduty(rulebook: Rulebook, name: str) -> bool:
    return name in rulebook.rotas and rulebook.rotas[name].pagerduty is not None
