"""What each part of `/metrics` is made of."""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from gatekeeper.rules import canary
from gatekeeper.rules.rulebook import Rulebook


class Instruments:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()

    def counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"gatekeeper_{name}", meaning, labels, registry=self.registry)

    def gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"gatekeeper_{name}", meaning, labels, registry=self.registry)

    def histogram(
        self, name: str, meaning: str, *labels: str, buckets: Sequence[float]
    ) -> Histogram:
        return Histogram(
            f"gatekeeper_{name}", meaning, labels, buckets=buckets, registry=self.registry
        )


def action_label(action: str, rulebook: Rulebook) -> str:
    """An event can name any action, and only the configuration's own words may be a label."""
    return action if action in rulebook.policies or action in ("", canary.ACTION) else "other"
