"""The canary's part of `/metrics`."""

from gatekeeper.api.metrics.instruments import Instruments
from gatekeeper.clock import Clock
from gatekeeper.rules.canary import Try
from gatekeeper.rules.change import Record
from gatekeeper.rules.times import SECOND
from gatekeeper.store import canary
from gatekeeper.store.transaction import Snapshot


class CanaryMetrics:
    def __init__(self, own: Instruments, clock: Clock) -> None:
        self._clock, self._started_ms = clock, clock.wall_ms()
        self._held_ms: int | None = None
        self._tries = own.counter("canary_tries", "This node's claims on the canary.", "outcome")
        for outcome in Try:
            self._tries.labels(outcome)

    def measure(self, snapshot: Snapshot, now: Instruments) -> None:
        count, latest_us = canary.releases(snapshot.connection)  # even once it is turned off
        now.gauge("canary_releases", "Canaries that were ever released.").set(count)
        latest = now.gauge(
            "canary_released_timestamp_seconds", "When a canary was last released, or 0."
        )
        latest.set(latest_us / 1e6)
        if settings := snapshot.world.rulebook.canary:
            every = now.gauge("canary_interval_seconds", "The time between canaries.")
            every.set(settings.every_ms / SECOND)
            quiet = now.gauge(
                "canary_quiet_seconds", "Since this node last proved to hold a canary."
            )
            quiet.set(max(snapshot.world.now.wall_ms - self._quiet_since_ms(snapshot), 0) / SECOND)

    def committed(self, record: Record) -> None:
        if record.type == "canary_tried":
            self._tries.labels(record.data["outcome"]).inc()
            if record.data["outcome"] is Try.HELD:
                self._held_ms = self._clock.wall_ms()

    def _quiet_since_ms(self, snapshot: Snapshot) -> int:
        """A restart does not end a silence in which no canary was sent."""
        if self._held_ms is not None:
            return self._held_ms
        newest = canary.newest(snapshot.connection)
        return min(self._started_ms, newest.created_ms if newest else self._started_ms)
