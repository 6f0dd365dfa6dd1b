"""New policies, laid over the people and destinations that the gate had at each moment."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from gatekeeper.rules import policy_checks
from gatekeeper.rules.effect import CALLER
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.policy import Policy
from gatekeeper.rules.rulebook import Rulebook


class Proposal:
    """`configured` gives today's rulebook, and is asked only for names that the log lacks."""

    def __init__(
        self,
        policies: Mapping[str, Policy],
        reads: Sequence[str] = (),
        configured: Callable[[], Rulebook] = Rulebook,
    ) -> None:
        self.policies, self._reads = dict(policies), tuple(sorted(reads))
        self._configured = cache(configured)

    def over(self, then: Rulebook) -> Rulebook:
        people, rotas, destinations = dict(then.people), dict(then.rotas), dict(then.destinations)
        for policy in self.policies.values():
            for name in (*policy.notify, *policy.approvers):
                if not then.members(name):
                    today = self._configured()
                    people |= {person: today.people[person] for person in today.members(name)}
                    rotas |= {name: today.rotas[name]} if name in today.rotas else {}
            if policy.destination not in (*destinations, CALLER):
                destinations = self._configured().destinations | destinations
        known = {"people": people, "rotas": rotas, "destinations": destinations}
        return then.replacing(**known, policies=self.policies, reads=self._reads)

    def check(self, then: Rulebook) -> None:
        """What a gate would refuse to start with must not get a report."""
        rulebook = self.over(then)
        mistakes = [
            f"The new policy for {action}: {sentence}"
            for action, policy in self.policies.items()
            for _, sentence in policy_checks.mistakes(rulebook, policy)
        ]
        if mistakes:
            raise BadInput("\n".join(mistakes))
