"""What a replay no longer knows, and which decisions may have rested on it."""

from enum import StrEnum

from gatekeeper.replay.past import Past
from gatekeeper.replay.records import Logged
from gatekeeper.rules.repeats import RECENT_MS
from gatekeeper.rules.version import RULES_VERSION

_WORDINGS = ("requested", "revised")
_NAMING_AN_EFFECT = ("twin", "undoes", "undo", "repeat_of")


class Gap(StrEnum):
    ERASED = "erased"
    RESTS_ON_ERASED = "rests_on_erased"
    OTHER_RULES = "other_rules"
    AFTER_DIVERGENCE = "after_divergence"
    UNREADABLE = "unreadable"


class Gaps:
    def __init__(self, past: Past) -> None:
        self._past = past
        self.rulebook: Gap | None = None
        self.events: Gap | None = None
        self._effects: dict[str, Gap] = {}
        self._spenders: dict[str | None, Gap] = {}  # actions, of which some effect is lost
        self._last_lost: dict[str | None, tuple[int, Gap]] = {}  # by action: when, and why
        self._inherited: set[str | None] = set()  # effects on which other rules have decided

    def by_other_rules(self, record: Logged) -> bool:
        return self._past.rules_version_of(record) != RULES_VERSION

    def lose(self, record: Logged, gap: Gap) -> None:
        """Its effect cannot be followed from here on."""
        assert record.effect is not None
        self._past.effects.drop(record.effect)
        gap = self._effects.setdefault(record.effect, gap)
        self._spenders.setdefault(record.action, gap)
        if gap in (Gap.RESTS_ON_ERASED, Gap.OTHER_RULES):
            self._last_lost[record.action] = record.wall_ms, gap

    def of_effect(self, record: Logged) -> Gap | None:
        """Why nothing can be said of this record's effect."""
        if gap := self._effects.get(record.effect or "") or self.rulebook:
            return gap
        return Gap.RESTS_ON_ERASED if record.erased and record.type in _WORDINGS else None

    def behind_a_match(self, record: Logged) -> Gap | None:
        """It came out the same, but the live gate had other rules, or more to go on."""
        if self.by_other_rules(record):
            self._inherited.add(record.effect)
            return Gap.OTHER_RULES
        if record.action in self._past.unknown_subjects.values():
            return Gap.RESTS_ON_ERASED
        policy = self._past.in_force.rulebook.policies.get(record.action or "")
        if record.type not in _WORDINGS or policy is None:
            return None
        last_ms, gap = self._last_lost.get(record.action, (0, None))
        if gap and (
            policy.remember is None or record.wall_ms < last_ms + max(policy.remember, RECENT_MS)
        ):
            return gap  # it may have been a repeat of that one
        gap = self._in_budgets(record)
        return None if gap is Gap.AFTER_DIVERGENCE else gap

    def behind_a_mismatch(self, records: list[Logged], types: set[str]) -> Gap | None:
        """`records` end with the one that differs. `types` are its own and the recomputed one."""
        if self.by_other_rules(records[0]) or records[0].effect in self._inherited:
            return Gap.OTHER_RULES
        named = (record.data.get(key) for record in records for key in _NAMING_AN_EFFECT)
        if lost := [id_ for id_ in named if isinstance(id_, str) and id_ in self._effects]:
            return self._effects[lost[0]]
        if records[-1].erased or records[0].action in self._past.unknown_subjects.values():
            return Gap.RESTS_ON_ERASED
        return self._in_budgets(records[0]) if "over_budget" in types else None

    def _in_budgets(self, record: Logged) -> Gap | None:
        policy = self._past.in_force.rulebook.policies.get(record.action or "")
        measures = {budget.measure for budget in policy.budgets} if policy else set()
        by_events = self.events if measures & {"tokens", "time"} else None
        by_effects = self._spenders.get(record.action) if measures else None
        if "time" in measures:  # any action's effect can begin a run
            by_effects = by_effects or next(iter(self._spenders.values()), None)
        return by_events or by_effects
