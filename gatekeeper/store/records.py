"""Log records by number, as people may see them."""

import contextlib
from collections.abc import Collection, Mapping
from operator import itemgetter
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, Select, bindparam, case, exc, func, select

from gatekeeper.monitor.event import US_PER_MS, Event
from gatekeeper.rules import history, masking, tags
from gatekeeper.rules.effect import Effect
from gatekeeper.rules.exact import Args
from gatekeeper.rules.history import History
from gatekeeper.rules.rulebook import Rulebook
from gatekeeper.rules.text import ERASED
from gatekeeper.rules.times import format_time
from gatekeeper.rules.veil import Veil
from gatekeeper.store import bulk, documents, log, tables

c, e, v = tables.log.c, tables.effects.c, tables.events.c
_ANY_LENGTH = 2**31 - 1


def _if_short(column: ColumnElement[Any]) -> ColumnElement[Any]:
    return case((func.length(column) <= bindparam("longest"), column))


def _shown(content: ColumnElement[Any]) -> Select[Any]:
    kept = case((c.content_digest.is_(None), None), (c.content.is_(None), 0), else_=1)
    scope = (c.effect, c.action, c.agent, c.run)
    return select(c.seq, c.time, c.type, c.actor, *scope, c.state, c.data, _if_short(content), kept)


_BETWEEN = _shown(c.content).where(c.seq.between(bindparam("first"), bindparam("last")))
_NUMBERED = _shown(c.content).where(bulk.among(c.seq, "seqs"))
_HISTORIES = _shown(case((bulk.among(c.type, "with_content"), c.content))).where(
    bulk.among(c.effect, "ids"), bulk.among(c.type, "types")
)
_EFFECTS = select(e.id, _if_short(e.document)).where(bulk.among(e.id, "ids"))
_EVENTS = select(v.seq, v.document).where(bulk.among(v.seq, "seqs"))


class Records:
    """Counts the characters that it reads. It reads no document longer than `longest`.

    A record whose content it left for that reason has its number in `unread`. `known` are effects
    that the caller holds as they are stored.
    """

    def __init__(
        self,
        connection: Connection,
        rulebook: Rulebook,
        longest: int | None = None,
        known: Mapping[str, Effect] = {},
    ) -> None:
        self._connection, self._rulebook, self._longest = connection, rulebook, longest
        self._effects: dict[str, Effect | None] = dict(known)
        self._veil = Veil(rulebook, self.effect)
        self._data: dict[str, Any] = {}
        self.chars = 0
        self.unread: set[int] = set()

    def numbered(self, seqs: Collection[int], *, every_effect: bool = True) -> list[Args]:
        """Newest first. Without `every_effect`, only those that mask some content are fetched."""
        if isinstance(seqs, range):
            rows = self._rows(_BETWEEN, first=seqs[0], last=seqs[-1])
        else:
            rows = self._rows(_NUMBERED, seqs=seqs)
        if every_effect:
            self._fetch_effects({row.effect for row in rows if row.effect})
        return self._read(rows)[::-1]

    def histories(
        self, ids: Collection[str], types: Collection[str] = history.TYPES, *, notices: bool = False
    ) -> dict[str, History]:
        """Of content, only arguments and terms are read, and perhaps the notices."""
        wanted = (*history.WITH_TERMS, "notice_delivered") if notices else history.WITH_TERMS
        found: dict[str, list[Args]] = {id_: [] for id_ in ids}
        if found:
            for record in self._read(
                self._rows(_HISTORIES, ids=ids, types=types, with_content=wanted)
            ):
                found[record["effect"]].append(record)
        return {id_: History(records) for id_, records in found.items()}

    def effect(self, id_: str) -> Effect | None:
        """Unmasked. None if it is missing, damaged or too long."""
        self._fetch_effects([id_])
        return self._effects[id_]

    def masked_effect(self, id_: str) -> Effect | None:
        effect = self.effect(id_)
        return effect and masking.masked(effect, self._rulebook)

    def _read(self, rows: list[Any]) -> list[Args]:
        """Oldest first."""
        self._fetch_effects({row[4] for row in rows if row[4] and row[-1]})
        records = [self._record(*row) for row in sorted(rows, key=itemgetter(0))]
        events = [record for record in records if record["type"] == "event"]
        wanting = {r["seq"]: r for r in events if not tags.part(r, "content").get("agent")}
        stored = self._events(wanting) if wanting else {}
        for record in events:
            self._complete(record, stored.get(record["seq"]))
        return records

    def _record(self, *row: Any) -> Args:
        seq, time, type_, actor, id_, action, agent, run, state, data, content, kept = row
        if self._longest and kept and (not content or (id_ and not self._effects[id_])):
            self.unread.add(seq)
            content = None
        if content:
            self.chars += len(content)
            content = self._veil.over(log.parsed(content), id_)
        if data not in self._data:  # many records say the same
            self._data[data] = log.parsed(data)
        return {
            "seq": seq,
            "time": time,
            "type": type_,
            "actor": actor,
            "effect": id_,
            "action": action,
            "agent": agent,
            "run": run,
            "state": state,
            "data": self._data[data],
            "content": None if content == "" else content,
            "erased": kept == 0,
        }

    def _complete(self, record: Args, event: Event | None) -> None:
        """An event's scope is in its content. What that lacks, the monitor's `event` may have."""
        if event and record["erased"]:  # a key may hold a secret, which can no longer be masked
            record["content"] = _brief(event) | ({"key": ERASED} if event.key else {})
        elif event and record["seq"] in self.unread:
            record["content"] = _brief(event)
        fields = tags.part(record, "content")
        for name in tags.SCOPE:
            value = fields.get(name)
            record[name] = value if isinstance(value, str) else None
        if event and not record["agent"]:
            record["agent"] = event.agent  # its token may have said who

    def _fetch_effects(self, ids: Collection[str]) -> None:
        if not (wanted := [id_ for id_ in ids if id_ not in self._effects]):
            return
        self._effects |= dict.fromkeys(wanted)
        for id_, document in self._rows(_EFFECTS, ids=wanted):
            with contextlib.suppress(msgspec.DecodeError, TypeError, UnicodeError):
                self._effects[id_] = documents.read(document, Effect)
                self.chars += len(document)

    def _events(self, seqs: Collection[int]) -> dict[int, Event]:
        found = {}
        for seq, document in self._rows(_EVENTS, seqs=seqs):
            with contextlib.suppress(msgspec.DecodeError, TypeError, UnicodeError):
                found[seq] = documents.read(document, Event)
        return found

    def _rows(self, query: Select[Any], **given: Any) -> list[Any]:
        given["longest"] = self._longest or _ANY_LENGTH
        try:
            return list(self._connection.execute(query, given).all())
        except exc.OperationalError as error:
            if "UTF-8" not in str(error.orig):
                raise
        with log.reading_any_bytes(self._connection):  # which is slower
            return list(self._connection.execute(query, given).all())


def _brief(event: Event) -> Args:
    """What the monitor keeps of an event."""
    names = ("id", "type", "key", "outcome", *tags.SCOPE)
    time = format_time(event.time_us // US_PER_MS, "milliseconds")
    return {name: value for name in names if (value := getattr(event, name))} | {"time": time}
