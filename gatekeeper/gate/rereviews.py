"""A call to a reviewer about a quarantined subject: what it asks, and what its answer does."""

from gatekeeper.gate import events, subjects
from gatekeeper.gate.senders import Sender
from gatekeeper.monitor import quarantine
from gatekeeper.monitor.event import US_PER_MS
from gatekeeper.monitor.quarantine import QuarantinedSubject, Review
from gatekeeper.monitor.quarantine_views import subject_view
from gatekeeper.monitor.views import moment
from gatekeeper.readers import native
from gatekeeper.rules import feeds
from gatekeeper.rules.access import Actor, Role
from gatekeeper.rules.change import Record
from gatekeeper.rules.reviews import Answer, Deferred, Said
from gatekeeper.rules.seldom import worth_saying
from gatekeeper.rules.states import Verdict
from gatekeeper.store import quarantines
from gatekeeper.store.outbox import Parcel
from gatekeeper.store.transaction import Snapshot, Transaction


def question(snapshot: Snapshot, reviewer: str, parcel: Parcel) -> bytes | None:
    """None if the call is no longer wanted."""
    subject = _subject(snapshot, parcel)
    if not subject.asks(reviewer):
        return None
    view = subject_view(subject)
    return feeds.envelope(
        "subject.review_requested", subject.since_ms, reviewer=reviewer, data=view
    )


def answered(tx: Transaction, reviewer: str, parcel: Parcel, answer: Answer) -> None:
    subject = _subject(tx, parcel)
    says_no = isinstance(answer, Said) and answer.verdict is Verdict.FAIL
    if not (says_no or subject.asks(reviewer)):
        return
    if isinstance(answer, Said):
        _store_as_an_event(tx, subject, reviewer, f"{parcel.id}-{parcel.attempts}", answer)
    elif isinstance(answer, Deferred):
        tx.record(Record("subject_deferred", reviewer, data=subjects.about(subject)))
    elif not answer.again or worth_saying(parcel.attempts):
        review = Review(answer.outcome, note=answer.why)
        quarantines.save(tx.connection, quarantine.with_review(subject, reviewer, review))
        data = subjects.about(subject) | {"reviewer": reviewer, "outcome": answer.outcome}
        data |= {"attempt": parcel.attempts, "again": answer.again}
        reason = f"{reviewer} gave no verdict: {answer.why}"
        tx.record(Record("subject_unanswered", data=data, content={"reason": reason}))


def _subject(snapshot: Snapshot, parcel: Parcel) -> QuarantinedSubject:
    return quarantines.subjects_by_id(snapshot.connection, [parcel.key])[parcel.key]


def _store_as_an_event(
    tx: Transaction, subject: QuarantinedSubject, reviewer: str, id_: str, said: Said
) -> None:
    """So there is one way to clear a subject, whether the reviewer is called or calls in."""
    # After the approval even if its sender's clock runs ahead, or this would withdraw the finding.
    time = moment(max(tx.world.now.wall_ms * US_PER_MS, subject.acted_us + 1))
    assert time is not None
    fields = {name: getattr(subject, name) for name in ("action", "scope", "subject", "version")}
    fields |= {"id": id_, "time": time.isoformat(), "type": "reviewed", "agent": reviewer}
    fields |= {"outcome": said.verdict.value, "note": said.note}
    sender = Sender(f"reviewer:{reviewer}", Actor(reviewer, frozenset({Role.REVIEWER})))
    events.take(sender, [(0, native.entry(fields, sender.source, 0))], tx)
