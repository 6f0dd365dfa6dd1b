"""Takes one feed from the outbox to its topic. A record may arrive twice, but is never lost."""

import logging
from functools import partial

from gatekeeper.kafka.connection import Trouble
from gatekeeper.kafka.producer import TIMEOUT_SECONDS, KafkaRecord, Producer
from gatekeeper.node.relay import Relay
from gatekeeper.rules.times import MINUTE, SECOND
from gatekeeper.store import outbox
from gatekeeper.store.outbox import Parcel
from gatekeeper.store.store import Store
from gatekeeper.store.transaction import Transaction
from gatekeeper.streams.status import Status
from gatekeeper.streams.watch import Watch

logger = logging.getLogger("gatekeeper")

_LEASE_MS = (TIMEOUT_SECONDS + 2) * SECOND
_PASS = 200


class Publisher(Relay):
    def __init__(
        self, store: Store, channel: str, producer: Producer, watch: Watch, status: Status
    ) -> None:
        super().__init__(store, channel)
        self._producer, self._watch, self._status = producer, watch, status

    async def run_once(self) -> int | None:
        # A worker that cannot reach Kafka leaves the rows to one that can.
        if not self._watch.usable.is_set():
            return None
        work = f"Publishing {self.channel}"
        if not (parcels := await self.lease(_PASS, _LEASE_MS)):
            self._status.working(work)
            return None
        records = [KafkaRecord(parcel.key.encode(), parcel.document.encode()) for parcel in parcels]
        try:
            refused = [parcels[index] for index in await self._producer.send(records)]
        except Trouble as trouble:
            self._status.failing(work, trouble)
            return None
        self._status.working(work)
        self._status.published.labels(self._producer.topic).inc(len(parcels) - len(refused))
        await self.store.write(partial(_settle, parcels, refused))
        for parcel in refused:
            logger.error(
                "The record for %s is too large for %s, and is put off for 5 minutes. "
                "Raise the topic's max.message.bytes.",
                parcel.key,
                self._producer.topic,
            )
        return 0 if len(parcels) == _PASS else None


def _settle(parcels: list[Parcel], refused: list[Parcel], tx: Transaction) -> None:
    for parcel in parcels:
        if parcel in refused:
            outbox.postpone(tx.connection, [parcel], tx.world.now.wall_ms + 5 * MINUTE)
        else:
            tx.drop_parcel(parcel.id)
