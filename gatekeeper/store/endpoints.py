"""Keeps the outbox in step with the webhooks and called reviewers of a new rulebook."""

from gatekeeper.rules import feeds, limits, reviews
from gatekeeper.rules.effect import Effect
from gatekeeper.rules.rulebook import Rulebook
from gatekeeper.store import documents, effects, outbox, quarantines
from gatekeeper.store.transaction import Transaction


def follow(tx: Transaction, old: Rulebook) -> None:
    new = tx.world.rulebook
    for name in sorted(old.webhooks.keys() - new.webhooks.keys()):
        if count := outbox.clear(tx.flush(), outbox.webhook(name)):
            tx.record(feeds.given_up(name, count, "removed"))
    for name in set(old.called_reviewers) - set(new.called_reviewers):
        outbox.clear(tx.flush(), outbox.reviewer(name))
    for name in set(new.called_reviewers) - set(old.called_reviewers):
        _ask_about_what_waits(tx, name)


def _ask_about_what_waits(tx: Transaction, reviewer: str) -> None:
    for subject in quarantines.awaiting(tx.connection, reviewer):
        if subject.asks(reviewer):
            tx.ask(reviewer, subject)
    after = 0
    while rows := list(
        effects.page(
            tx.flush(),
            after=after,
            most=limits.PAGE_ITEMS,
            states=(),
            equal=[],
            waiting_for=f"review:{reviewer}",
            freezes=(),
        )
    ):
        after = rows[-1][0]
        for effect in (documents.readable(document, Effect) for _, document in rows):
            if effect and reviews.awaited(effect, reviewer, effect.digest):
                tx.ask(reviewer, effect)
