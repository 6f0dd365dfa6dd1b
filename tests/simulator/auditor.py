"""Promises 6 and 7, judged from what is committed. It knows only docs/reference/log.md."""

import hashlib
import json

_HASHED = (
    *("seq", "time", "gate_ms", "type", "actor", "effect", "action", "agent", "run", "state"),
    *("policy", "data", "content_digest", "prev"),
)
_NEW_RECORDS = f"SELECT {', '.join(_HASHED)}, hash FROM log WHERE seq > ? ORDER BY seq"
_NEVER_SENT = {"stopped", "rejected", "expired"}
_MOVES = {
    None: {"held"},
    "held": {"ready", *_NEVER_SENT},
    "ready": {"held", "sending", *_NEVER_SENT},
    "sending": {"ready", "delivered", "failed", "in_doubt"},
    "in_doubt": {"delivered", "failed"},
    "failed": {"delivered"},
    "delivered": {"reversed"},
}
_RECORDS_OF = {"approve": "approved", "review": "reviewed", "revise": "revised", "claim": "sending"}
_RECORDS_OF |= {"extend": "extended", "freeze": "frozen", "unfreeze": "unfrozen"}


class Auditor:
    def __init__(self, connection, model, reached):
        self.connection, self.model, self.reached = connection, model, reached
        self.seq, self.hash, self.states = 0, "0" * 64, {}
        self._facts, self._owed, self._version = set(), [], None

    def acknowledged(self, name, by, answer):
        if state := answer.get("state"):  # "ready" may be a forecast, which promises nothing
            self._owed.append((answer["id"], "held" if state == "ready" else state))
        if name in _RECORDS_OF:
            self._owed.append((answer["id"], _RECORDS_OF[name], by, answer.get("digest")))

    def check(self):
        require = self.model.require
        [version] = self.connection.execute("PRAGMA data_version").fetchone()
        if version != self._version:
            self._version = version
            for *values, hash_ in self.connection.execute(_NEW_RECORDS, [self.seq]).fetchall():
                self._read(dict(zip(_HASHED, values, strict=True)), hash_)
            stored = dict(self.connection.execute("SELECT id, state FROM effects"))
            for id_, state in sorted(stored.items() ^ self.states.items()):
                require(False, 7, f"the log and the table differ on whether {id_} is {state}")
        for fact in self._owed:
            require(fact in self._facts, 6, f"{fact[0]} was acknowledged as {fact[1]}, and is not")
        self._owed.clear()

    def _read(self, record, hash_):
        require, data = self.model.require, json.loads(record["data"])
        text = json.dumps(record | {"data": data}, sort_keys=True, separators=(",", ":"))
        linked = (record["seq"], record["prev"]) == (self.seq + 1, self.hash)
        intact = hashlib.sha256(text.encode()).hexdigest() == hash_
        require(linked and intact, 7, f"the chain breaks at record {record['seq']}")
        self.seq, self.hash = record["seq"], hash_
        id_, state, type_ = record["effect"], record["state"], record["type"]
        self._facts.add((id_ or data.get("freeze"), type_, record["actor"], data.get("digest")))
        self.reached[f"record {type_}"] += 1
        if id_ and state != (was := self.states.get(id_)):
            named = type_ == (state if was else "requested")
            require(named, 7, f"{id_} became {state} with no record of it")
            promise = 2 if was in _NEVER_SENT else 7
            require(state in _MOVES.get(was, ()), promise, f"{id_} went from {was} to {state}")
            self.reached[f"{was or 'new'} > {state}"] += 1
            self.states[id_] = state
            self._facts.add((id_, state))
            self.model.stands_as(id_, state)
