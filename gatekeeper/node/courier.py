"""Takes notices from the outbox to one channel. A notice may arrive twice, but is never lost."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from msgspec import DecodeError
from msgspec.structs import replace

from gatekeeper.channels import Channel, Undelivered
from gatekeeper.gate import alerts
from gatekeeper.gate.notices import cards_of
from gatekeeper.node.pace import Pace
from gatekeeper.node.service import Service, report
from gatekeeper.rules import life
from gatekeeper.rules.cards import Card, gist
from gatekeeper.rules.change import Kind, Notice, Record
from gatekeeper.rules.notices import still_matters
from gatekeeper.rules.times import DAY, MINUTE, SECOND, backoff_ms
from gatekeeper.store import notices, outbox
from gatekeeper.store.outbox import Parcel
from gatekeeper.store.store import Store
from gatekeeper.store.transaction import Transaction

LEASE_MS = MINUTE
TIMEOUT_MS = 20 * SECOND
PASS = 1_000
# A shorter outage is no reason to wake the next person.
_PATIENCE_MS = 30 * SECOND
# Someone may mend the token or the address while the effect still waits.
_AFTER_LASTING_MS = 5 * MINUTE
_AT_ONCE = 16
_SWEEP = 50


@dataclass(slots=True)
class _Message:
    address: str
    cards: list[Card] = field(default_factory=list)
    parcels: dict[str, Parcel] = field(default_factory=dict)  # by notice
    gists: dict[str, object] = field(default_factory=dict)  # by effect, as the cards show it


@dataclass(slots=True)
class _Address:
    pace: Pace
    busy: bool = False
    failure: Undelivered | None = None  # of its last message


@dataclass(slots=True)
class _Round:
    messages: list[_Message] = field(default_factory=list)
    waits_ms: list[int] = field(default_factory=list)
    failed_up_to: dict[str, str] = field(default_factory=dict)  # counts only once it is committed


class Courier(Service):
    """Notices wait in lanes, one for each kind, person and name by which they were called."""

    def __init__(self, store: Store, name: str, channel: Channel) -> None:
        super().__init__()
        self._store, self._name, self._channel = store, name, channel
        self._addresses: dict[str, _Address] = defaultdict(lambda: _Address(Pace(channel.pause_ms)))
        self._failed_up_to: dict[str, str] = {}  # by lane, the last parcel counted as failed

    async def run_once(self) -> int | None:
        done = await self._store.write(self._gather)
        self._failed_up_to |= done.failed_up_to
        for message in done.messages:
            self._addresses[message.address].busy = True
            self.start_job(self._carry(message))
        return min(done.waits_ms, default=None)

    def _gather(self, tx: Transaction) -> _Round:
        """One message for each address that is free."""
        done, now_ms, room = _Round(), tx.world.now.wall_ms, _AT_ONCE - len(self.jobs)
        soonest_ms = outbox.next_due_ms(tx.flush(), self._name)
        if soonest_ms is None:
            return done
        for address, lanes in self._lanes(tx, done).items():
            state = self._addresses[address]
            wait_ms = state.pace.wait_ms(self._store.clock.monotonic_ms())
            if state.failure and not state.failure.of_content:
                self._fail_those_behind(tx, lanes, state.failure, wait_ms, done)
            if wait_ms:
                done.waits_ms.append(wait_ms)
            elif not state.busy and soonest_ms <= now_ms and len(done.messages) < room:
                self._fill(tx, address, lanes, done)
        if later_ms := outbox.next_due_ms(tx.flush(), self._name, after_ms=now_ms):
            done.waits_ms.append(later_ms - now_ms)
        return done

    def _lanes(self, tx: Transaction, done: _Round) -> dict[str, list[str]]:
        """By address. Those of people who have left this channel are emptied."""
        lanes = defaultdict(list)
        for lane in outbox.keys(tx.connection, self._name):
            sample = Notice.in_lane(lane, self._name)
            if self._name in tx.world.rulebook.channels(sample.person):
                lanes[self._channel.address(sample)].append(lane)
                continue
            done.waits_ms.append(0)
            for parcel, notice in _read(tx, outbox.of_key(tx.connection, self._name, lane, PASS)):
                tx.drop_parcel(parcel.id)
                _give_up(tx, notice, f"they are no longer told by {self._name}")
        return lanes

    def _fill(self, tx: Transaction, address: str, lanes: list[str], done: _Round) -> None:
        """A batch is of one kind, and alerts go first."""
        message, now_ms, batch = _Message(address), tx.world.now.wall_ms, self._channel.batch
        due: dict[Kind, list[Parcel]] = defaultdict(list)
        for lane in lanes:
            if parcels := outbox.of_key(tx.connection, self._name, lane, batch, due_ms=now_ms):
                due[Notice.in_lane(lane, self._name).kind] += parcels
        if not due:
            return
        alike: dict[tuple[str, str], list[tuple[Parcel, Notice]]] = defaultdict(list)
        parcels = sorted(due[min(due, key=lambda kind: kind is Kind.HELD)], key=lambda p: p.id)
        for parcel, notice in _read(tx, parcels):
            try:
                if _matters(tx, notice):
                    alike[notice.about, notice.digest].append((parcel, notice))
                else:
                    tx.drop_parcel(parcel.id)
            except Exception as error:
                _put_off(tx, [parcel], error)
        for (about, _), each in islice(alike.items(), batch):
            try:
                message.cards += cards_of(tx, [notice for _, notice in each])
            except Exception as error:
                _put_off(tx, [parcel for parcel, _ in each], error)
                continue
            message.parcels |= {notice.id: parcel for parcel, notice in each}
            if effect := tx.effect(about):
                message.gists[about] = gist(effect)
        outbox.lease(tx.connection, message.parcels.values(), now_ms + LEASE_MS)
        if message.cards:
            done.messages.append(message)
        else:
            done.waits_ms.append(0)

    def _fail_those_behind(
        self, tx: Transaction, lanes: list[str], failure: Undelivered, wait_ms: int, done: _Round
    ) -> None:
        """In an outage, count as failed what is still queued, so that the next person is told."""
        for lane in lanes:
            after = self._failed_up_to.get(lane, "")
            parcels = outbox.of_key(tx.flush(), self._name, lane, _SWEEP, after=after)
            for parcel, notice in _read(tx, parcels):
                left_ms = notice.told_ms + _PATIENCE_MS - tx.world.now.wall_ms - wait_ms
                if left_ms > 0:
                    done.waits_ms.append(left_ms + wait_ms)
                    break
                done.failed_up_to[lane] = parcel.id
                done.waits_ms.append(0)
                _give_up(tx, notice, str(failure))

    async def _carry(self, message: _Message) -> None:
        try:
            await self._deliver(message, message.cards)
        finally:
            self._addresses[message.address].busy = False

    async def _deliver(self, message: _Message, cards: list[Card]) -> None:
        state, clock = self._addresses[message.address], self._store.clock
        try:
            async with asyncio.timeout(TIMEOUT_MS / SECOND):
                place = await self._channel.deliver(message.address, cards)
        except Undelivered as error:
            failure = error
        except TimeoutError:
            failure = Undelivered("it took too long")
        except Exception as error:
            if len(cards) == 1:
                report(f"The channel {self._name} broke on {cards[0].notice.about}", error)
            failure = Undelivered(f"the channel raised {type(error).__name__}", of_content=True)
        else:
            state.failure = None
            state.pace.sent(clock.monotonic_ms(), full=len(cards) == self._channel.batch)
            return await self._store.write(partial(_delivered, message, cards, place), urgent=True)
        if failure.of_content and (middle := len(cards) // 2):
            await self._deliver(message, cards[:middle])  # one card must not block the rest
            return await self._deliver(message, cards[middle:])
        state.failure = failure
        state.pace.rest(clock.monotonic_ms(), failure.retry_after_ms)
        return await self._store.write(partial(_failed, message, cards, failure))


def _read(tx: Transaction, parcels: list[Parcel]) -> list[tuple[Parcel, Notice]]:
    found = []
    for parcel in parcels:
        try:
            found.append((parcel, parcel.notice()))
        except DecodeError as error:
            _put_off(tx, [parcel], error)
    tx.prefetch({notice.about for _, notice in found})
    return found


def _matters(tx: Transaction, notice: Notice) -> bool:
    if notice.kind is Kind.INCIDENT:
        return tx.world.now.wall_ms - notice.told_ms < DAY
    effect = tx.effect(notice.about)
    return effect is not None and still_matters(notice, effect, tx.world)


def _put_off(tx: Transaction, parcels: list[Parcel], error: Exception) -> None:
    report(f"The notice {parcels[0].id} could not be prepared, and is put off", error)
    outbox.postpone(tx.connection, parcels, tx.world.now.wall_ms + _AFTER_LASTING_MS)


def _delivered(message: _Message, cards: list[Card], place: str | None, tx: Transaction) -> None:
    ids = [notice.id for card in cards for notice in card.notices]
    notices.note_delivered(tx.flush(), ids, tx.world.now.wall_ms, place)
    tx.prefetch(message.gists)
    for card in cards:
        if (effect := tx.effect(card.notice.about)) and gist(effect) != message.gists[effect.id]:
            tx.refresh(effect.id)  # it changed while the message was on its way
        for notice in card.notices:
            tx.drop_parcel(message.parcels[notice.id].id)
            shown = replace(notice, headline=card.headline)
            if effect := tx.effect(notice.about):
                tx.apply(life.notice_delivered(effect, tx.world, shown))
            else:
                content = {"headline": shown.headline, "summary": shown.summary}
                tx.record(Record("notice_delivered", data=notice.to, content=content))


def _failed(message: _Message, cards: list[Card], failure: Undelivered, tx: Transaction) -> None:
    now_ms, told = tx.world.now.wall_ms, [notice for card in cards for notice in card.notices]
    parcels = [message.parcels[notice.id] for notice in told]
    pause_ms = backoff_ms(min(parcel.attempts for parcel in parcels))
    pause_ms = _AFTER_LASTING_MS if failure.lasting else max(pause_ms, failure.retry_after_ms)
    outbox.postpone(tx.flush(), parcels, now_ms + pause_ms)
    for notice in told:
        # The next person is told once the next try would be too late.
        if now_ms + pause_ms - notice.told_ms > _PATIENCE_MS:
            _give_up(tx, notice, str(failure))


def _give_up(tx: Transaction, notice: Notice, why: str) -> None:
    """Count it as failed, and tell someone else. It is still tried."""
    try:
        matters = _matters(tx, notice)
    except DecodeError:
        return  # a damaged effect cannot leave, and must not block the rest
    if not (matters and notices.note_failed(tx.connection, notice.id, tx.world.now.wall_ms)):
        return
    if effect := tx.effect(notice.about):
        tx.apply(life.notice_failed(effect, tx.world, notice, why))
    else:
        tx.record(Record("notice_failed", data=notice.to, content={"reason": why}))
    if notice.kind not in (Kind.HELD, Kind.UNDELIVERED):
        alerts.tell_next(tx, notice)
