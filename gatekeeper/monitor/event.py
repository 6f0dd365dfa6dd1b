"""An event: one thing that an agent, a reviewer or a person did.

Events are stored as JSON: add fields with defaults, and rename none.
"""

from hashlib import blake2s

from msgspec import Struct

from gatekeeper.rules.exact import Args

# Events are timed in microseconds, since a reviewer and an aggregator can share a millisecond.
US_PER_MS = 1_000
EARLIEST_US, LATEST_US = -(2**62), 2**62

# Equal times keep this order. Any other type has the rank 0.
RANKS = {"produced": 1, "reviewed": 2, "approved": 3, "executed": 4, "output": 5, "contained": 6}
CHECKED = frozenset({*RANKS, "requested", "usage"})  # other types are only evidence


def digest_of(canonical: bytes) -> str:
    """Of an event, or of a part of one. Findings' ids are made from it, so it must not change."""
    return blake2s(canonical).hexdigest()[:32]


class Event(Struct, order=True, omit_defaults=True, gc=False):
    """What the checks need of an event. It sorts by its first four fields, however it arrived."""

    time_us: int
    rank: int
    id: str
    digest: str  # of all that it says, so equal for a line that repeats another whole
    type: str
    run: str | None = None
    agent: str | None = None
    action: str | None = None
    subject: str | None = None
    version: str | None = None
    outcome: str | None = None  # upper case if `reviewed`; "ok", "error" or None if `executed`
    key: str | None = None
    scope: str | None = None  # a sandbox or tenant: acts and subjects in two are never the same
    note: str | None = None  # a few words for a timeline
    timed: bool = True  # a transcript has no times, so its `time_us` is only an order
    source: str = ""  # its file, or on a live gate its token or topic
    line: int = 0  # in its file, or on a live gate the `seq` of its log record
    trusted: bool = True  # whether its source may say `reviewed` or `contained`


class Entry(Struct, gc=False):
    """An event as it was read. `fields` is all of it, in the native format, as exact JSON."""

    event: Event
    fields: Args


class Problem(Struct, frozen=True):
    """A part of a log that was not understood. `line` is 0 where it is about the whole."""

    source: str
    line: int
    message: str
