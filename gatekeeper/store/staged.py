"""The effects that a transaction has changed, and the writing of their rows."""

from collections import defaultdict
from typing import Any

from sqlalchemy import Connection

from gatekeeper.rules.effect import Effect
from gatekeeper.rules.schedule import Schedule
from gatekeeper.store import bulk, documents
from gatekeeper.store.tables import effects


class Staged:
    def __init__(self) -> None:
        self._latest: dict[str, tuple[Effect, Schedule]] = {}
        self._stored: dict[str, Effect | None] = {}  # as its row has it, if that was read
        self._new: dict[str, int] = {}

    def begin(self, id_: str, seq: int) -> None:
        """It has no row yet. `seq` is that of its first record."""
        self._new[id_] = seq

    def put(self, before: Effect | None, effect: Effect, timers: Schedule) -> None:
        self._stored.setdefault(effect.id, before)
        self._latest[effect.id] = (effect, timers)

    def save(self, connection: Connection) -> None:
        inserts, updates = [], defaultdict(list)
        for id_, (effect, timers) in self._latest.items():
            row, slow = _often_changed(effect, timers), _seldom_changed(effect)
            if id_ in self._new:
                inserts.append(row | slow | _fixed(effect, self._new[id_]))
                continue
            # SQLite rewrites the index entries of each column that is set, changed or not.
            if stored := self._stored[id_]:
                was = _seldom_changed(stored)
                slow = {name: value for name, value in slow.items() if value != was[name]}
            updates[tuple(slow)].append(row | slow)
        bulk.insert(connection, effects, inserts)
        for rows in updates.values():
            bulk.update(connection, effects, rows)
        self._latest, self._stored, self._new = {}, {}, {}


def _fixed(effect: Effect, seq: int) -> dict[str, Any]:
    return {
        "seq": seq,
        "action": effect.request.action,
        "agent": effect.request.agent,
        "run": effect.request.run,
        "identity": effect.marks.identity,
        "generation": effect.generation,
        "folded": effect.marks.folded,
        "run_mark": effect.marks.run,
        "created_ms": effect.created_ms,
    }


def _seldom_changed(effect: Effect) -> dict[str, Any]:
    return {
        "lookalike": effect.marks.lookalike,
        "destination": effect.terms.destination,
        "stands": int(effect.stands),
        "no_at_ms": effect.no_at_ms,
        "released_key": effect.key if effect.attempt else None,
    }


def _often_changed(effect: Effect, timers: Schedule) -> dict[str, Any]:
    return {
        "id": effect.id,
        "state": effect.state.value,
        "waiting_for": f" {' '.join(effect.waiting_for)} ",
        "due_wall_ms": timers.due_wall_ms,
        "due_gate_ms": timers.due_gate_ms,
        "send_at_ms": timers.send_at_ms,
        "look_up_at_ms": timers.look_up_at_ms,
        "left_ms": effect.left_ms,
        "document": documents.write(effect),
    }
