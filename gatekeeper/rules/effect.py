"""What the gate knows about an effect. `life.py` says how it changes.

These structures are stored as JSON: add fields with defaults, and rename none.
"""

from enum import StrEnum
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gatekeeper.rules.exact import Args
from gatekeeper.rules.states import PENDING, STANDING, Outcome, State, Verdict

CALLER = "caller"


class Value(Struct, frozen=True, omit_defaults=True):
    """Immutable, and stored without its defaults."""


class Request(Value, frozen=True):
    action: str
    args: Args
    agent: str
    run: str
    reason: str | None = None
    repeat_of: str | None = None
    undoes: str | None = None  # only a rewind can say so

    def fields(self) -> Args:
        """What a policy's paths point into."""
        return {"args": self.args, "agent": self.agent, "run": self.run}


class Marks(Value, frozen=True):
    """Keyed hashes by which a later request finds this effect. See `identity.py`."""

    identity: str
    folded: str  # the identity, less case, spacing and quoting
    lookalike: str | None
    run: str
    wording: str  # all the arguments that the policy does not ignore


class Terms(Value, frozen=True):
    """What this effect must meet. Under one set of arguments, terms only ever tighten."""

    policy: str
    destination: str
    hold_ms: int = 0
    until_opened: bool = False
    reviewers: tuple[str, ...] = ()
    approvals: int = 0
    denied: str | None = None
    reasons: tuple[str, ...] = ()
    secret: tuple[str, ...] = ()
    shape: str = ""  # a digest of the templates that it is to be sent under

    @property
    def involve_a_person(self) -> bool:
        return bool(self.hold_ms or self.until_opened or self.approvals)

    def tightened(self, other: "Terms") -> "Terms":
        return replace(
            self,
            policy=other.policy,
            hold_ms=max(self.hold_ms, other.hold_ms),
            until_opened=self.until_opened or other.until_opened,
            reviewers=tuple(dict.fromkeys(self.reviewers + other.reviewers)),
            approvals=max(self.approvals, other.approvals),
            denied=self.denied or other.denied,
            reasons=tuple(dict.fromkeys(self.reasons + other.reasons)),
            secret=tuple(dict.fromkeys(self.secret + other.secret)),
        )

    def needing_a_person(self, reason: str) -> "Terms":
        return replace(self, approvals=max(self.approvals, 1), reasons=(*self.reasons, reason))


class Twin(Value, frozen=True):
    """An earlier effect that a person should see before this one may leave."""

    id: str
    why: str
    foreign: bool = False  # another agent's, so this effect's agent is not told which


class Moment(Value, frozen=True):
    """An instant on both clocks: wall time, and the gate clock, which counts only uptime."""

    wall_ms: int
    gate_ms: int
    deaf_ms: int = 0  # how much of the gate time so far Slack's socket was down for


class Clearance(Value, frozen=True):
    """All that people and reviewers have been told and have said about the current digest."""

    told_on: tuple[tuple[str, str], ...] = ()  # each is a person and a channel
    failed: tuple[tuple[str, str], ...] = ()  # those of them whose notice could not be delivered
    delivered_on: tuple[str, ...] = ()  # channels that delivered one, other than the console
    reached_ms: dict[str, int] = {}  # when each person's first notice was delivered
    on_call: dict[str, tuple[str, ...]] = {}  # by rota, all who were on call while it waited
    alerted: tuple[str, ...] | None = None  # the fallback, once nobody else could be told
    first_told: Moment | None = None
    notice_delivered: Moment | None = None  # the start of the window
    opened: Moment | None = None  # the first look, if it came while the effect was pending
    opened_by: tuple[str, ...] = ()  # in time or not
    extension: tuple[Moment, int] | None = None  # the window lasts this long from then
    reviews: dict[str, Verdict] = {}  # each reviewer's latest
    unanswered: dict[str, Verdict] = {}  # how the gate's calls to a reviewer failed
    approved_by: tuple[str, ...] = ()
    within: tuple[str, ...] = ()  # the digests of the budgets that it has met
    over: tuple[str, ...] = ()  # the tallies of the budgets that it may pass only if approved
    thaw_seq: int = 0  # the record that lifted the latest freeze which it has taken account of
    thawed: bool = False  # some freeze held it back, and was lifted
    reopened: bool = False  # so its window began again, and only a new approval ends that


class Attempt(Value, frozen=True):
    """One try at sending. Its lease is the fencing token that a receipt must bring back."""

    number: int
    lease: str
    started_ms: int
    lease_until_ms: int
    address: str = ""  # a digest of where it went
    dedupes_for_ms: int = 0  # as that destination promised at the time
    lapsed: bool = False
    outcome: Outcome | None = None
    shape: str = ""
    account: str = ""  # a digest of the credentials that it went under, where it can be looked up
    # `started_ms` and `lease_until_ms` again, on the gate clock, which nobody can set.
    started_gate_ms: int = 0
    lease_until_gate_ms: int = 0

    @property
    def in_flight(self) -> bool:
        return self.outcome is None and not self.lapsed


