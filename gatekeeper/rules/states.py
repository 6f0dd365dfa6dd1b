"""The words for where an effect is, what a reviewer said, and how an attempt went."""

from enum import StrEnum


class State(StrEnum):
    """Where an effect is in its life. Each member equals its name in the API."""

    HELD = "held"
    READY = "ready"
    SENDING = "sending"
    DELIVERED = "delivered"
    REVERSED = "reversed"
    FAILED = "failed"
    IN_DOUBT = "in_doubt"
    STOPPED = "stopped"
    REJECTED = "rejected"
    EXPIRED = "expired"


PENDING = frozenset({State.HELD, State.READY})
UNFINISHED = PENDING | {State.SENDING, State.IN_DOUBT}
NEVER_SENT = frozenset({State.STOPPED, State.REJECTED, State.EXPIRED})
# It has happened, or still may.
STANDING = UNFINISHED | {State.DELIVERED, State.REVERSED}


class Verdict(StrEnum):
    PASS = "PASS"  # noqa: S105
    FAIL = "FAIL"
    TIMEOUT = "TIMEOUT"
    ERROR = "ERROR"


class Outcome(StrEnum):
    DELIVERED = "delivered"
    FAILED = "failed"
    IN_DOUBT = "in_doubt"
    UNSENT = "unsent"  # proven not to have arrived, so it may be tried again freely
