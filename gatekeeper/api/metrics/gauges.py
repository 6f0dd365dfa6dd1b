"""The gauges of `/metrics` that say what is unfinished, and what is spent."""

from gatekeeper.api.metrics.instruments import Instruments, action_label
from gatekeeper.gate.budgets import spending
from gatekeeper.rules import budgets
from gatekeeper.rules.rewind import Why
from gatekeeper.rules.times import format_duration, to_datetime
from gatekeeper.store import canary, effects, ledger, metrics, outbox
from gatekeeper.store.transaction import Snapshot

_FAILED_UNDO = {Why.UNDO_IMPOSSIBLE, Why.UNDO_FAILED, Why.UNDO_IN_DOUBT}


def measure(snapshot: Snapshot, now: Instruments) -> None:
    _effects(snapshot, now)
    _ledger(snapshot, now)
    _budgets(snapshot, now)
    now.gauge("freezes", "Freezes in force.").set(len(snapshot.world.freezes))
    waiting = now.gauge("outbox", "Notices and messages that are yet to be handed on.", "channel")
    channels = {c for person in snapshot.world.rulebook.people.values() for c in person.channels}
    counts = dict.fromkeys((*snapshot.world.rulebook.feeds, *sorted(channels)), 0)
    for channel, count in (counts | outbox.count(snapshot.connection)).items():
        waiting.labels(channel).set(count)


def _effects(snapshot: Snapshot, now: Instruments) -> None:
    connection = snapshot.connection
    unfinished = now.gauge("effects", "Unfinished effects in the whole gate.", "state")
    bird = canary.newest(connection)
    for state, count in effects.count_unfinished(connection).items():
        unfinished.labels(state).set(count - (bird is not None and bird.state == state))
    since, time = metrics.in_doubt_since(connection), to_datetime(snapshot.world.now.wall_ms)
    age = now.gauge("oldest_in_doubt_seconds", "How long the oldest doubt has stood, or 0.")
    age.set(max((time - since).total_seconds(), 0) if since else 0)


def _ledger(snapshot: Snapshot, now: Instruments) -> None:
    rulebook = snapshot.world.rulebook
    open_ = now.gauge("ledger_open", "What no rewind could undo, and nobody ticked off.", "action")
    failed = now.gauge(
        "undos_failed",
        "Open entries of the ledger whose undo failed, is in doubt or was refused.",
        "action",
    )
    none = {(action, ""): 0 for action in rulebook.policies}
    for (action, why), count in (none | ledger.count_open(snapshot.connection)).items():
        open_.labels(action_label(action, rulebook)).inc(count)
        failed.labels(action_label(action, rulebook)).inc(count if why in _FAILED_UNDO else 0)


def _budgets(snapshot: Snapshot, now: Instruments) -> None:
    """A run, an agent and a currency are an agent's words, so only the fullest account shows."""
    labels = ("action", "per", "window")
    used = now.gauge(
        "budget_used_ratio",
        "Spent over the limit, in a budget's fullest account.",
        *labels,
        "measure",
    )
    spent = now.gauge("model_tokens_spent", "Tokens spent in a budget's fullest account.", *labels)
    authorized = now.gauge("model_tokens_authorized", "The limit of a budget of tokens.", *labels)
    its: tuple[str, str, str]
    for policy, budget in budgets.each(snapshot.world.rulebook):
        its = (policy.action, budget.per, format_duration(budget.window) if budget.window else "")
        if budget.time is None:
            used.labels(*its, budget.measure)
        if budget.tokens is not None:
            spent.labels(*its)
            authorized.labels(*its).set(budget.tokens)
    for account in reversed(spending(snapshot)):  # the fullest last
        its = (account.action, account.per, account.window or "")
        ratio = float(account.spent) / float(account.limit) if account.limit else float("inf")
        used.labels(*its, account.measure).set(ratio)
        if account.measure == "tokens":
            spent.labels(*its).set(float(account.spent))
            authorized.labels(*its).set(float(account.limit or 0))
