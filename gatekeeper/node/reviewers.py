"""Calls one reviewer about each digest that needs its PASS. Retries transport, never judgement."""

import logging
from functools import partial

from msgspec.structs import replace

from gatekeeper.destinations.exchange import Reply
from gatekeeper.destinations.outgoing import cause
from gatekeeper.gate import rereviews
from gatekeeper.gate.effects import apply
from gatekeeper.monitor.quarantine import is_subject_id
from gatekeeper.node.relay import Poster
from gatekeeper.node.service import write_patiently
from gatekeeper.rules import reviews
from gatekeeper.rules.reviews import Answer, Said, Unanswered
from gatekeeper.rules.seldom import worth_saying
from gatekeeper.rules.states import Verdict
from gatekeeper.store import outbox
from gatekeeper.store.outbox import Parcel
from gatekeeper.store.store import Store
from gatekeeper.store.transaction import Snapshot, Transaction
from gatekeeper.webhooks.endpoint import Endpoint

logger = logging.getLogger("gatekeeper")


class ReviewerPoster(Poster):
    """A parcel's key is an effect or a quarantined subject, and its document is the digest."""

    def __init__(self, store: Store, name: str, endpoint: Endpoint) -> None:
        super().__init__(store, outbox.reviewer(name), endpoint)
        self._name = name
        self._failures = 0

    async def carry(self, parcel: Parcel, id_: str) -> None:
        if (question := await self.store.read(partial(self._question, parcel))) is None:
            return await self.store.write(lambda tx: tx.drop_parcel(parcel.id))
        reply = await self.endpoint.post(id_, question)
        answer = _answer_in(reply, parcel.document)
        self._tell_of(answer, parcel)
        if isinstance(answer, Said):
            answer = replace(answer, note=self.endpoint.secrets.blank(answer.note))
        again = isinstance(answer, Unanswered) and answer.again
        pause_ms = self.back_off(parcel, reply.retry_after_ms) if again else None
        # Patiently, since a FAIL that is lost here would be asked for again.
        settle = partial(self._settle, parcel, answer, pause_ms)
        return await write_patiently(self.store, settle, about=parcel.key)

    def _question(self, parcel: Parcel, snapshot: Snapshot) -> bytes | None:
        if is_subject_id(parcel.key):
            return rereviews.question(snapshot, self._name, parcel)
        effect = snapshot.effect(parcel.key)
        if effect and reviews.awaited(effect, self._name, parcel.document):
            return reviews.question(effect, snapshot.world, self._name)
        return None

    def _settle(
        self, parcel: Parcel, answer: Answer, pause_ms: int | None, tx: Transaction
    ) -> None:
        if is_subject_id(parcel.key):
            rereviews.answered(tx, self._name, parcel, answer)
        else:
            self._review(parcel, answer, tx)
        if pause_ms is None:
            tx.drop_parcel(parcel.id)
        else:
            outbox.postpone(tx.connection, [parcel], tx.world.now.wall_ms + pause_ms)

    def _review(self, parcel: Parcel, answer: Answer, tx: Transaction) -> None:
        effect = tx.effect(parcel.key)
        assert effect is not None
        asked = {"reviewer": self._name, "digest": parcel.document}
        apply(
            tx, reviews.answered(effect, tx.world, **asked, answer=answer, attempt=parcel.attempts)
        )

    def _tell_of(self, answer: Answer, parcel: Parcel) -> None:
        if not isinstance(answer, Unanswered):
            self._failures = 0
            return
        self._failures += 1
        if worth_saying(self._failures):
            logger.warning(
                "The reviewer %s gave no verdict on %s, so it stays held: %s.",
                *(self._name, parcel.key, answer.why),
            )


def _answer_in(reply: Reply, digest: str) -> Answer:
    answer = reviews.read(reply.status, None if reply.too_large else reply.text, digest)
    # A FAIL that was read whole stands, even if the connection then broke.
    if not reply.broke or (isinstance(answer, Said) and answer.verdict is Verdict.FAIL):
        return answer
    outcome = Verdict.TIMEOUT if reply.broke == cause(TimeoutError()) else Verdict.ERROR
    return Unanswered(outcome, reply.broke, again=True)
