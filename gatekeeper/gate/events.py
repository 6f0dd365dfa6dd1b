"""Taking events in. One transaction stores them, does what they ask, and judges them."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from gatekeeper.gate import answers, budgets, findings, silence, tokens
from gatekeeper.gate.releases import Releases
from gatekeeper.gate.senders import Sender, Voice
from gatekeeper.monitor.containment import Containment
from gatekeeper.monitor.event import CHECKED, US_PER_MS, Entry
from gatekeeper.monitor.filing import Filer, call_of
from gatekeeper.monitor.finding import Finding
from gatekeeper.monitor.views import RequestAnswer
from gatekeeper.rules import exact
from gatekeeper.rules.change import Record
from gatekeeper.rules.errors import GatekeeperError, TooLarge
from gatekeeper.rules.rulebook import DECISIONS
from gatekeeper.rules.text import quoted
from gatekeeper.rules.times import SECOND
from gatekeeper.store import containments, events
from gatekeeper.store.commands import weight_of
from gatekeeper.store.events import Known
from gatekeeper.store.store import Store
from gatekeeper.store.transaction import Transaction

logger = logging.getLogger("gatekeeper")

# A stop waits for at most one transaction, so these bound how long.
_AT_ONCE = 250
_AT_ONCE_BYTES = 512 * 1024
# No smaller event can have too many values.
_SMALL_BYTES = 8 * 1024


@dataclass(frozen=True, slots=True)
class Note:
    """About the entry at `index` among those that were given."""

    index: int
    message: str


@dataclass(slots=True)
class Ingested:
    accepted: int = 0
    duplicates: int = 0
    rejected: list[Note] = field(default_factory=list)  # not stored
    unchecked: list[Note] = field(default_factory=list)  # stored, but of no use to some check
    effects: list[RequestAnswer] = field(default_factory=list)

    def add(self, other: "Ingested") -> None:
        self.accepted += other.accepted
        self.duplicates += other.duplicates
        self.rejected += other.rejected
        self.unchecked += other.unchecked
        self.effects += other.effects


async def ingest(store: Store, sender: Sender, entries: Sequence[Entry]) -> Ingested:
    # Containments go first, so that a harm which they ended freezes nothing in a backfill.
    numbered = sorted(enumerate(entries), key=lambda pair: pair[1].event.type != "contained")
    total = Ingested()
    for part in _parts(numbered, total.rejected):
        total.add(await _commit(store, sender, part))
    return total


def _parts(
    numbered: list[tuple[int, Entry]], rejected: list[Note]
) -> Iterator[list[tuple[int, Entry]]]:
    """At least one, so that the sender's token is checked."""
    part: list[tuple[int, Entry]] = []
    part_bytes = 0
    for index, entry in numbered:
        if (size_bytes := len(exact.dumps(entry.fields))) > _SMALL_BYTES:
            try:
                exact.refuse_too_many_values(entry.fields.get("args", {}))
            except TooLarge as error:
                rejected.append(Note(index, error.message))
                continue
        if len(part) == _AT_ONCE or (part and part_bytes + size_bytes > _AT_ONCE_BYTES):
            yield part
            part, part_bytes = [], 0
        part.append((index, entry))
        part_bytes += size_bytes
    yield part


async def _commit(store: Store, sender: Sender, entries: list[tuple[int, Entry]]) -> Ingested:
    weight = max(len(entries), weight_of(len(exact.dumps([e.fields for _, e in entries]))))
    by = sender.holder.name if sender.holder else sender.source
    try:
        return await store.write(partial(take, sender, entries), by=by, weight=weight)
    except GatekeeperError:
        raise
    except Exception:
        if len(entries) < 2:
            logger.exception("An event from %s could not be taken in.", sender.source)
            why = "The gate failed on this event. Its own log says why."
            return Ingested(rejected=[Note(index, why) for index, _ in entries])
    # Nothing was committed, and one event is at fault. It must not block the rest.
    middle = len(entries) // 2
    total = await _commit(store, sender, entries[:middle])
    total.add(await _commit(store, sender, entries[middle:]))
    return total


