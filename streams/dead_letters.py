"""Records that could not be used go to a topic of their own, whole, with the reason."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from aiokafka import ConsumerRecord

from gatekeeper.kafka.producer import KafkaRecord, Producer
from gatekeeper.rules.text import counted, visible

logger = logging.getLogger("gatekeeper")

_OURS = "gatekeeper-"
_REASONS = 5
_REASON_CHARS = 400


def place_of(record: ConsumerRecord) -> str:
    return f"{record.topic}/{record.partition}/{record.offset}"


@dataclass(frozen=True)
class DeadLetter:
    record: ConsumerRecord
    reasons: Sequence[str]

    @property
    def place(self) -> str:
        return place_of(self.record)

    @property
    def reason(self) -> str:
        more = len(self.reasons) - _REASONS
        told = [visible(reason, _REASON_CHARS) for reason in self.reasons[:_REASONS]]
        return " ".join([*told, f"And {more:,} more."] if more > 0 else told)

    def whole(self) -> KafkaRecord:
        # A producer's own `gatekeeper-reason` must not pass for ours.
        theirs = [h for h in self.record.headers if not h[0].lower().startswith(_OURS)]
        # A compacted topic takes no record without a key.
        key = self.place.encode() if self.record.key is None else self.record.key
        return KafkaRecord(key, self.record.value, [*theirs, *self._headers()])

    def pointer(self) -> KafkaRecord:
        size = str(len(self.record.value or b"")).encode()
        return KafkaRecord(self.place.encode(), b"", [*self._headers(), (f"{_OURS}omitted", size)])

    def _headers(self) -> list[tuple[str, bytes]]:
        record = self.record
        facts = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
        facts |= {"reason": self.reason}
        return [(_OURS + name, str(fact).encode()) for name, fact in facts.items()]


async def send(producer: Producer, letters: Sequence[DeadLetter]) -> None:
    """One that is too large is replaced by a pointer to it, so it cannot block its partition."""
    for index in await producer.send([letter.whole() for letter in letters]):
        letter = letters[index]
        lost = await producer.send([letter.pointer()])
        logger.error(
            "%s is too large for %s, which has %s. Read it from its own topic. %s",
            letter.place,
            producer.topic,
            "no trace of it" if lost else "only its place and reason",
            letter.reason,
        )
    count, first = counted(len(letters), "dead letter"), letters[0]
    logger.warning("%s, from %s on: %s", count, first.place, first.reason)
