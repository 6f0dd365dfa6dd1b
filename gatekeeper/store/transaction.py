"""One transaction, shared by a batch of commands. It gathers their writes into few statements."""

import contextlib
import secrets
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from msgspec import DecodeError, structs
from sqlalchemy import Connection, Executable, Row, Select, insert, update

from gatekeeper.monitor.containment import Containment
from gatekeeper.monitor.quarantine import QuarantinedSubject
from gatekeeper.rules import budgets, cards, chain, feeds, intake, reviews
from gatekeeper.rules.accounts import Unspent
from gatekeeper.rules.change import Change, Look, Notice, Record
from gatekeeper.rules.effect import Effect, Moment, Request
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.repeats import Asking
from gatekeeper.rules.rulebook import CONSOLE, DECISIONS
from gatekeeper.rules.schedule import schedule
from gatekeeper.rules.version import RULES_VERSION
from gatekeeper.rules.world import Freeze, Hearing
from gatekeeper.store import (
    accounts,
    containments,
    documents,
    effects,
    in_force,
    index,
    log,
    notices,
    outbox,
    rewinds,
    tables,
)
from gatekeeper.store.in_force import InForce
from gatekeeper.store.outbox import Parcel
from gatekeeper.store.pending import Pending
from gatekeeper.store.staged import Staged

_SAVE_HEAD = update(tables.head)


class Snapshot:
    """The store at one moment."""

    def __init__(self, connection: Connection, head: Row[Any], force: InForce, now: Moment) -> None:
        self.connection = connection
        self.secret = bytes.fromhex(head.secret)
        self.log_seq: int = head.log_seq
        self.log_hash: str = head.log_hash
        self.in_force = force
        # With no socket, no more time is lost. What was lost while there was one stays lost.
        hearing = Hearing(
            head.heard_gate_ms if force.rulebook.socket else now.gate_ms, head.deaf_ms
        )
        now = Moment(now.wall_ms, now.gate_ms, hearing.deaf_at_least_ms(now.gate_ms))
        self.world = force.world(now, hearing, Unspent())  # a reader releases nothing
        self._documents: dict[str, str | None] = {}
        self._effects: dict[str, Effect] = {}

    def prefetch(self, ids: Collection[str]) -> None:
        if wanted := [i for i in ids if i not in self._effects and i not in self._documents]:
            self._documents |= dict.fromkeys(wanted) | effects.by_id(self.connection, wanted)

    def effect(self, id_: str) -> Effect | None:
        self.prefetch([id_])
        if id_ not in self._effects and (document := self._documents[id_]):
            self._effects[id_] = documents.read(document, Effect)
        return self._effects.get(id_)

    def readable(self, id_: str) -> Effect | None:
        """As `effect`, where one that is damaged must not keep the rest from being shown."""
        try:
            return self.effect(id_)
        except DecodeError:
            return None


class Aftermath(Snapshot):
    """The store as a transaction left it. It has no connection, and knows only what that held."""

    def __init__(self, of: Snapshot) -> None:
        self.log_seq, self.in_force, self._effects = of.log_seq, of.in_force, of._effects
        self.world = replace(of.world, accounts=Unspent())

    def effect(self, id_: str) -> Effect | None:
        return self._effects.get(id_)


@dataclass(slots=True)
class Commit:
    """What one transaction did, for those who wait on it."""

    commands: int = 0
    records: list[Record] = field(default_factory=list)
    effects: set[str] = field(default_factory=set)
    anything: bool = False  # `effects` may be incomplete
    destinations: set[str] = field(default_factory=set)
    channels: set[str] = field(default_factory=set)
    timers: bool = False  # some were brought forward
    rewinds: bool = False  # some have more to do
    after: Aftermath | None = None


