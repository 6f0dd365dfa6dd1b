"""Sends records to Kafka, and says which of them it would not take."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from aiokafka import AIOKafkaProducer, errors

from gatekeeper.kafka.connection import FAILURES, explained
from gatekeeper.rules import limits

TIMEOUT_SECONDS = 8

_AT_ONCE_BYTES = 2 * 2**20  # so that a slow link meets the timeout too
_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)


@dataclass(frozen=True)
class KafkaRecord:
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]] = ()


class Producer:
    """For one topic, so that trouble with it holds up no other."""

    def __init__(
        self,
        topic: str,
        brokers: Sequence[str],
        options: Mapping[str, Any],
        timeout_seconds: float | None = None,
    ) -> None:
        self.topic, self._timeout_seconds = topic, timeout_seconds or TIMEOUT_SECONDS
        self._options = {**options, "bootstrap_servers": list(brokers)}
        self._client: Any = None

    async def send(self, records: Sequence[KafkaRecord]) -> list[int]:
        """The indexes of the records that Kafka refuses. Every replica in sync has the others.

        Raises Trouble if that is unknown. Some may then have arrived.
        """
        if len(records) == 1 or sum(len(r.value or b"") for r in records) <= _AT_ONCE_BYTES:
            try:
                await self._send_together(records)
                return []
            except _TOO_LARGE:
                # Kafka refuses a whole batch, so the rest must be parted from the one at fault.
                if len(records) == 1:
                    return [0]
            except FAILURES as error:
                raise explained(error, self.topic) from None
        half = len(records) // 2
        first, second = await self.send(records[:half]), await self.send(records[half:])
        return first + [half + index for index in second]

    async def connect(self) -> None:
        """Reach the cluster and find the topic, with no record at stake. Raises Trouble."""
        try:
            async with asyncio.timeout(self._timeout_seconds):
                await (self._client or await self._start()).partitions_for(self.topic)
        except FAILURES as error:
            raise explained(error, self.topic) from None

    async def close(self) -> None:
        """Give up on what is unacknowledged. aiokafka's `stop` would wait for it for ever."""
        client, self._client = self._client, None
        if client:
            client._closed = True
            with contextlib.suppress(*FAILURES):
                await asyncio.wait_for(client._sender.close(), 1)
            await client.client.close()

    async def _send_together(self, records: Sequence[KafkaRecord]) -> None:
        receipts: list[asyncio.Future[object]] = []
        try:
            async with asyncio.timeout(self._timeout_seconds):
                client = self._client or await self._start()
                for r in records:
                    sent = client.send(self.topic, r.value, r.key, headers=list(r.headers))
                    receipts.append(await sent)
                await asyncio.gather(*receipts)
        except BaseException:
            # After a failed batch, an idempotent producer's sequence numbers are out of step.
            for receipt in receipts:
                receipt.cancel()
            await self.close()
            raise

    async def _start(self) -> Any:
        self._client = AIOKafkaProducer(
            **self._options,
            acks="all",
            enable_idempotence=True,
            compression_type="gzip",  # a dead letter may have fitted its topic only compressed
            max_batch_size=256 * 1024,
            max_request_size=2 * limits.EVENTS_BODY_BYTES,
        )
        await self._client.start()
        return self._client
