"""`gatekeeper serve` and `worker`."""

from typing import Annotated

import typer

from gatekeeper.cli import options
from gatekeeper.cli.options import Config, Drop
from gatekeeper.extras import needing
from gatekeeper.rules.errors import BadInput

Listen = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT", help="In place of the configured address. Port 0 takes a free one."
    ),
]


def serve(listen: Listen = None, drop: Drop = None, config: Config = None) -> None:
    """Run the gate and its HTTP API, until SIGINT or SIGTERM. SIGHUP reloads its files."""
    from gatekeeper.api import server
    from gatekeeper.config.load import load

    path = options.config_path(config)
    configuration = load(path)
    server.run(path, configuration, listen or configuration.settings.listen, drop=drop or ())


def worker(listen: Listen = None, drop: Drop = None, config: Config = None) -> None:
    """Run the gate as `serve` does, and also read events from Kafka and publish to it."""
    from gatekeeper.api import server
    from gatekeeper.config.load import load

    with needing("kafka", "The worker"):
        from gatekeeper.streams.worker import Worker
    path = options.config_path(config)
    configuration = load(path)
    settings = configuration.settings
    if settings.kafka is None:
        raise BadInput(f'{path}: a worker needs the key "kafka", with "brokers" and "topics".')
    alongside = Worker(settings, settings.kafka)
    server.run(path, configuration, listen or settings.listen, alongside, drop=drop or ())
