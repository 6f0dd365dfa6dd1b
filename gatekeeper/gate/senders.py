"""Who sent an event, and so what it may say. Events are evidence, never authority."""

from dataclasses import dataclass
from typing import Self

from msgspec.structs import replace

from gatekeeper.monitor.event import Event
from gatekeeper.rules import exact
from gatekeeper.rules.access import Actor, Role
from gatekeeper.rules.errors import Forbidden
from gatekeeper.rules.rulebook import Rulebook
from gatekeeper.rules.text import listed
from gatekeeper.rules.watching import Source, token_source, topic_source

_UNBOUND = Source()


@dataclass(frozen=True, slots=True)
class Sender:
    """A token's holder, or a topic."""

    source: str
    holder: Actor | None = None

    @classmethod
    def of_token(cls, holder: Actor) -> Self:
        return cls(token_source(holder.name), holder)

    @classmethod
    def of_topic(cls, name: str) -> Self:
        return cls(topic_source(name))


class Voice:
    """A sender, under the rulebook in force."""

    def __init__(self, sender: Sender, rulebook: Rulebook) -> None:
        self.source, self.holder = sender.source, sender.holder
        bound = rulebook.sources.get(sender.source, _UNBOUND)
        self.silent_after = bound.silent_after
        self._agents, self._reviewer, self._trust = bound.agents, bound.reviewer, bound.trust
        if holder := self.holder:
            self._agents = (holder.name,) if Role.AGENT in holder.roles else ()
            self._reviewer = holder.name if Role.REVIEWER in holder.roles else None
            if Role.OPERATOR in holder.roles:
                self._trust = ("reviewed", "contained")

    def heard(self, event: Event) -> Event:
        """The event with its source, whether it counts, and its agent if it can be only one."""
        event = replace(event, source=self.source)
        if event.agent is None and (agent := self._speaker(event.type)):
            event.agent, event.digest = agent, exact.digest([event.digest, agent])[:32]
        if event.type in ("reviewed", "contained"):
            event.trusted = event.type in self._trust or self._own_review(event)
        return event

    def agent(self, event: Event) -> Actor:
        """Whose request a `requested` event is."""
        if self.holder and self._agents:
            return self.holder
        if self.holder:
            raise Forbidden("Only a token with the role agent can request an effect.")
        if event.agent not in self._agents:
            allowed = listed(self._agents, "or") or "no agent"
            raise Forbidden(
                f'This topic may request effects as {allowed}. Name one as the event\'s "agent", '
                'or bind another under the topic\'s "agents".'
            )
        return Actor(event.agent, frozenset({Role.AGENT}))

    def reviewer(self, event: Event) -> Actor | None:
        """Whose verdict on a held effect a `reviewed` event is. A token has `/reviews` for that."""
        if self.holder is None and self._reviewer and self._own_review(event):
            return Actor(self._reviewer, frozenset({Role.REVIEWER}))
        return None

    def _own_review(self, event: Event) -> bool:
        if event.type != "reviewed" or not (self._reviewer and event.agent):
            return False
        return event.agent.casefold() == self._reviewer.casefold()

    def _speaker(self, type_: str) -> str | None:
        if type_ == "reviewed":
            return self._reviewer
        if type_ in ("requested", "produced", "executed", "usage") and len(self._agents) == 1:
            return self._agents[0]
        return None
