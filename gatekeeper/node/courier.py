"""Takes notices from the outbox to one channel. A notice may arrive twice, but is never lost."""

import asyncio
from functools import partial

from msgspec import DecodeError

from gatekeeper.channels import Channel, Undelivered
from gatekeeper.node.service import Service, report
from gatekeeper.rules import life, notices
from gatekeeper.rules.change import Notice, Record
from gatekeeper.rules.rulebook import CONSOLE
from gatekeeper.rules.times import MINUTE, SECOND, backoff_ms
from gatekeeper.store import outbox
from gatekeeper.store.outbox import Parcel
from gatekeeper.store.store import Store
from gatekeeper.store.transaction import Transaction

_LEASE_MS = MINUTE
_TIMEOUT_MS = 30 * SECOND


class Courier(Service):
    def __init__(self, store: Store, name: str, channel: Channel) -> None:
        super().__init__()
        self._store, self._name, self._channel = store, name, channel

    async def run_once(self) -> int | None:
        room = self._channel.concurrency - len(self.jobs)
        if room <= 0:
            return None
        parcels, more = await self._store.write(partial(self._lease, room))
        for parcel, notice in parcels:
            self.start_job(self._deliver(parcel, notice))
        return 0 if more else None

    def _lease(self, room: int, tx: Transaction) -> tuple[list[tuple[Parcel, Notice]], bool]:
        now_ms = tx.world.now.wall_ms
        until_ms = now_ms + _LEASE_MS
        leased = outbox.lease(tx.flush(), self._name, now_ms=now_ms, until_ms=until_ms, most=room)
        tx.prefetch({parcel.key for parcel in leased})
        parcels = []
        for parcel in leased:
            try:
                notice, effect = parcel.notice(), tx.effect(parcel.key)
            except DecodeError as error:
                report(f"A notice of {parcel.key} is damaged, and is put off", error)
                continue
            matters = effect is not None and notices.still_matters(notice, effect)
            if matters:
                parcels.append((parcel, notice))
            # A console notice was delivered at its commit, so its echo needs no receipt.
            if not matters or self._name == CONSOLE:
                tx.drop_parcel(parcel.id)
        return parcels, len(leased) == room

    async def _deliver(self, parcel: Parcel, notice: Notice) -> None:
        failure = None
        try:
            async with asyncio.timeout(_TIMEOUT_MS / SECOND):
                await self._channel.deliver(notice)
        except Undelivered as error:
            failure = error
        except Exception as error:
            report(f"The channel {self._name} broke on a notice of {notice.effect}", error)
            failure = Undelivered(f"the channel raised {type(error).__name__}", retry=True)
        if self._name != CONSOLE:
            await self._store.write(partial(_settle, parcel, notice, failure), about=notice.effect)


def _settle(parcel: Parcel, notice: Notice, failure: Undelivered | None, tx: Transaction) -> None:
    effect = tx.effect(notice.effect)
    assert effect is not None
    if failure is None:
        tx.apply(life.notice_delivered(effect, tx.world, notice))
        return tx.drop_parcel(parcel.id)
    to = {"person": notice.person, "channel": notice.channel}
    tx.record(Record("notice_failed", None, effect, to, {"reason": str(failure)}))
    if not failure.retry:
        return tx.drop_parcel(parcel.id)
    retry_at_ms = tx.world.now.wall_ms + backoff_ms(parcel.attempts)
    return outbox.postpone(tx.connection, parcel.id, retry_at_ms)
