"""What `/metrics` shows. Labels come from the configuration, never from an agent.

A counter or a histogram counts this node's own commits, so the sum over nodes is the gate's. It is
there at zero from the first scrape, so that `increase` sees its first count. A gauge is read from
the database at each scrape, so every node gives the same, but for those about its own files.
"""

import functools

from prometheus_client import CONTENT_TYPE_LATEST, ProcessCollector, generate_latest

from gatekeeper.api.metrics import access, gauges
from gatekeeper.api.metrics.canary import CanaryMetrics
from gatekeeper.api.metrics.effects import EffectMetrics
from gatekeeper.api.metrics.instruments import Instruments
from gatekeeper.api.metrics.monitor import MonitorMetrics
from gatekeeper.api.metrics.people import PeopleMetrics
from gatekeeper.gate import tokens
from gatekeeper.node.reloader import Reloader
from gatekeeper.rules.access import Actor
from gatekeeper.rules.canary import is_canary
from gatekeeper.store.store import Store
from gatekeeper.store.transaction import Commit, Snapshot

CONTENT_TYPE = CONTENT_TYPE_LATEST


class Metrics:
    def __init__(self, store: Store) -> None:
        self._store, own = store, Instruments()
        self.registry = own.registry
        self.reloader: Reloader | None = None
        ProcessCollector(registry=own.registry)
        self._batch = own.histogram(
            "commit_commands", "Commands that shared one commit.", buckets=(1, 2, 4, 16, 64, 256)
        )
        answers = own.counter(
            "http_requests", "HTTP requests that this node has answered.", "operation", "status"
        )
        self._answers = functools.cache(answers.labels)  # finding one costs more than counting
        self._parts = (
            EffectMetrics(own),
            PeopleMetrics(own),
            MonitorMetrics(own),
            CanaryMetrics(own, store.clock),
        )
        store.listeners.append(self._committed)

    def answered(self, operation: str, status: int) -> None:
        self._answers(operation, status).inc()

    async def render(self, actor: Actor) -> bytes:
        def measure(snapshot: Snapshot) -> bytes:
            tokens.check_still_live(snapshot, actor)
            now = Instruments()  # new each time, so that no gauge outlives what it measured
            gauges.measure(snapshot, now)
            access.measure(snapshot, now, self.reloader)
            for part in self._parts:
                part.measure(snapshot, now)
            return generate_latest(self.registry) + generate_latest(now.registry)

        return await self._store.read(measure)

    def _committed(self, commit: Commit) -> None:
        if commit.records:
            self._batch.observe(commit.commands)
        for record in commit.records:
            if not (record.effect and is_canary(record.effect)):
                for part in self._parts:
                    part.committed(record)
