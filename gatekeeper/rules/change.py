"""What a rule returns: the effect as it now is, and all that must be committed with it."""

from dataclasses import dataclass, field
from typing import Any, Self

from msgspec.structs import replace

from gatekeeper.rules.effect import Effect, Value
from gatekeeper.rules.errors import GatekeeperError
from gatekeeper.rules.exact import Args
from gatekeeper.rules.states import State


class Record(Value, frozen=True):
    """An entry for the log. Arguments, results and free text go in `content`, never in `data`."""

    type: str
    by: str | None = None
    effect: Effect | None = None
    data: Args = {}
    content: Args = {}


class Notice(Value, frozen=True):
    """A message for one person. `headline` holds none of the agent's words; the rest may."""

    effect: str
    digest: str
    state: State
    person: str
    channel: str
    headline: str
    summary: str
    reasons: tuple[str, ...] = ()


@dataclass(slots=True)
class Change:
    effect: Effect
    records: list[Record] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    new: bool = False
    # The command's answer if it is a no. The rest of the change is committed all the same.
    refusal: GatekeeperError | None = None
    # Why effects that were asked for in this one's place now need a person. See `life.overtaken`.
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

    def refuse(self, refusal: GatekeeperError) -> Self:
        self.refusal = refusal
        return self
