"""A Kafka record as an effect. Kafka dedupes only one producer's retries, so there is one try."""

import asyncio

from gatekeeper.config.messaging import KafkaDestinationSettings
from gatekeeper.kafka.connection import Trouble, client_options
from gatekeeper.kafka.producer import KafkaRecord, Producer
from gatekeeper.rules import exact, templates
from gatekeeper.rules.effect import Effect, Receipt
from gatekeeper.rules.states import Outcome
from gatekeeper.rules.times import SECOND


class KafkaDestination:
    def __init__(self, settings: KafkaDestinationSettings) -> None:
        self._settings, self._options = settings, client_options(settings)
        self.concurrency = settings.concurrency
        self.address = exact.digest([sorted(settings.brokers), settings.topic])[:16]

    async def send(self, effect: Effect) -> Receipt:
        settings, record, connected = self._settings, self._record(effect), False
        # A new producer for each record: only a failure to connect proves that nothing was sent,
        # and a kept one would learn that the cluster is down with the record already in hand.
        seconds = settings.timeout / SECOND
        producer = Producer(settings.topic, settings.brokers, self._options, seconds)
        try:
            async with asyncio.timeout(seconds):
                await producer.connect()
                connected = True
                refused = await producer.send([record])
        except (Trouble, TimeoutError) as error:
            cause = f" {error.cause}" if isinstance(error, Trouble) else ""
            if connected:
                return Receipt(Outcome.IN_DOUBT, f"Kafka did not confirm the record.{cause}")
            return Receipt(Outcome.UNSENT, f"Kafka or its topic could not be reached.{cause}")
        finally:
            await producer.close()
        if refused:
            return Receipt(Outcome.FAILED, "the record is larger than the topic takes")
        return Receipt(Outcome.DELIVERED, None, {"topic": settings.topic})

    async def close(self) -> None:
        """Each record has a producer of its own."""

    def _record(self, effect: Effect) -> KafkaRecord:
        fields = templates.fields_of(effect)
        return KafkaRecord(
            templates.text(self._settings.key, fields).encode(),
            exact.dumps(templates.fill(self._settings.value, fields)),
            [("Idempotency-Key", effect.key.encode()), ("Gatekeeper-Effect", effect.id.encode())],
        )
