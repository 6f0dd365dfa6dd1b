"""Each step of a quarantined subject, committed with its record, its calls and its news."""

from collections.abc import Collection, Mapping

from gatekeeper.monitor import quarantine
from gatekeeper.monitor.checks.unreviewed import Subject
from gatekeeper.monitor.dossier import Case, Clues
from gatekeeper.monitor.quarantine import QuarantinedSubject, Standing
from gatekeeper.monitor.quarantine_views import subject_view
from gatekeeper.rules.access import MONITOR
from gatekeeper.rules.change import Record
from gatekeeper.rules.exact import Args
from gatekeeper.rules.rulebook import FINDINGS
from gatekeeper.store import effects, outbox, quarantines
from gatekeeper.store.transaction import Transaction


def add(tx: Transaction, by: str, subjects: Collection[QuarantinedSubject]) -> None:
    by_seq = {}
    for subject in subjects:
        _announce(tx, "quarantined", by, subject)
        by_seq[tx.log_seq] = subject
        for reviewer in filter(subject.asks, tx.world.rulebook.called_reviewers):
            tx.ask(reviewer, subject)
    quarantines.add_subjects(tx.connection, by_seq)
    _put_in_force(tx, {subject.action for subject in subjects})


def ask_again(tx: Transaction, by: str, subjects: Collection[QuarantinedSubject]) -> None:
    """A call that is still being tried is left to go on."""
    connection = tx.flush()
    for subject in subjects:
        if subject.state is not Standing.WAITING:
            continue
        _announce(tx, "waiting", by, subject)
        for reviewer in filter(subject.asks, tx.world.rulebook.called_reviewers):
            if not outbox.of_key(connection, outbox.reviewer(reviewer), subject.id, 1):
                tx.ask(reviewer, subject)


def hear(tx: Transaction, filed: Mapping[Case, Clues]) -> None:
    """`filed` is the clues that have just reached the gate."""
    names = {case.subject for case in filed if isinstance(case, Subject)}
    moved = set()
    for before in quarantines.subjects_named(tx.connection, names):
        after = quarantine.hear(before, (c.event for c in sorted(filed.get(before.case, ()))))
        if after != before:
            quarantines.save(tx.connection, after)
        if after.state is not before.state:
            _announce(tx, after.state.value, MONITOR, after)
            moved.add(after.action)
    _put_in_force(tx, moved)


def about(subject: QuarantinedSubject) -> Args:
    """What the chain says of it. Its name is an agent's word, and stays out."""
    return {"id": subject.id, "quarantine": subject.quarantine, "action": subject.action}


def _announce(tx: Transaction, step: str, by: str, subject: QuarantinedSubject) -> None:
    data = about(subject) | {"finding": subject.finding, "awaited": list(subject.awaited)}
    content = {"subject": subject.subject, "version": subject.version}
    content = {key: value for key, value in content.items() if value is not None}
    tx.record(Record(f"subject_{step}", by, data=data, content=content))
    view = subject_view(subject)
    tx.publish(FINDINGS, subject.id, step, view)
    tx.post_to_webhooks(FINDINGS, f"subject.{step}", view)


def _put_in_force(tx: Transaction, actions: Collection[str]) -> None:
    if actions:
        tx.reload_what_is_in_force()
        effects.recheck_pending(tx.flush(), actions)
        tx.commit.timers = True