class Transaction(Snapshot):
    def __init__(self, connection: Connection, head: Row[Any], force: InForce, now: Moment) -> None:
        super().__init__(connection, head, force, now)
        self.accounts = accounts.Stored(connection, self.flush, now.wall_ms)
        self.world = replace(self.world, accounts=self.accounts)
        self.pending = Pending(connection)
        self.commit = Commit()
        self.saves_head = False
        self._first_seq = self.log_seq + 1
        self._staged = Staged()
        self._changed_marks: set[str | None] = set()
        self._unused_marks: set[str] = set()
        self._askings: dict[int, Asking] = {}  # by the identity of the arguments
        self._entries: list[dict[str, Any]] = []
        self._parcels: list[tuple[str, Parcel]] = []
        self._dropped_parcels: list[str] = []
        self._notices: list[tuple[int, Notice]] = []
        self._looks: list[tuple[str, Look]] = []
        self._stale: set[str] = set()
        self._moved_in_rewinds: set[str] = set()

    def apply(self, change: Change, *, due: bool = False) -> Effect:
        """Stage a change, with its records and notices. One that was `due` gets new timers."""
        effect, before = change.effect, self._effects.get(change.effect.id)
        if change.new:
            self._staged.begin(effect.id, self.log_seq + 1)
        if due or change.records or effect is not before:
            self.reschedule(effect)
        for record in change.records:
            self.record(record)
        for notice in change.notices:
            self.tell(notice)
        if change.look:
            self._looks.append((effect.id, change.look))
        if self.world.rulebook.wakes_anyone and before and cards.gist(before) != cards.gist(effect):
            self.refresh(effect.id)
        if feeds.is_decision(before, effect):
            self._announce(effect)
        for reviewer in reviews.to_ask(before, effect, self.world.rulebook):
            self.ask(reviewer, effect)
        if before and before.in_rewind and before.state is not effect.state:
            self._moved_in_rewinds.add(effect.id)
            self.commit.rewinds = True
        for freeze in change.freezes:
            self.freeze(freeze)
        return effect

    def _announce(self, effect: Effect) -> None:
        if DECISIONS in self.world.rulebook.feeds:
            self.publish(DECISIONS, effect.id, "effect", feeds.decision(effect, self.world))
        if self.world.rulebook.following(DECISIONS):
            view = feeds.masked_decision(effect, self.world)
            self.post_to_webhooks(DECISIONS, f"effect.{effect.state}", view)

    def ask(self, reviewer: str, about: Effect | QuarantinedSubject) -> None:
        self._post(outbox.reviewer(reviewer), about.id, about.digest)

    def tell(self, notice: Notice) -> None:
        notice = structs.replace(notice, id=secrets.token_hex(8))
        self._notices.append((self.log_seq, notice))
        if notice.channel != CONSOLE:
            self._post(notice.channel, notice.lane, documents.write(notice))

    def refresh(self, effect: str) -> None:
        """Have every message that shows this effect brought up to date."""
        self._stale.add(effect)

    def refresh_pending(self, scope: Freeze | None = None) -> None:
        if self.world.rulebook.wakes_anyone:
            self._post_refreshes(self.flush(), effects.pending_in(scope))

    def _post_refreshes(self, connection: Connection, ids: Collection[str] | Select[str]) -> None:
        for channel, place in notices.places(connection, ids):
            self._post(outbox.refreshes(channel), place, "")

    def publish(self, feed: str, key: str, type_: str, view: Any) -> None:
        """Stage a message for a feed, if it is on, about what the latest record says."""
        if feed in self.world.rulebook.feeds:
            self._post(feed, key, feeds.message(type_, self.log_seq, view).decode())

    def post_to_webhooks(self, feed: str, type_: str, view: Any) -> None:
        """As `publish`. Each webhook gets a parcel of its own, so that none waits for another."""
        if names := self.world.rulebook.following(feed):
            body = feeds.webhook(type_, self.log_seq, view, self.world.now.wall_ms).decode()
            for name in names:
                self._post(outbox.webhook(name), view.id, body)

    def _post(self, channel: str, key: str, document: str) -> None:
        id_ = f"{self.log_seq:016x}-{len(self._parcels):06x}-{secrets.token_hex(4)}"
        self._parcels.append((channel, Parcel(id_, key, 0, document)))
        self.commit.channels.add(channel)

    def reschedule(self, effect: Effect) -> None:
        """Stage an effect's row, with the timers that it now needs."""
        timers = schedule(effect, self.world)
        marks, before = effect.marks, self._effects.get(effect.id, effect).marks
        touched = {marks.identity, marks.folded, marks.lookalike, before.lookalike}
        if effect.no_at_ms is not None:
            touched.add(marks.run)
        self._recharge(effect)
        self.pending.follow(self._effects.get(effect.id), effect)
        self._changed_marks |= touched
        self._unused_marks -= touched
        self._staged.put(self._effects.get(effect.id), effect, timers)
        self._effects[effect.id] = effect
        self.saves_head = True
        self.commit.effects.add(effect.id)
        if timers.send_at_ms is not None or timers.look_up_at_ms is not None:
            self.commit.destinations.add(effect.terms.destination)

    def _recharge(self, effect: Effect) -> None:
        before, rulebook = self._effects.get(effect.id), self.world.rulebook
        if effect.erased and before and not before.erased:
            return  # the money is spent all the same, and its charges name nobody
        old = budgets.charges(before, rulebook) if before else []
        if (new := budgets.charges(effect, rulebook)) != old:
            self.accounts.charge(effect.id, new, old)

    def record(self, record: Record) -> None:
        deafens = self.world.rulebook.socket or self.world.hearing.deaf_ms
        if record.effect and deafens:  # or its window could not be replayed
            record = structs.replace(record, data=record.data | structs.asdict(self.world.hearing))
        if record.effect and self.world.rulebook.rules_version != RULES_VERSION:  # mid-upgrade
            record = structs.replace(record, data=record.data | {"rules_version": RULES_VERSION})
        self.log_seq += 1
        salt = secrets.token_hex(16) if record.content else ""
        entry = chain.link(
            record, seq=self.log_seq, prev=self.log_hash, now=self.world.now, salt=salt
        )
        self.log_hash = entry["hash"]
        self._entries.append(entry)
        self.commit.records.append(record)
        self.saves_head = True

    def prefetch_marks(self, requests: Collection[Request]) -> None:
        """Learn in one query which of the batch's requests are like nothing before them."""
        askings = []
        for request in requests if len(requests) > 1 else ():
            with contextlib.suppress(BadInput):  # its own command will say so
                askings.append(self.asking_for(request))
        if askings:
            self._askings = {id(asking.request.args): asking for asking in askings}
            self._unused_marks = effects.unused_marks(self.flush(), askings)

    def asking_for(self, request: Request) -> Asking:
        known = self._askings.get(id(request.args))
        if known and known.request == request:
            return known
        return intake.asking_for(request, self.world, self.secret)

    def sharing_a_mark(self, asking: Asking) -> list[Effect]:
        wanted = asking.all_marks
        if wanted <= self._unused_marks:
            return []
        if not wanted.isdisjoint(self._changed_marks):
            self.flush()  # an earlier command of this batch matters to this one
        found = effects.sharing_a_mark(self.connection, asking)
        return [self._effects.setdefault(effect.id, effect) for effect in found]

    def asked_for_after(self, effect: Effect) -> list[Effect]:
        """Later effects that stand, and are or look like the same act."""
        ids = effects.standing_successors(self.flush(), effect)
        return [later for id_ in ids if (later := self.readable(id_))]

    def drop_parcel(self, id_: str) -> None:
        self._dropped_parcels.append(id_)

    def change_what_is_in_force(self, statement: Executable, record: Record) -> None:
        """Alter the rulebook, freezes or tokens. The commands that follow see it at once."""
        self.connection.execute(statement)
        self.record(record)
        self.reload_what_is_in_force()

    def reload_what_is_in_force(self) -> None:
        self.in_force = force = in_force.load(self.connection, self.in_force.epoch + 1)
        now, hearing, self._askings = self.world.now, self.world.hearing, {}
        if not force.rulebook.socket:
            hearing = hearing.heard(now.gate_ms, 0)
        self.world = force.world(now, hearing, self.accounts)

    def freeze(self, freeze: Freeze, not_before_us: int = 0) -> None:
        row = {
            "id": freeze.id,
            "created_ms": freeze.created_ms,
            "document": documents.write(freeze),
        }
        self.change_what_is_in_force(
            insert(tables.freezes).values(row),
            Record("frozen", freeze.by, data=freeze.as_logged, content={"reason": freeze.reason}),
        )
        containments.add(
            self.connection, self.log_seq, Containment.of_freeze(freeze, not_before_us)
        )
        effects.recheck_cleared(self.flush(), freeze)
        self.commit.timers = True

    def hear(self, for_ms: int) -> None:
        """Slack's socket has been up for the last `for_ms`."""
        if self.world.socket_down:  # so every deadline in Slack has moved
            effects.recheck_windows(self.flush())
            self.refresh_pending()
            self.commit.timers = True
        hearing = self.world.hearing.heard(self.world.now.gate_ms, for_ms)
        now = structs.replace(self.world.now, deaf_ms=hearing.deaf_ms)
        self.world, self.saves_head = replace(self.world, now=now, hearing=hearing), True

    def flush(self) -> Connection:
        """Write what is staged, and return the connection, on which a query will now see it."""
        self._staged.save(self.connection)
        if self._entries:
            log.append(self.connection, self._entries)
        if self._notices or self._looks or self._stale:
            self._flush_notices()
        if self._parcels:
            outbox.add(self.connection, self._parcels, self.world.now.wall_ms)
        if self._moved_in_rewinds:
            rewinds.make_due(self.connection, self._moved_in_rewinds)
            self._moved_in_rewinds = set()
        if self._dropped_parcels:
            outbox.remove(self.connection, self._dropped_parcels)
        self._changed_marks = set()
        self._entries, self._parcels, self._dropped_parcels = [], [], []
        return self.connection

    def _flush_notices(self) -> None:
        notices.add(self.connection, self._notices)
        notices.note_looks(self.connection, self._looks, self.world.now.wall_ms)
        if self._stale:
            self._post_refreshes(self.connection, self._stale)
        self._notices, self._looks, self._stale = [], [], set()

    def finish(self) -> None:
        self.flush()
        self.accounts.save()
        self.pending.save()
        written = range(self._first_seq, self.log_seq + 1)
        index.extend(self.connection, self.world.rulebook, self.secret, written, self._effects)
        if self.saves_head:
            now = self.world.now
            head = {"gate_ms": now.gate_ms, "wall_ms": now.wall_ms, "epoch": self.in_force.epoch}
            head_of_log = {"log_seq": self.log_seq, "log_hash": self.log_hash}
            self.connection.execute(
                _SAVE_HEAD, head | head_of_log | structs.asdict(self.world.hearing)
            )
        self.commit.after = Aftermath(self)
        del self.world, self.accounts  # a cycle, which would keep the batch until a collection
