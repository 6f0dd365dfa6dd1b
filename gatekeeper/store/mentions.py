"""Finding a person in each table that can hold one, a stretch at a time."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec import DecodeError
from sqlalchemy import Column, ColumnElement, Connection, Row, Table, select, true, update

from gatekeeper.monitor.event import CHECKED
from gatekeeper.monitor.incidents import Acts
from gatekeeper.monitor.quarantine import Standing
from gatekeeper.rules import erasure, tags
from gatekeeper.rules.change import Kind
from gatekeeper.rules.effect import Effect
from gatekeeper.rules.erasure import Person
from gatekeeper.rules.exact import Args
from gatekeeper.rules.rulebook import DECISIONS
from gatekeeper.rules.states import Verdict
from gatekeeper.rules.text import ERASED
from gatekeeper.store import documents, dossiers, search, tables
from gatekeeper.store.tables.budgets import accounts
from gatekeeper.store.tables.quarantines import quarantined_subjects
from gatekeeper.store.transaction import Snapshot, Transaction

STRETCH_ROWS = 2_000
_STRETCH_BYTES = 8 * 1024 * 1024
_MOST_FOUND = 100

_TEXTS = frozenset({"note", "message", "summary", "reason"})
_EVENT = frozenset(
    ("id", "type", "run", "agent", "action", "subject", "version", "outcome", "key", "scope")
) | {"note"}
_PLAIN: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Place:
    """For each column, the fields of its JSON that may name someone. With none, it is a label."""

    table: Table
    columns: Mapping[str, frozenset[str]] = field(default_factory=dict)
    where: ColumnElement[bool] = field(default_factory=true)
    needed: tuple[str, ...] = ()  # columns that must stay as they are, and are only reported

    @property
    def key(self) -> Column[Any]:
        [key] = self.table.primary_key
        return key


_parcel = tables.outbox.c
_CLEARED = quarantined_subjects.c.state == Standing.PASSED.value
_REVIEW = frozenset({"run", "event", "note"})
# What is said of an effect names its digest. That goes with the effect, and not before.
_OF_NO_EFFECT = ~_parcel.document.contains('"digest":')

# In this order: a finding loses the notes of the events that were erased before it is reached.
PLACES = {
    "log": Place(tables.log),
    "effects": Place(tables.effects),
    "events": Place(tables.events, {"document": _EVENT, "answer": frozenset({"event", "message"})}),
    "findings": Place(
        tables.findings,
        {"document": _EVENT | {"message"}, "agent": _PLAIN, "run": _PLAIN, "subject": _PLAIN},
    ),
    "containments": Place(tables.containments, {"document": _EVENT | {"by"}, "action": _PLAIN}),
    "cleared_subjects": Place(
        quarantined_subjects,
        {"document": _EVENT | _REVIEW, "subject": _PLAIN, "version": _PLAIN},
        _CLEARED,
    ),
    # Under another name, a quarantine would no longer hold its subject's effects.
    "quarantined_subjects": Place(
        quarantined_subjects, {"document": _REVIEW}, ~_CLEARED, needed=("subject", "version")
    ),
    "accounts": Place(accounts, {"document": frozenset({"spender", "currency"})}),
    "sources": Place(tables.sources, {"document": _EVENT}),
    "freezes": Place(tables.freezes, {"document": frozenset({"reason"})}),
    "lifted_freezes": Place(tables.lifted_freezes, {"document": frozenset({"reason"})}),
    "notices": Place(
        tables.notices,
        {"document": frozenset({"summary"})},
        tables.notices.c.kind == Kind.INCIDENT.value,
    ),
    "outbox": Place(
        tables.outbox,
        {"document": _EVENT | {"message", "summary", "event", "events"}},
        _OF_NO_EFFECT,
    ),
    "outbox_keys": Place(tables.outbox, {"key": _PLAIN}, _parcel.channel == DECISIONS),
}


@dataclass(slots=True)
class Stretch:
    """What was found in some rows of one place."""

    last: Any = None  # the key to go on from, or None at the end
    records: dict[int, str | None] = field(default_factory=dict)  # each with its effect
    effects: set[str] = field(default_factory=set)
    rows: list[Any] = field(default_factory=list)
    citing: list[int] = field(default_factory=list)  # findings that hold an event's note
    kept: list[int] = field(default_factory=list)  # records in which they cannot be erased

    @property
    def full(self) -> bool:
        return max(map(len, (self.effects, self.records, self.rows, self.citing))) >= _MOST_FOUND


def find(snapshot: Snapshot, person: Person, place: Place, after: Any) -> Stretch:
    key, found, read_bytes = place.key, Stretch(), 0
    query = select(place.table).where(place.where, true() if after is None else key > after)
    query = query.order_by(key).limit(STRETCH_ROWS).execution_options(yield_per=32)
    redactor = _Redactor(snapshot, person)
    with snapshot.connection.execute(query) as rows:
        for count, row in enumerate(rows, 1):
            if place.table is tables.log:
                read_bytes += len(row.content or "")
                _look_in_record(found, person, row)
            else:
                read_bytes += len(getattr(row, "document", ""))
                if place.table is tables.effects:
                    _look_in_effect(found, person, row)
                elif redactor.changes(place, row):
                    found.rows.append(getattr(row, key.name))
                if person.in_value([getattr(row, column) for column in place.needed]):
                    found.kept.append(row.seq)
                if place.table is tables.findings and '"note":' in row.document:
                    found.citing.append(row.seq)
            if count == STRETCH_ROWS or read_bytes > _STRETCH_BYTES or found.full:
                found.last = getattr(row, key.name)
                break
    return found


def redact(tx: Transaction, person: Person, place: Place, keys: Collection[Any], by: str) -> None:
    """Take the person out of these rows, as they are now."""
    connection, redactor, count = tx.flush(), _Redactor(tx, person), 0
    for row in connection.execute(select(place.table).where(place.key.in_(keys))).all():
        if not (changes := redactor.changes(place, row)):
            continue
        one = place.key == getattr(row, place.key.name)
        statement = update(place.table).where(one).values(changes)
        if place.table is tables.freezes:
            tx.change_what_is_in_force(statement, erasure.record(by, "request", rows=1))
            continue
        connection.execute(statement)
        count += 1
        if place.table is tables.events:
            _relabel_clues(connection, redactor, row)
            search.forget_labels(connection, tx.secret, row.seq, _labels_lost(redactor, row))
        elif place.table is tables.notices:
            tx.refresh(row.about)
    if count:
        tx.record(erasure.record(by, "request", rows=count))


def _look_in_record(found: Stretch, person: Person, row: Row[Any]) -> None:
    content = row.content and person.may_be_in(row.content)
    named = content and person.in_content(documents.as_object(row.content) or row.content)
    if named and row.type != "rulebook_installed":
        found.records[row.seq] = row.effect
        found.effects.update([row.effect] if row.effect else [])
    chained = f"{row.actor}\n{row.agent}\n{row.run}\n{row.data}"
    if (named and row.type == "rulebook_installed") or (
        row.type != "erased" and person.in_text(chained)
    ):
        found.kept.append(row.seq)


def _look_in_effect(found: Stretch, person: Person, row: Row[Any]) -> None:
    """A summary can put together a name that no one argument holds."""
    try:
        if person.may_be_in(row.document) and person.in_effect(
            documents.read(row.document, Effect)
        ):
            found.effects.add(row.id)
    except DecodeError:
        found.kept.append(row.seq)


class _Redactor:
    def __init__(self, snapshot: Snapshot, person: Person) -> None:
        self._person, self._secret = person, snapshot.secret
        # The checks would be wrong without these, whoever may be called so.
        self._spared = {*CHECKED, *Verdict, "error", *snapshot.world.rulebook.policies}

    def changes(self, place: Place, row: Row[Any]) -> Args:
        return dict(self._changes(place, row))

    def label(self, label: str) -> str:
        named = label not in self._spared and self._person.in_text(label)
        return erasure.pseudonym(label, self._secret) if named else label

    def _changes(self, place: Place, row: Row[Any]) -> Iterator[tuple[str, str]]:
        for column, fields in place.columns.items():
            text = getattr(row, column)
            if not (text and self._person.may_be_in(text)):
                continue
            if not fields:
                if (label := self.label(text)) != text:
                    yield column, label
            elif (before := documents.as_object(text)) != (
                after := self._within(before, fields, "")
            ):
                yield column, documents.write(after)

    def _within(self, value: Any, fields: frozenset[str], name: str) -> Any:
        if isinstance(value, dict):
            return {key: self._within(item, fields, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self._within(item, fields, name) for item in value]
        if name not in fields or not isinstance(value, str) or self.label(value) == value:
            return value
        if name == "key":
            return None  # or a duplicate under the same key would be said to have changed it
        return ERASED if name in _TEXTS else self.label(value)


def _labels_lost(redactor: _Redactor, row: Row[Any]) -> list[str]:
    event = documents.as_object(row.document) or {}
    values = {name: event[name] for name in tags.SCOPE if name in event}
    return [tags.label(name, was) for name, was in values.items() if redactor.label(was) != was]


def _relabel_clues(connection: Connection, redactor: _Redactor, row: Row[Any]) -> None:
    """Only the dossiers of `Acts` label a clue with the event's own words."""
    event, c = documents.as_object(row.document) or {}, tables.clues.c
    names = [dossiers.name_of(Acts(action)) for action in (event.get("action"), None)]
    its = c.dossier.in_(names), c.time_us == event.get("time_us"), c.event == row.seq
    for label in filter(None, (event.get("subject"), event.get("run"))):
        statement = update(tables.clues).where(*its, c.label == label)
        connection.execute(statement.values(label=redactor.label(label)))
