"""Every metric that a gate or a worker makes, as a real scrape finds them."""

import tempfile
from functools import cache
from pathlib import Path
from unittest import mock

from prometheus_client import CollectorRegistry
from prometheus_client.metrics import MetricWrapperBase

from gatekeeper.api.metrics import Metrics
from gatekeeper.client import loop
from gatekeeper.client.embedded import actor_for
from gatekeeper.config.kafka import KafkaSettings
from gatekeeper.config.load import load
from gatekeeper.streams.status import Status
from gatekeeper.testing.rig import FakeClock, Rig
from tests.surface.markdown import code, table


@cache
def _metrics():
    """The name, type, labels and help of each. A scrape shows no labels of one with no sample."""
    with (
        tempfile.TemporaryDirectory() as directory,
        mock.patch.object(CollectorRegistry, "register") as register,
    ):
        loop.block_on(_scrape(Path(directory)))
        Status(KafkaSettings(brokers="unused.invalid:9092", topics={"a": {}}), CollectorRegistry())
    made = [call.args[0] for call in register.call_args_list]
    return sorted(
        (
            f"{family.name}{'_total' * (family.type == 'counter')}",
            family.type,
            each._labelnames,
            family.documentation,
        )
        for each in made
        if isinstance(each, MetricWrapperBase)
        for family in each.describe()
    )


async def _scrape(directory):
    (directory / "gatekeeper.yaml").write_text("{policies: read.yaml, canary: {}}")
    (directory / "read.yaml").write_text("{action: look, kind: read}")
    rig = await Rig.open(load(directory / "gatekeeper.yaml"), FakeClock())
    try:
        await Metrics(rig.node.gate.store).render(actor_for("prometheus", "metrics"))
    finally:
        await rig.node.close()


def facts():
    return [f"{name}{{{', '.join(labels)}}} {type_}" for name, type_, labels, _ in _metrics()]


def reference():
    rows = [(f"`{name}`", type_, code(labels), help_) for name, type_, labels, help_ in _metrics()]
    return {"metrics": table(("Metric", "Type", "Labels", "Measures"), rows)}
