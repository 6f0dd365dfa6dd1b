"""What a rule returns: the effect as it now is, and all that must be committed with it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

from msgspec.structs import replace

from gatekeeper.rules.effect import Effect, Value
from gatekeeper.rules.errors import GatekeeperError
from gatekeeper.rules.exact import Args
from gatekeeper.rules.world import Freeze


class Record(Value, frozen=True):
    """An entry for the log. Arguments, results and free text go in `content`, never in `data`."""

    type: str
    by: str | None = None
    effect: Effect | None = None
    data: Args = {}
    content: Args = {}


class Kind(StrEnum):
    """What a notice is of. Only the first starts a window."""

    HELD = "held"
    UNDELIVERED = "undelivered"  # nobody whom the policy names could be told
    IN_DOUBT = "in_doubt"
    CONTRADICTED = "contradicted"  # a late receipt disagrees with a person's resolution
    NOT_UNDONE = "not_undone"  # its undo has ended without being delivered
    INCIDENT = "incident"


class Notice(Value, frozen=True, kw_only=True):
    """A message for one person. `headline` holds none of the agent's words; `summary` may."""

    id: str = ""  # drawn when it is stored
    kind: Kind
    about: str  # an effect or an incident
    action: str | None = None
    digest: str = ""
    person: str
    via: str  # the person, group or rota, as the policy names it
    channel: str
    told_ms: int
    headline: str
    summary: str

    @property
    def lane(self) -> str:
        """Its key in the outbox: notices with one lane go to one address, and may share a batch."""
        return f"{self.kind} {self.via} {self.person}"

    @classmethod
    def in_lane(cls, lane: str, channel: str) -> Self:
        """As much of a notice as its lane tells."""
        kind, via, person = lane.split()
        blank: dict[str, Any] = {"about": "", "told_ms": 0, "headline": "", "summary": ""}
        return cls(kind=Kind(kind), via=via, person=person, channel=channel, **blank)

    @property
    def to(self) -> Args:
        """What the log says of it."""
        about = {"incident": self.about} if self.kind is Kind.INCIDENT else {"digest": self.digest}
        return {"person": self.person, "channel": self.channel, "kind": self.kind.value, **about}


class Look(Value, frozen=True):
    """A person has opened their notices of one digest, and perhaps decided."""

    person: str
    digest: str
    in_time: bool
    decision: str | None = None


@dataclass(slots=True)
class Change:
    effect: Effect
    records: list[Record] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    freezes: list[Freeze] = field(default_factory=list)
    look: Look | None = None
    new: bool = False
    # The command's answer if it is a no. The rest of the change is committed all the same.
    refusal: GatekeeperError | None = None
    # Why effects that were asked for in this one's place now need a person, with `{}` where this
    # one is to be named. See `life.overtaken`.
    overtakes: str | None = None

    def set(self, **fields: Any) -> None:
        self.effect = replace(self.effect, **fields)

    def note(self, **fields: Any) -> None:
        """Update the effect's clearance."""
        self.set(clearance=replace(self.effect.clearance, **fields))

    def record(
        self, type_: str, by: str | None = None, content: Args | None = None, **data: Any
    ) -> None:
        content = {key: value for key, value in (content or {}).items() if value is not None}
        self.records.append(Record(type_, by, self.effect, data, content))

    def given(self, **facts: Any) -> None:
        """Add to the first record those inputs that are not the usual ones, for a replay."""
        if self.records and (unusual := {name: fact for name, fact in facts.items() if fact}):
            first = self.records[0]
            self.records[0] = replace(first, data=first.data | unusual)

    def refuse(self, refusal: GatekeeperError) -> Self:
        self.refusal = refusal
        return self
