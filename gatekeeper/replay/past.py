"""The gate as it was at each moment, rebuilt from its log. It decides nothing."""

from bisect import bisect_right, insort
from dataclasses import replace

import msgspec
from msgspec import structs

from gatekeeper.monitor.event import US_PER_MS
from gatekeeper.monitor.quarantine import Standing
from gatekeeper.readers import times
from gatekeeper.replay.accounts import Remembered
from gatekeeper.replay.kin import Kin
from gatekeeper.replay.records import Logged
from gatekeeper.rules import budgets, exact
from gatekeeper.rules.effect import Effect, Moment
from gatekeeper.rules.quarantine import Quarantined
from gatekeeper.rules.rota import Shift
from gatekeeper.rules.rulebook import Rulebook
from gatekeeper.rules.world import Freeze, Hearing, World

_KEPT_IN = {"subject_quarantined", f"subject_{Standing.WAITING}", f"subject_{Standing.FAILED}"}
_OF_A_SUBJECT = _KEPT_IN | {f"subject_{standing}" for standing in Standing}


def rulebook_in(record: Logged) -> Rulebook:
    if record.erased:
        raise LookupError("the rulebook has been erased")
    return Rulebook.model_validate_json(exact.dumps(record.content or {}))


class Past:
    def __init__(self) -> None:
        self.effects, self.accounts = Kin(), Remembered()
        self.in_force = World(Moment(0, 0), Rulebook(), accounts=self.accounts)
        self.rewound_by: dict[str, str] = {}
        self.unknown_subjects: dict[str, str] = {}  # in quarantine but erased: each one's action
        self._rules_version = 1  # the first, where a log names none
        self._lifted: list[tuple[int, Freeze]] = []
        self._subjects: dict[str, tuple[str, str, str | None]] = {}
        self._subjects_changed = False

    def world(self, wall_ms: int, gate_ms: int, hearing: Hearing | None = None) -> World:
        if self._subjects_changed:
            self._subjects_changed = False
            self.in_force = replace(self.in_force, quarantined=Quarantined(self._subjects.values()))
        self.accounts.now_ms, hearing = wall_ms, hearing or Hearing(gate_ms)
        now = Moment(wall_ms, gate_ms, hearing.deaf_at_least_ms(gate_ms))
        return replace(self.in_force, now=now, hearing=hearing)

    def world_of(self, record: Logged) -> World:
        hearing = msgspec.convert(record.data, Hearing) if "deaf_ms" in record.data else None
        return self.world(record.wall_ms, record.gate_ms, hearing)

    def rules_version_of(self, record: Logged) -> int:
        """A record names its own only if the rulebook in force came from another release."""
        version = record.data.get("rules_version", self._rules_version)
        return version if isinstance(version, int) else 0

    def keep(self, effect: Effect) -> None:
        before, rulebook = self.effects.put(effect), self.in_force.rulebook
        self.accounts.hear_of(effect.request.run, effect.created_ms)
        old = budgets.charges(before, rulebook) if before else []
        if (new := budgets.charges(effect, rulebook)) != old:
            self.accounts.charge(effect.id, new, old)

    def install(self, rulebook: Rulebook) -> None:
        self.accounts.follow(self.in_force.rulebook, rulebook, self.effects)
        self.in_force = replace(self.in_force, rulebook=rulebook)
        self._recall_thaws()

    def follow(self, record: Logged) -> None:
        """Take in a record that is about no one effect."""
        was, data = self.in_force, record.data
        self.accounts.now_ms = record.wall_ms
        match record.type:
            case "rulebook_installed":
                self._rules_version = self.rules_version_of(record)
                self.install(rulebook_in(record))
            case "frozen":
                made = {"id": data["freeze"], "by": "", "reason": "", "created_ms": record.wall_ms}
                freeze = msgspec.convert(data | made, Freeze)
                self.in_force = replace(was, freezes=(*was.freezes, freeze))
            case "unfrozen":
                self._lift(record)
            case "on_call_changed":
                shift = {data["rota"]: msgspec.convert(data, Shift)}
                self.in_force = replace(was, on_call={**was.on_call, **shift})
            case "rewind_began":
                self.rewound_by[data["rewind"]] = record.actor or ""
            case "event" if record.content:
                self._hear(record)
            case type_ if type_ in _OF_A_SUBJECT:
                self._move_subject(record)

    def _lift(self, record: Logged) -> None:
        for freeze in self.in_force.freezes:
            if freeze.id == record.data["freeze"]:
                others = tuple(other for other in self.in_force.freezes if other is not freeze)
                self.in_force = replace(self.in_force, freezes=others)
                thaw = structs.replace(freeze, lifted_seq=record.seq)
                insort(self._lifted, (record.wall_ms, thaw), key=_when)
        self._recall_thaws()

    def _recall_thaws(self) -> None:
        """As `store/containments.py`: what an older freeze held back has expired."""
        if self._lifted:
            waits = (policy.expire for policy in self.in_force.rulebook.policies.values())
            since_ms = _when(self._lifted[-1]) - max(waits, default=0)
            recent = self._lifted[bisect_right(self._lifted, since_ms, key=_when) :]
            self.in_force = replace(self.in_force, thaws=tuple(freeze for _, freeze in recent))

    def _hear(self, record: Logged) -> None:
        run, at_ms = record.said("run"), times.read(record.said("time"))[0] // US_PER_MS
        if run is not None:
            self.accounts.hear_of(run, at_ms, by_event=True)
        if record.data["type"] == "usage":
            charges = budgets.usage(
                self.in_force.rulebook,
                record.said("tokens"),
                action=record.said("action"),
                agent=record.data.get("spender") or record.said("agent") or "",
                run=run or "",
                at_ms=min(at_ms, record.wall_ms),
            )
            self.accounts.charge(f"event {record.seq}", charges)

    def _move_subject(self, record: Logged) -> None:
        id_, action = record.data["id"], record.data["action"]
        self._subjects_changed = True
        self.unknown_subjects.pop(id_, None)
        if record.type not in _KEPT_IN:
            self._subjects.pop(id_, None)
        elif record.erased:
            self.unknown_subjects[id_] = action
        else:
            self._subjects[id_] = (action, record.said("subject"), record.said("version"))


def _when(lifted: tuple[int, Freeze]) -> int:
    return lifted[0]
