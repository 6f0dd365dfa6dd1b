"""The log's records, and as much of one as a replay compares."""

from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from gatekeeper.rules import exact
from gatekeeper.rules.change import Record
from gatekeeper.rules.errors import GatekeeperError
from gatekeeper.rules.exact import Args
from gatekeeper.rules.times import ms_of
from gatekeeper.rules.world import Hearing

# A record that was tampered with can hold anything. It must not end the replay of the rest.
UNSOUND = (
    *(GatekeeperError, AssertionError, ArithmeticError, AttributeError),
    *(LookupError, RecursionError, TypeError, ValueError),
)

_HEAD = ("type", "actor", "effect", "state", "policy", "action", "agent", "run")
_OF_THE_MOMENT = (*Hearing.__struct_fields__, "rules_version")


class Logged(Struct):
    seq: int
    time: datetime
    gate_ms: int
    type: str
    actor: str | None
    effect: str | None
    action: str | None
    agent: str | None
    run: str | None
    state: str | None
    policy: str | None
    data: Args
    content_digest: str | None
    content: Args | None

    @property
    def wall_ms(self) -> int:
        return ms_of(self.time)

    @property
    def erased(self) -> bool:
        return self.content_digest is not None and self.content is None

    @property
    def moment(self) -> tuple[Any, ...]:
        """Equal for all the records of one command."""
        return (self.time, self.gate_ms, *map(self.data.get, _OF_THE_MOMENT))

    def said(self, key: str) -> Any:
        return self.content and self.content.get(key)


class Period(Struct, frozen=True):
    since_ms: int | None = None
    until_ms: int | None = None

    def has_begun(self, at_ms: int) -> bool:
        return self.since_ms is None or at_ms >= self.since_ms

    def holds(self, at_ms: int) -> bool:
        return self.has_begun(at_ms) and (self.until_ms is None or at_ms < self.until_ms)


def read(entry: Any) -> Logged | None:
    """None for what is no record. Verifying the chain reports that."""
    try:
        record = msgspec.convert(entry, Logged)
    except (msgspec.ValidationError, UnicodeError):
        return None
    return record if record.time.tzinfo else None


def as_recorded(record: Logged) -> Args:
    data = {key: value for key, value in record.data.items() if key not in _OF_THE_MOMENT}
    return _gist({name: getattr(record, name) for name in _HEAD}, data, record.said("terms"))


def as_recomputed(record: Record) -> Args:
    head: Args = {"type": record.type, "actor": record.by}
    if effect := record.effect:
        request = effect.request
        head |= {"effect": effect.id, "state": effect.state, "policy": effect.terms.policy}
        head |= {"action": request.action, "agent": request.agent, "run": request.run}
    gist = _gist(head, record.data, record.content.get("terms"))
    spelt: Args = exact.loads_trusted(exact.dumps(gist))
    return spelt


def differing(recorded: Args, recomputed: Args) -> list[str]:
    return [key for key in recorded | recomputed if recorded.get(key) != recomputed.get(key)]


def _gist(head: Args, data: Args, terms: Any) -> Args:
    """Free text is left out: it decides nothing, may be reworded, and may hold a secret."""
    gist = head | {f"data.{key}": value for key, value in data.items()}
    if isinstance(terms, dict):
        terms = terms | {"reasons": None, "denied": bool(terms.get("denied")) or None}
        gist |= {f"terms.{key}": value for key, value in terms.items()}
    return {key: value for key, value in gist.items() if value is not None}
