"""The rulebook: the policies, and all else from the configuration that a decision depends on.

It holds no host and no secret. It is stored, so every node and the command line decide alike.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property

from gatekeeper.rules import conditions, exact
from gatekeeper.rules.access import PEOPLE
from gatekeeper.rules.canary import ACTION, AGENT, STAND_IN, Canary
from gatekeeper.rules.effect import CALLER, Request
from gatekeeper.rules.errors import BadInput, did_you_mean
from gatekeeper.rules.policy import Policy
from gatekeeper.rules.quotas import Quotas
from gatekeeper.rules.rota import Rota
from gatekeeper.rules.schema import Duration, Mistake, Model
from gatekeeper.rules.templates import Slot, misfits
from gatekeeper.rules.text import quoted
from gatekeeper.rules.times import format_duration
from gatekeeper.rules.version import RULES_VERSION
from gatekeeper.rules.watching import Source

CONSOLE, SLACK, EMAIL = "console", "slack", "email"
DECISIONS, FINDINGS = "decisions", "findings"


class Person(Model):
    groups: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()  # besides the console
    timezone: str | None = None
    roles: tuple[str, ...] = ("approver",)  # where no token says: in Slack, or signed in by email


class Contract(Model):
    """What the rules need to know of a destination."""

    timeout: Duration
    dedupes_for: Duration | None = None
    shape: str = ""  # a digest of its templates
    slots: tuple[Slot, ...] = ()
    # With read-back: how soon a look-up is sure to find what has arrived, and for how long.
    delay: Duration | None = None
    keeps_for: Duration | None = None
    look_up: str = ""  # a digest of how it asks, and of how it reads the answer

    @cached_property
    def document(self) -> exact.Args:
        return self.model_dump(exclude_defaults=True)


class Definition(Model):
    """What made two requests the same act under an earlier policy."""

    identity: tuple[str, ...]
    ignore: tuple[str, ...] = ()


class Rulebook(Model):
    policies: dict[str, Policy] = {}
    reads: tuple[str, ...] = ()  # actions that change nothing, and so are never effects
    people: dict[str, Person] = {}
    rotas: dict[str, Rota] = {}
    fallback: tuple[str, ...] = ()
    timezone: str = "UTC"
    socket: bool = False  # taps come from Slack over Socket Mode
    destinations: dict[str, Contract] = {}
    former: dict[str, tuple[Definition, ...]] = {}
    sources: dict[str, Source] = {}  # by `token:NAME` or `topic:NAME`
    feeds: tuple[str, ...] = ()  # the outbox channels that carry decisions and findings
    webhooks: dict[str, tuple[str, ...]] = {}  # the feeds that each follows
    called_reviewers: tuple[str, ...] = ()
    limits: Quotas = Quotas()
    canary: Canary | None = None  # apart from `policies`, so that nothing lists or offers it
    rules_version: int = RULES_VERSION  # of the node that put it in force

    @cached_property
    def document(self) -> exact.Args:
        return self.model_dump(exclude_defaults=True) | {"rules_version": self.rules_version}

    @property
    def all_policies(self) -> dict[str, Policy]:
        """With the canary's, for the rules that decide on an effect."""
        return self._with_the_canary if self.canary else self.policies

    def knows(self, person: str) -> bool:
        return person in self.people or person == STAND_IN

    def policy(self, action: str, agent: str | None = None) -> Policy:
        """That under which `agent` may ask for an action."""
        if self.canary and (action, agent) == (ACTION, AGENT):
            return self.canary.policy
        if action in self.reads:
            raise BadInput(
                f"The action {quoted(action)} only reads, by its policy, so it is never held. "
                'Do it without asking, or give its policy another "kind".',
                code="read_action",
            )
        if action not in self.policies:
            hint = did_you_mean(action, self.policies) or " Add a policy for it."
            raise BadInput(
                f"The action {quoted(action)} has no policy, so it is refused.{hint}",
                code="unknown_action",
            )
        return self.policies[action]

    def following(self, feed: str) -> list[str]:
        return [name for name, feeds in self.webhooks.items() if feed in feeds]

    def shape(self, destination: str) -> str:
        return self.destinations[destination].shape if destination in self.destinations else ""

    def misfit(self, destination: str, request: Request) -> str | None:
        """Why a request's arguments would not fill its destination's templates."""
        contract = self.destinations.get(destination)
        found = misfits(contract.slots, request.fields()) if contract and contract.slots else []
        return "; ".join(found) or None

    def escalation(self, policy: Policy) -> tuple[str, ...]:
        """The people, groups and rotas that are told, step by step."""
        return policy.notify or policy.approvers or self.fallback

    def approving(self, policy: Policy) -> tuple[str, ...]:
        return policy.approvers or policy.notify or self.fallback

    def names(self, action: str | None) -> tuple[str, ...]:
        """The people, groups and rotas that are told of an action or may approve it."""
        policy = self.all_policies.get(action or "")
        return (*self.escalation(policy), *self.approving(policy)) if policy else self.fallback

    def members(self, name: str) -> tuple[str, ...]:
        """Of a rota, all who can ever be on call."""
        return (name,) if name == STAND_IN else self._directory.get(name, ())

    def everyone(self, names: Iterable[str]) -> tuple[str, ...]:
        if (names := tuple(names)) not in self._everyone:
            people = (person for name in names for person in self.members(name))
            self._everyone[names] = tuple(dict.fromkeys(people))
        return self._everyone[names]

    def may_stop(self, person: str) -> bool:
        """With no token, as in Slack or by an emailed link."""
        return person in self.people and not PEOPLE.isdisjoint(self.people[person].roles)

    def wakes(self, person: str) -> bool:
        """Whether a notice goes out to them, or only waits in the console."""
        return self.channels(person) != (CONSOLE,)

    def channels(self, person: str) -> tuple[str, ...]:
        return (person in self.people and self.people[person].channels) or (CONSOLE,)

    def timezone_of(self, person: str) -> str:
        return (person in self.people and self.people[person].timezone) or self.timezone

    @cached_property
    def wakes_anyone(self) -> bool:
        return any(map(self.wakes, self.people))

    def changed_since(self, old: "Rulebook") -> list[str]:
        """The actions whose waiting effects now have other terms, or other people."""
        return [action for action in old.policies if self._gist(action) != old._gist(action)]

    def _follows_pagerduty(self, name: str) -> bool:
        return name in self.rotas and self.rotas[name].pagerduty is not None

    def _gist(self, action: str) -> object:
        policy, names = self.policies.get(action), self.names(action)
        people = [(person, self.channels(person)) for person in self.everyone(names)]
        rotas = list(map(self.rotas.get, names))
        return policy and (
            policy.digest,
            people,
            rotas,
            self.socket,
            self.shape(policy.destination),
        )

    def succeeding(self, old: "Rulebook") -> "Rulebook":
        """This rulebook, remembering how `old` told acts apart, so an edit forgets no act."""
        former = dict(old.former)
        for action, was in old.policies.items():
            now = self.policies.get(action)
            definition = Definition(identity=was.identity, ignore=was.ignore)
            kept = now is not None and (now.identity, now.ignore) == (was.identity, was.ignore)
            if not kept and definition not in former.get(action, ()):
                former[action] = (*former.get(action, ()), definition)
        # Not `model_copy`, which would bring the cached `document` along.
        fields = {name: getattr(self, name) for name in Rulebook.model_fields}
        return Rulebook(**fields | {"former": former})

    def unknown_people(self, key: str, names: tuple[str, ...]) -> Iterator[Mistake]:
        for index, name in enumerate(names):
            if name not in self._directory:
                hint = did_you_mean(name, self._directory) or ' Add them under "people".'
                yield (key, index), f'"{name}" is no person, group or rota.{hint}'

    def unknown_names(self, policy: Policy) -> Iterator[Mistake]:
        yield from self.unknown_people("notify", policy.notify)
        yield from self.unknown_people("approvers", policy.approvers)
        if policy.destination not in (*self.destinations, CALLER):
            hint = did_you_mean(policy.destination, [*self.destinations, CALLER])
            yield (
                ("destination",),
                f'there is no destination "{policy.destination}".'
                + (hint or ' Add it under "destinations" in the configuration.'),
            )

    def mistakes(self, policy: Policy) -> Iterator[Mistake]:
        """Where a policy that is valid alone does not fit the people and destinations."""
        yield from self.unknown_names(policy)
        if policy.action == ACTION:
            yield ("action",), f'"{ACTION}" is built in. Choose another name.'
        names = self.approving(policy)
        if not names:
            yield (
                ("action",),
                'this policy names nobody. Add "notify" here, or "fallback" to the configuration.',
            )
        known = (
            name for name in self.escalation(policy) + names if not self._follows_pagerduty(name)
        )
        for person in self.everyone(known):
            if self.wakes(person) and not self.may_stop(person):
                fix = 'Add approver to their "roles", or name someone else.'
                yield ("action",), f"{person} would be told, but could not stop anything. {fix}"
        rotas = [name for name in names if name in self.rotas]  # each has one on call at a time
        people = len(self.everyone(name for name in names if name not in rotas)) + len(rotas)
        for place, terms in policy.sources_of_terms():
            # With a name misspelt, the count means nothing.
            if terms.approvals > people > 0 and all(map(self.members, names)):
                yield (
                    (*place, "approvals"),
                    f"{terms.approvals} approvals are needed, but only {people} may approve. "
                    f'Name more people in "{"approvers" if policy.approvers else "notify"}".',
                )
        contract = self.destinations.get(policy.destination)
        dedupes_for = contract.dedupes_for if contract else None
        if dedupes_for and policy.remember and policy.remember < dedupes_for:
            yield (
                ("remember",),
                f'"remember" is shorter than the {format_duration(dedupes_for)} for which '
                f'"{policy.destination}" dedupes. Make it at least as long.',
            )

    def warnings(self, policy: Policy) -> Iterator[Mistake]:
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
        if unwatched and not any(map(self.wakes, self.everyone(self.escalation(policy)))):
            yield (
                (*unwatched[0], "hold"),
                "people are told only in the console, so this window can end with nobody "
                "having looked. `unopened: hold` makes it wait for a look.",
            )
        if policy.undo and (why := self._beyond_the_gate(policy.undo.action)):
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

    def _beyond_the_gate(self, action: str) -> str | None:
        """Why the gate could not perform an action itself."""
        if action not in self.policies:
            return f"{action} has no policy"
        by_caller = self.policies[action].destination == CALLER
        return f"{action} is performed by its caller" if by_caller else None

    @cached_property
    def _with_the_canary(self) -> dict[str, Policy]:
        assert self.canary is not None
        return self.policies | {ACTION: self.canary.policy}

    @cached_property
    def _everyone(self) -> dict[tuple[str, ...], tuple[str, ...]]:
        """One decision asks a dozen times, and always about the names in some policy."""
        return {}

    @cached_property
    def _directory(self) -> dict[str, tuple[str, ...]]:
        groups: dict[str, tuple[str, ...]] = {}
        for name, person in self.people.items():
            for group in person.groups:
                groups[group] = (*groups.get(group, ()), name)
        rotas = {name: rota.everyone or tuple(self.people) for name, rota in self.rotas.items()}
        return groups | rotas | {name: (name,) for name in self.people}
