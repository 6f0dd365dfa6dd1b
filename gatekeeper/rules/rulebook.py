"""The rulebook: the policies, and all else from the configuration that a decision depends on.

It holds no host and no secret. It is stored, so every node and the command line decide alike.
"""

from collections.abc import Iterable
from functools import cached_property

from gatekeeper.rules import exact
from gatekeeper.rules.access import PEOPLE
from gatekeeper.rules.canary import ACTION, AGENT, STAND_IN, Canary
from gatekeeper.rules.effect import Request
from gatekeeper.rules.errors import BadInput, did_you_mean
from gatekeeper.rules.policy import Policy
from gatekeeper.rules.quotas import Quotas
from gatekeeper.rules.rota import Rota
from gatekeeper.rules.schema import Duration, Model
from gatekeeper.rules.templates import Slot, misfits
from gatekeeper.rules.text import quoted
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
    former: dict[str, tuple[Definition, ...]] = {}  # by action. See `succeeding`.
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
        return (name,) if name == STAND_IN else self.members_by_name.get(name, ())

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
        return self.replacing(former=former)

    def replacing(self, **changes: object) -> "Rulebook":
        """Not `model_copy`, which would bring along what was cached of the old fields."""
        return Rulebook(**{name: getattr(self, name) for name in Rulebook.model_fields} | changes)

    @cached_property
    def _with_the_canary(self) -> dict[str, Policy]:
        assert self.canary is not None
        return self.policies | {ACTION: self.canary.policy}

    @cached_property
    def _everyone(self) -> dict[tuple[str, ...], tuple[str, ...]]:
        """The answers of `everyone`, which one decision calls a dozen times with the same names."""
        return {}

    @cached_property
    def members_by_name(self) -> dict[str, tuple[str, ...]]:
        """Of every person, group and rota."""
        groups: dict[str, tuple[str, ...]] = {}
        for name, person in self.people.items():
            for group in person.groups:
                groups[group] = (*groups.get(group, ()), name)
        rotas = {name: rota.everyone or tuple(self.people) for name, rota in self.rotas.items()}
        return groups | rotas | {name: (name,) for name in self.people}
