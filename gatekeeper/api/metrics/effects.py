"""The part of `/metrics` that counts effects on their way through the gate."""

from itertools import product

from gatekeeper.api.metrics.instruments import Instruments
from gatekeeper.rules.change import Record
from gatekeeper.rules.report import buffer_to_write_ms
from gatekeeper.rules.states import State, Verdict
from gatekeeper.rules.times import SECOND
from gatekeeper.store.transaction import Snapshot

_LATENCY_SECONDS = (0.01, 0.05, 0.25, 1, 5, 15, 60, 120, 300, 600, 900, 3600, 4 * 3600, 24 * 3600)
_USUAL_RECORDS = ("requested", "duplicate", "conflict", "reviewed", "over_budget", *State)
# Where a key was seen, and who made it. An effect's is always the gate's.
_KEYS = (("effect", "gate"), ("event", "gate"), ("event", "model"), ("event", "none"))


class EffectMetrics:
    def __init__(self, own: Instruments) -> None:
        self._records = own.counter(
            "records", "Log records that this node has written.", "type", "action"
        )
        self._attempted = own.counter(
            "effects_attempted", "Effects whose first attempt has begun.", "action"
        )
        self._reversed = own.counter("effects_reversed", "Effects that were undone.", "action")
        self._latency = own.histogram(
            "buffer_to_write_seconds",
            "From acceptance to the destination's acknowledgement.",
            "action",
            buckets=_LATENCY_SECONDS,
        )
        self._reviews = own.counter(
            "reviews", "Verdicts on effects, and calls that brought none.", "reviewer", "outcome"
        )
        self._keys = own.counter(
            "idempotency_keys", "Idempotency keys, by who made them.", "action", "seen_in", "origin"
        )
        self._given_up = own.counter(
            "webhook_given_up",
            "Messages that this node has given up, which their webhook will never get.",
            "webhook",
        )

    def measure(self, snapshot: Snapshot, _: Instruments) -> None:
        rulebook = snapshot.world.rulebook
        for action, policy in rulebook.policies.items():
            for metric in (self._attempted, self._reversed, self._latency):
                metric.labels(action)
            for type_ in _USUAL_RECORDS:
                self._records.labels(type_, action)
            for key in _KEYS:
                self._keys.labels(action, *key)
            for _place, terms in policy.sources_of_terms():
                for review in product(terms.reviewers, Verdict):
                    self._reviews.labels(*review)
        for webhook in rulebook.webhooks:
            self._given_up.labels(webhook)

    def committed(self, record: Record) -> None:
        effect, data = record.effect, record.data
        action = effect.request.action if effect else ""
        self._records.labels(record.type, action).inc()
        if record.type == State.SENDING and data["attempt"] == 1:
            self._attempted.labels(action).inc()
            self._keys.labels(action, "effect", "gate").inc()
        elif record.type == State.DELIVERED and effect:
            if (latency_ms := buffer_to_write_ms(effect)) is not None:
                self._latency.labels(action).observe(latency_ms / SECOND)
        elif record.type == State.REVERSED:
            self._reversed.labels(action).inc()
        elif record.type in ("reviewed", "review_unanswered"):
            self._reviews.labels(record.by or data["reviewer"], data["outcome"]).inc()
        elif record.type == "event" and "key_origin" in data:
            self._keys.labels(data["action"], "event", data["key_origin"]).inc()
        elif record.type == "webhook_given_up":
            self._given_up.labels(data["webhook"]).inc(data["count"])
