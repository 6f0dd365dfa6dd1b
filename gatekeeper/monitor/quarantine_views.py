"""Quarantines as the outside sees them, in the API, the feeds and the call to a reviewer."""

from datetime import datetime

from msgspec import Struct

from gatekeeper.monitor import quarantine
from gatekeeper.monitor.quarantine import Standing
from gatekeeper.rules.states import Verdict
from gatekeeper.rules.times import to_datetime


class SubjectReview(Struct, frozen=True, kw_only=True):
    """`lacked` is why its PASS was wanting at the approval, and `outcome` its word since.

    A PASS counts for nothing if it is the `author`.
    """

    reviewer: str
    lacked: str | None
    author: bool
    outcome: Verdict | None
    event: str | None
    note: str | None


class QuarantinedSubject(Struct, frozen=True, kw_only=True):
    """One that was `executed` may need a rewind. In a preview, a new one has no `since`."""

    id: str
    quarantine: str
    finding: str
    action: str
    scope: str | None
    subject: str
    version: str | None
    run: str | None
    digest: str
    since: datetime | None
    state: Standing
    executed: bool
    awaited: list[str]
    reviews: list[SubjectReview]


class Quarantine(Struct, frozen=True, kw_only=True):
    """The counts are of all its subjects, whichever of them are in `subjects`.

    `executed` counts those that were executed and have not passed. `awaited` says how many
    subjects each reviewer has yet to pass, and `called` which of those reviewers the gate calls.
    """

    id: str
    incident: str
    action: str
    began_by: str | None
    began_at: datetime | None
    state: Standing
    total: int
    waiting: int
    passed: int
    failed: int
    executed: int
    awaited: dict[str, int]
    called: list[str]
    subjects: list[QuarantinedSubject] | None


class BegunQuarantine(Quarantine, frozen=True, kw_only=True):
    """`without_subject` counts the findings that were left out, since they name no subject."""

    added: int
    without_subject: int


class QuarantinePage(Struct, frozen=True):
    items: list[Quarantine]
    next: str | None


def subject_view(
    subject: quarantine.QuarantinedSubject, *, planned: bool = False
) -> QuarantinedSubject:
    same = ("id", "quarantine", "finding", "action", "scope", "subject", "version", "run", "digest")
    return QuarantinedSubject(
        **{name: getattr(subject, name) for name in same},
        since=None if planned else to_datetime(subject.since_ms),
        state=subject.state,
        executed=subject.executed,
        awaited=list(subject.awaited),
        reviews=[_review_view(subject, reviewer) for reviewer in subject.reviewers],
    )


def _review_view(subject: quarantine.QuarantinedSubject, reviewer: str) -> SubjectReview:
    review = subject.reviews.get(reviewer)
    return SubjectReview(
        reviewer=reviewer,
        lacked=subject.lacked.get(reviewer),
        author=reviewer.casefold() in subject.authors,
        outcome=review.outcome if review else None,
        event=review.event if review else None,
        note=review.note if review else None,
    )