class Receipt(Value, frozen=True):
    """How an attempt went."""

    outcome: Outcome
    detail: str | None = None
    result: Any = None
    retry_after_ms: int = 0
    retry: bool = True  # False where the key proves nothing, so neither would a look-up
    runaway: bool = False  # the gate gave up waiting, and could not end the attempt


class Seen(StrEnum):
    FOUND = "found"
    NOT_FOUND = "not_found"
    UNCLEAR = "unclear"


class Sighting(Value, frozen=True):
    """How a look-up went."""

    seen: Seen
    detail: str | None = None
    result: Any = None
    retry_after_ms: int = 0
    traced: bool = False  # the destination has something under the key, whatever that means


class ReadBack(Value, frozen=True):
    """The gate's own search for an effect in doubt. See `read_back.py`."""

    quiet_ms: int  # no attempt can arrive after this
    due_ms: int | None  # the next look-up, or the end of this one's lease. None once it is over.
    wake_ms: int | None  # None once people have been told
    number: int = 0  # of the latest look-up, and its fencing token
    begun_ms: int = 0  # when the latest look-up began
    unclear: int = 0  # how many got no clear answer
    account: str = ""  # that the latest look-up is made under
    traced: bool = False  # some look-up found a trace of its key
    quiet_gate_ms: int = 0  # `quiet_ms`, on the gate clock


class Cause(StrEnum):
    PERSON = "person"
    AGENT = "agent"
    REVIEWER = "reviewer"
    POLICY = "policy"
    EXPIRY = "expiry"
    DESTINATION = "destination"
    RESOLUTION = "resolution"
    RESTORE = "restore"


class Decision(Value, frozen=True):
    """Who or what ended an effect, and why."""

    cause: Cause
    at_ms: int
    by: str | None = None
    reason: str | None = None


class Effect(Value, frozen=True):
    id: str
    request: Request
    summary: str
    digest: str
    key: str
    marks: Marks
    generation: int  # how many effects this identity had before
    terms: Terms
    created_ms: int
    judged_ms: int  # when the current arguments were taken in
    expires_ms: int
    state: State
    twin: Twin | None = None
    also_asked_by: tuple[str, ...] = ()

    earlier_wordings: tuple[str, ...] = ()  # one for each revision
    revised_by: tuple[str, ...] = ()  # people, not the agent

    clearance: Clearance = Clearance()
    waiting_for: tuple[str, ...] = ()

    attempt: Attempt | None = None
    retry_at_ms: int = 0
    doubt: Attempt | None = None  # the first attempt that may have gone through
    runaway: bool = False  # some attempt may be running still, for all that the gate knows
    read_back: ReadBack | None = None
    late_no: Decision | None = None  # a stop or FAIL that came too late to end it

    decision: Decision | None = None
    result: Any = None

    had_turn: bool = False  # an undo waits for those of newer effects
    in_rewind: bool = False  # some rewind must hear when its state changes
    undo: str | None = None  # its latest

    erased: bool = False  # its arguments and free text are gone. Its marks still catch a repeat.

    @property
    def pending(self) -> bool:
        return self.state in PENDING

    @property
    def stands(self) -> bool:
        return self.state in STANDING

    @property
    def in_flight(self) -> bool:
        return self.state is State.SENDING and self.attempt is not None and self.attempt.in_flight

    @property
    def left_ms(self) -> int | None:
        """The latest time at which it can have left. None until it has, or may have."""
        if self.attempt and self.decision and self.stands:
            return min(self.decision.at_ms, self.attempt.lease_until_ms)
        return None

    @property
    def withdrawn(self) -> bool:
        return self.decision is not None and self.decision.cause is Cause.AGENT

    @property
    def no_at_ms(self) -> int | None:
        """When a person stopped this or a reviewer failed it, in time or not."""
        for decision in (self.decision, self.late_no):
            if decision and decision.cause in (Cause.PERSON, Cause.REVIEWER):
                return decision.at_ms
        if self.decision and self.withdrawn and self.revised_by:
            return self.decision.at_ms  # withdrawing must not undo a person's revision
        return None

    def as_twin_of(self, request: Request, why: str) -> Twin:
        """`why` has `{}` where this effect is to be named."""
        foreign = self.request.agent != request.agent
        return Twin(self.id, why.format("another agent's effect" if foreign else self.id), foreign)

    @property
    def refused(self) -> bool:
        """A person, a reviewer or the destination said no, and it did not happen."""
        judges = (Cause.PERSON, Cause.REVIEWER, Cause.DESTINATION)
        return not self.stands and self.decision is not None and self.decision.cause in judges
