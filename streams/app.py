"""The Faust app: one agent, which stores each fetch and only then commits its offsets."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

import faust
from aiokafka import ConsumerRecord
from faust.app.base import BootStrategy
from faust.tables import TableManager
from faust.types import TP, StreamT

from gatekeeper.config.kafka import KafkaSettings
from gatekeeper.rules.text import counted
from gatekeeper.streams import driver
from gatekeeper.streams.status import Status

logger = logging.getLogger("gatekeeper")


class _Boot(BootStrategy):
    enable_kafka_producer = False  # ours is idempotent, and says what became of each record


class _NoTables(TableManager):
    async def on_start(self) -> None:
        # Faust first sleeps a second, for tables to be declared.
        await self._update_channels()
        await self.recovery.start()


class App(faust.App):
    BootStrategy = _Boot
    consumer: driver.Consumer

    def __init__(
        self,
        kafka: KafkaSettings,
        options: Mapping[str, Any],
        store: Callable[[Sequence[ConsumerRecord]], Awaitable[None]],
        status: Status,
    ) -> None:
        super().__init__(
            kafka.group,
            loop=asyncio.get_running_loop(),
            broker=[f"kafka://{broker}" for broker in kafka.brokers],
            env={},  # or BROKER_URL and the like would overrule the configuration
            key_serializer="raw",
            value_serializer="raw",
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_recovery_delay=0,
            TableManager=_NoTables,
        )
        self.transport = driver.Transport(self.conf.broker, self)
        self.consumer.options = {
            **options,
            "bootstrap_servers": list(kafka.brokers),
            "group_id": kafka.group,
            "session_timeout_ms": kafka.session_timeout,
            "heartbeat_interval_ms": min(kafka.session_timeout // 4, 1_000),
        }
        self._store, self._status = store, status
        self.agent(self.topic(*kafka.topics, acks=False), name="intake")(self._intake)
        self.on_partitions_assigned.connect(self._assigned)  # type: ignore[arg-type]

    async def _intake(self, stream: StreamT[driver.Fetch]) -> None:
        try:
            async for fetch in stream:
                if fetch.rewound:
                    continue
                fetch.arrived = True
                await self._store(fetch.records)
                await self.consumer.commit_fetch(fetch)
        except Exception as error:
            await self.crash(error)  # Faust's supervisor would start the agent again

    async def _assigned(self, _: object, assigned: set[TP], **__: object) -> None:
        logger.info(
            "Reading %s, in the group %s.", counted(len(assigned), "partition"), self.conf.id
        )
        self._status.joined = True

    def _create_directories(self) -> None:
        """All state is in SQL."""

    def _init_fixups(self) -> list[Any]:
        return []  # Faust would load Django if the environment named a project