def take(sender: Sender, entries: list[tuple[int, Entry]], tx: Transaction) -> Ingested:
    if sender.holder:
        tokens.check_still_live(tx, sender.holder)
    voice, heard = Voice(sender, tx.world.rulebook), []
    for index, entry in entries:
        heard.append(Entry(event := voice.heard(entry.event), entry.fields))
        if not event.timed:  # it happened before it arrived, and in this order
            event.time_us = (tx.world.now.wall_ms - SECOND) * US_PER_MS + index
    uids = list(map(_uid, heard))
    since_us = min((entry.event.time_us for entry in heard), default=0)
    known = events.known(tx.connection, uids)
    new = [entry for uid, entry in zip(uids, heard, strict=True) if uid not in known]
    tx.prefetch_marks([call for entry in new if (call := call_of(entry))])
    intake = _Intake(tx, voice, Releases(tx, since_us), known)
    for uid, (index, given), entry in zip(uids, entries, heard, strict=True):
        intake.take(index, uid, given.event.digest, entry)
    events.add(tx.connection, intake.taken)
    findings.judge(tx, intake.filer.filed, intake.bypasses)
    if heard and voice.silent_after:
        silence.hear(tx, sender.source, heard[-1].event)
    return intake.result


class _Intake:
    def __init__(
        self, tx: Transaction, voice: Voice, releases: Releases, known: dict[str, Known]
    ) -> None:
        self._tx, self._voice, self._releases, self._known = tx, voice, releases, known
        self.filer = Filer(tx.world.rulebook.policies)
        self.taken: list[events.Taken] = []
        self.bypasses: list[Finding] = []
        self.result = Ingested()

    def take(self, index: int, uid: str, digest: str, entry: Entry) -> None:
        result, known = self.result, self._known.get(uid)
        if known is None:
            self._file(index, entry)
            answer = answers.answer(self._tx, self._voice, entry)
            self._known[uid] = Known(digest, answer)
            self.taken.append((uid, entry.event, self._known[uid]))
            result.accepted += 1
            if answer:
                result.effects.append(answer)
                self._tx.publish(DECISIONS, answer.effect or answer.event, "answer", answer)
        elif known.digest == digest:
            result.duplicates += 1
            if known.answer:
                result.effects.append(answers.again(self._tx, self._voice, known.answer))
        else:
            why = f"This source has sent another event with the id {quoted(entry.event.id)}."
            result.rejected.append(Note(index, f"{why} Give each event an id of its own."))

    def _file(self, index: int, entry: Entry) -> None:
        tx, event, released = self._tx, entry.event, False
        event.line, more = tx.log_seq + 1, {}
        if event.type == "executed" and (policy := self.filer.policy(event)):
            released, bypass = self._releases.match(entry, policy)
            more = {"action": policy.action, "key_origin": self._releases.key_origin(event)}
            if bypass and policy.mode == "enforce":
                self.bypasses.append(bypass)
        elif event.type == "usage":
            more = budgets.charge_usage(tx, self._voice, entry)
        self.filer.file(entry, released)
        doubts = [why for _, why in self.filer.unchecked]
        self.filer.unchecked.clear()
        if not event.trusted:
            doubts.append(f'only evidence: this source is not trusted for "{event.type}".')
        self.result.unchecked += [Note(index, f"{quoted(event.id)} is {d}") for d in doubts]
        # Any other type is an agent's own word, which stays out of the chain and the metrics.
        data = {"type": event.type if event.type in CHECKED else "other"}
        unchecked = {"unchecked": True} if doubts else {}
        tx.record(Record("event", event.source, data=data | more | unchecked, content=entry.fields))
        if event.type == "contained" and event.trusted:
            containments.add(tx.connection, tx.log_seq, Containment.of_event(event))


def _uid(entry: Entry) -> str:
    """A CloudEvents source counts within its sender, or one agent could use up another's ids.

    An event that did not count may be sent again once its source is trusted.
    """
    event = entry.event
    parts = (event.source, entry.fields.get("source"), event.id, event.trusted)
    return exact.digest(parts)[:32]
