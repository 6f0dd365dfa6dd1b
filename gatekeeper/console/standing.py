"""Where an effect stands, at a glance: its first line, its countdown and its tags."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from gatekeeper.console.times import Times, span
from gatekeeper.rules import approving, exact, outlook
from gatekeeper.rules.states import PENDING, UNFINISHED, State
from gatekeeper.rules.text import counted, is_visible, listed
from gatekeeper.rules.views import Effect

_TONES = {
    State.IN_DOUBT: "bad",
    State.SENDING: "calm",
    State.DELIVERED: "good",
    State.REVERSED: "good",
}


class Tag(NamedTuple):
    words: str
    tone: str
    icon: str


_WAITS = {
    "budget": Tag("Over budget", "warn", "warn"),
    "quarantine": Tag("In quarantine", "warn", "warn"),
    "turn": Tag("Waits its turn", "calm", "clock"),
}


@dataclass(frozen=True, slots=True)
class Standing:
    """`word` stands before the countdown, or in its place."""

    effect: Effect
    headline: str
    tags: list[Tag]
    word: str
    tone: str
    left_ms: int | None = None

    @property
    def pending(self) -> bool:
        return self.effect.state in PENDING

    @property
    def over(self) -> bool:
        return self.effect.state not in UNFINISHED

    @property
    def offered_to(self) -> tuple[str, ...]:
        return approving.offered_to(self.effect)

    @property
    def waits(self) -> list[str]:
        """What an undo waits for besides its turn. It has no deadline until it is asked for."""
        needed = max(self.effect.approvals_needed - len(self.effect.approved_by), 1)
        able = listed(self.offered_to, "or") or "someone else, though its policy names nobody else"
        words = {
            "window": "its window",
            "opened": "someone to look",
            "approval": f"{counted(needed, 'approval')} from {able}",
            "freeze": "another freeze to be lifted",
            "quarantine": "its subject to be cleared from quarantine",
        }
        return [
            words.get(wait) or f"a PASS from {wait.removeprefix('review:')}"
            for wait in self.effect.waiting_for
            if wait not in ("notice", "budget", "turn")
        ]

    @property
    def left(self) -> str:
        return span((self.left_ms or 0) // 1000)


def standing(effect: Effect, time: Times) -> Standing:
    headline = outlook.headline(effect, lambda moment: f"at {time.at(moment)}")
    if effect.state not in PENDING:
        word = effect.state.replace("_", " ").capitalize()
        return Standing(effect, headline, [], word, _TONES.get(effect.state, "plain"))
    tags, deadline = list(_tags(effect)), outlook.deadline(effect)
    if effect.paused:
        return Standing(effect, headline, tags, "Paused", "warn")
    left_ms = max((deadline - time.now) // timedelta(milliseconds=1), 0)
    if deadline == effect.expires_at:
        return Standing(effect, headline, tags, "expires in", "warn", left_ms)
    if not left_ms:
        return Standing(effect, headline, tags, "Leaving", "calm")
    return Standing(effect, headline, tags, "leaves in", "calm", left_ms)


def _hides_something(effect: Effect) -> bool:
    """JSON spells control characters out. Line breaks and tabs are ordinary."""
    spelt = exact.dumps(effect.args).decode().replace("\\\\", "")
    return not all(map(is_visible, set(spelt))) or any(f"\\{c}" in spelt for c in "ubf")


def _tags(effect: Effect) -> Iterator[Tag]:
    if effect.unreached:
        yield Tag(f"Could not reach {listed(effect.unreached)}", "bad", "warn")
    if "freeze" in effect.waiting_for:
        yield Tag("Frozen", "calm", "freeze")
    if "approval" in effect.waiting_for:
        given = f": {len(effect.approved_by)} of {effect.approvals_needed} given"
        yield Tag(f"Needs approval{given if effect.approvals_needed > 1 else ''}", "warn", "person")
    yield from (tag for wait, tag in _WAITS.items() if wait in effect.waiting_for)
    if effect.undoes:
        yield Tag("An undo", "plain", "rewind")
    if effect.twin or effect.repeat_of:
        yield Tag("A repeat" if effect.repeat_of else "Look-alike", "warn", "twin")
    if _hides_something(effect):
        yield Tag("Invisible characters", "warn", "search")
    if effect.revised_by:
        yield Tag(f"Revised by {effect.revised_by[-1]}", "plain", "edit")
