"""The rulebook: the policies, and all else from the configuration that a decision depends on.

It holds no host and no secret. It is stored, so every node and the command line decide alike.
"""

from collections.abc import Iterator
from functools import cached_property

from gatekeeper.rules import exact
from gatekeeper.rules.effect import CALLER
from gatekeeper.rules.errors import BadInput, did_you_mean
from gatekeeper.rules.policy import Policy
from gatekeeper.rules.schema import Duration, Model, Place
from gatekeeper.rules.text import quoted
from gatekeeper.rules.times import format_duration

CONSOLE = "console"


class Person(Model):
    groups: tuple[str, ...] = ()
    channel: str = CONSOLE


class Timing(Model):
    """What the rules need to know of a destination."""

    timeout: Duration
    dedupes_for: Duration | None = None


class Definition(Model):
    """What made two requests the same act under an earlier policy."""

    identity: tuple[str, ...]
    ignore: tuple[str, ...] = ()


class Rulebook(Model):
    policies: dict[str, Policy] = {}
    people: dict[str, Person] = {}
    fallback: tuple[str, ...] = ()
    destinations: dict[str, Timing] = {}
    former: dict[str, tuple[Definition, ...]] = {}

    @cached_property
    def document(self) -> exact.Args:
        return self.model_dump(exclude_defaults=True)

    def policy(self, action: str) -> Policy:
        if action not in self.policies:
            hint = did_you_mean(action, self.policies) or " Add a policy for it."
            raise BadInput(
                f"The action {quoted(action)} has no policy, so it is refused.{hint}",
                code="unknown_action",
            )
        return self.policies[action]

    def escalation(self, policy: Policy) -> list[tuple[str, ...]]:
        """Who is told, step by step."""
        return [self._members(name) for name in policy.notify or policy.approvers or self.fallback]

    def approvers(self, policy: Policy) -> tuple[str, ...]:
        names = policy.approvers or policy.notify or self.fallback
        return tuple(dict.fromkeys(person for name in names for person in self._members(name)))

    def named(self, policy: Policy) -> tuple[str, ...]:
        """Everyone who is told or may approve."""
        told = [person for step in self.escalation(policy) for person in step]
        return tuple(dict.fromkeys([*told, *self.approvers(policy)]))

    def succeeding(self, old: "Rulebook") -> "Rulebook":
        """This rulebook, remembering how `old` told acts apart, so an edit forgets no act."""
        former = dict(old.former)
        for action, was in old.policies.items():
            now = self.policies.get(action)
            definition = Definition(identity=was.identity, ignore=was.ignore)
            kept = now is not None and (now.identity, now.ignore) == (was.identity, was.ignore)
            if not kept and definition not in former.get(action, ()):
                former[action] = (*former.get(action, ()), definition)
        return Rulebook(**{**dict(self), "former": former})

    def unknown_people(self, key: str, names: tuple[str, ...]) -> Iterator[tuple[Place, str]]:
        for index, name in enumerate(names):
            if not self._members(name):
                hint = did_you_mean(name, self._directory) or ' Add them under "people".'
                yield (key, index), f'"{name}" is neither a person nor a group.{hint}'

    def mistakes(self, policy: Policy) -> Iterator[tuple[Place, str]]:
        """Where a policy that is valid alone does not fit the people and destinations."""
        yield from self.unknown_people("notify", policy.notify)
        yield from self.unknown_people("approvers", policy.approvers)
        if not (policy.notify or policy.approvers or self.fallback):
            yield (
                ("action",),
                'this policy names nobody. Add "notify" here, or "fallback" to the configuration.',
            )
        people = len(self.approvers(policy))
        asks: list[tuple[Place, int]] = [(("approvals",), policy.approvals)]
        asks += [(("rules", n, "approvals"), rule.approvals) for n, rule in enumerate(policy.rules)]
        for place, approvals in asks:
            if approvals > people > 0:
                yield (
                    place,
                    f"{approvals} approvals are needed, but only {people} may approve. "
                    'Name more people in "approvers" or "notify".',
                )
        timing = self.destinations.get(policy.destination)
        if timing is None and policy.destination != CALLER:
            hint = did_you_mean(policy.destination, [*self.destinations, CALLER])
            yield (
                ("destination",),
                f'there is no destination "{policy.destination}".'
                + (hint or ' Add it under "destinations" in the configuration.'),
            )
        dedupes_for = timing.dedupes_for if timing else None
        if dedupes_for and policy.remember and policy.remember < dedupes_for:
            yield (
                ("remember",),
                f'"remember" is shorter than the {format_duration(dedupes_for)} for which '
                f'"{policy.destination}" dedupes. Make it at least as long.',
            )

    def warnings(self, policy: Policy) -> Iterator[tuple[Place, str]]:
        if "run" in policy.identity:
            yield (
                ("identity",),
                'the identity names "run", so an agent that restarts under a new run '
                "can do the same act again.",
            )
        window = policy.hold or any(rule.hold for rule in policy.rules)
        can_end_unopened = window and policy.unopened == "release" and not policy.approvals
        if can_end_unopened and all(self.people[p].channel == CONSOLE for p in self.named(policy)):
            yield (
                ("hold",),
                "people are told only in the console, so this window can end with nobody "
                "having looked. `unopened: hold` makes it wait for a look.",
            )

    @cached_property
    def _directory(self) -> dict[str, tuple[str, ...]]:
        groups: dict[str, tuple[str, ...]] = {}
        for name, person in self.people.items():
            for group in person.groups:
                groups[group] = (*groups.get(group, ()), name)
        return groups | {name: (name,) for name in self.people}

    def _members(self, name: str) -> tuple[str, ...]:
        return self._directory.get(name, ())
