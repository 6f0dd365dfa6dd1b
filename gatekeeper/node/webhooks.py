"""Posts the feeds to one webhook, and gives up what would otherwise pile up for ever."""

import logging
from functools import partial

from gatekeeper.node.relay import Poster
from gatekeeper.rules import feeds, limits
from gatekeeper.rules.seldom import worth_saying
from gatekeeper.rules.times import SECOND
from gatekeeper.store import outbox
from gatekeeper.store.outbox import Parcel
from gatekeeper.store.store import Store
from gatekeeper.store.transaction import Snapshot, Transaction
from gatekeeper.webhooks.endpoint import Endpoint

logger = logging.getLogger("gatekeeper")

_TRIM_EVERY_MS = 10 * SECOND
_TRIM_PASS = 2_000


class WebhookPoster(Poster):
    def __init__(self, store: Store, name: str, endpoint: Endpoint) -> None:
        super().__init__(store, outbox.webhook(name), endpoint)
        self._name = name
        self._failures = 0
        self._trim_at_ms = store.clock.monotonic_ms()

    async def run_once(self) -> int | None:
        if (now_ms := self.store.clock.monotonic_ms()) >= self._trim_at_ms:
            if excess := await self.store.read(self._excess):
                await self.store.write(partial(self._give_up, excess, "backlog"), weight=100)
            if len(excess) == _TRIM_PASS:
                return 0
            self._trim_at_ms = now_ms + _TRIM_EVERY_MS
        return await super().run_once()

    async def carry(self, parcel: Parcel, id_: str) -> None:
        reply = await self.endpoint.post(id_, parcel.document.encode())
        if not reply.ok:
            why = reply.broke or f"HTTP {reply.status}"
            return await self._failed(parcel, why, reply.retry_after_ms)
        if parcel.attempts > 1:  # it has recovered, which a first attempt's success does not show
            self._failures = 0
        return await self.store.write(lambda tx: tx.drop_parcel(parcel.id))

    async def _failed(self, parcel: Parcel, why: str, retry_after_ms: int) -> None:
        pause_ms = self.back_off(parcel, retry_after_ms)
        self._failures += 1
        if worth_saying(self._failures):
            logger.warning(
                "The webhook %s did not take a message: %s. Try `gatekeeper check --live`.",
                *(self._name, why),
            )
        now_ms = self.store.clock.wall_ms()
        if feeds.too_old(parcel.document, now_ms):
            await self.store.write(partial(self._give_up, [parcel.id], "age"))
        else:
            until_ms = now_ms + pause_ms
            await self.store.write(lambda tx: outbox.postpone(tx.connection, [parcel], until_ms))

    def _excess(self, snapshot: Snapshot) -> list[str]:
        """The oldest, as the newest say how things stand."""
        excess = outbox.size(snapshot.connection, self.channel) - limits.WEBHOOK_BACKLOG
        most = min(excess, _TRIM_PASS)
        return outbox.oldest(snapshot.connection, self.channel, most) if excess > 0 else []

    def _give_up(self, ids: list[str], why: str, tx: Transaction) -> None:
        if count := outbox.remove(tx.flush(), ids):  # another node may have come first
            tx.record(feeds.given_up(self._name, count, why))
