"""The same act, asked for again.

A model that retries writes its call anew, so neither its key nor its bytes can be trusted.
`judge` is the table in `docs/explanation/repeats.md`, row by row. The first row that fits decides.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from gatekeeper.rules import identity
from gatekeeper.rules.effect import Effect, Marks, Request, Twin
from gatekeeper.rules.policy import Policy
from gatekeeper.rules.states import UNFINISHED
from gatekeeper.rules.times import DAY

RECENT_MS = DAY
# Past this many effects of one identity, those that stand or had a no are still found.
KIN = 50
LOOKALIKES = 10


@dataclass(frozen=True, slots=True)
class Duplicate:
    original: Effect


@dataclass(frozen=True, slots=True)
class Clash:
    original: Effect
    differs: list[str]


@dataclass(frozen=True, slots=True)
class New:
    twin: Twin | None = None


@dataclass(frozen=True, slots=True)
class Asking:
    """A request, and what it takes to compare it with earlier effects."""

    request: Request
    marks: Marks
    former_marks: tuple[str, ...]
    policy: Policy
    now_ms: int
    shape: str = ""  # of its destination's templates
    misfit: str | None = None
    also_secret: tuple[str, ...] = ()  # what an undo has from the effect that it undoes

    @property
    def all_marks(self) -> set[str]:
        """An earlier effect that has none of these has no bearing on the request."""
        marks = self.marks
        own = (marks.identity, marks.folded, marks.lookalike, marks.run)
        return {mark for mark in (*own, *self.former_marks) if mark}

    def remembers(self, effect: Effect) -> bool:
        if self.policy.remember is None or effect.state in UNFINISHED or effect.decision is None:
            return True
        return self.now_ms < effect.decision.at_ms + self.policy.remember

    def same_identity(self, effect: Effect) -> bool:
        return effect.marks.identity == self.marks.identity and self.remembers(effect)

    def same_arguments(self, effect: Effect) -> bool:
        """As the effect is now, or as it was before any revision."""
        wordings = (effect.marks.wording, *effect.earlier_wordings)
        return self.marks.wording in wordings or not (effect.erased or self.differs_from(effect))

    def differs_from(self, effect: Effect) -> list[str]:
        if effect.erased:
            return []  # which arguments differ can no longer be told
        return identity.differences(effect.request, self.request, self.policy)

    def near_identity(self, effect: Effect) -> bool:
        return effect.marks.folded in (self.marks.folded, *self.former_marks)

    def looks_like(self, effect: Effect) -> bool:
        return self.marks.lookalike is not None and effect.marks.lookalike == self.marks.lookalike

    def recent(self, at_ms: int | None) -> bool:
        return at_ms is not None and self.now_ms - at_ms < RECENT_MS


def judge(asking: Asking, earlier: Iterable[Effect]) -> Duplicate | Clash | New:
    """What a request is, given the earlier effects that share a mark with it."""
    earlier = _in_order(earlier)
    originals = [effect for effect in earlier if asking.same_identity(effect)]

    # 1. A deliberate repeat is compared only with earlier tries at that same repeat.
    if repeat_of := asking.request.repeat_of:
        originals = [effect for effect in originals if effect.request.repeat_of == repeat_of]

    # 2. The same act in the same terms has had its answer.
    for original in originals:
        if (original.stands or original.refused) and asking.same_arguments(original):
            return Duplicate(original)

    # 3. The same act in other terms cannot stand beside the original.
    for original in originals:
        if original.stands:
            return Clash(original, asking.differs_from(original))

    return New(twin_of(asking, earlier))


def twin_of(asking: Asking, earlier: Iterable[Effect]) -> Twin | None:
    """Why a new or revised effect needs a person, if it does."""
    earlier, request = _in_order(earlier), asking.request
    standing = [e for e in earlier if e.stands and asking.near_identity(e) and asking.remembers(e)]

    # 1. Only a person can say that a repeat is meant. They see what it really repeats.
    if repeat_of := request.repeat_of:
        why = f"it is a deliberate repeat of {repeat_of}"
        if standing and all(effect.id != repeat_of for effect in standing):
            return standing[0].as_twin_of(request, why + ", but is the same act as {}")
        return Twin(repeat_of, why)

    # 4. Rewording does not get round a no.
    for effect in earlier:
        if asking.recent(effect.no_at_ms):
            if asking.near_identity(effect) or asking.looks_like(effect):
                return effect.as_twin_of(request, "it resembles {}, which was turned down")
            if effect.marks.run == asking.marks.run:
                return effect.as_twin_of(
                    request, "it is in the same run as {}, which was turned down"
                )
        # Only a revision gets here: a new request like this is a duplicate.
        if effect.refused and asking.same_identity(effect) and asking.same_arguments(effect):
            return effect.as_twin_of(request, "it asks again for {}, which was refused")

    # 5. It may be the same act under another name.
    if standing:
        return standing[0].as_twin_of(request, "its identity is nearly that of {}")
    for effect in earlier:
        if effect.stands and asking.looks_like(effect) and asking.recent(_last_active_ms(effect)):
            return effect.as_twin_of(request, "it looks like {}")

    # 6. Anything else is new.
    return None


def _last_active_ms(effect: Effect) -> int:
    """An effect is "of the last 24 h" if it was pending, or left, in that time."""
    return effect.decision.at_ms if effect.decision else effect.expires_ms


def generation(marks: Marks, earlier: Iterable[Effect]) -> int:
    """How many effects this identity has had, forgotten ones included."""
    had = [effect.generation for effect in earlier if effect.marks.identity == marks.identity]
    return max(had, default=-1) + 1


def _in_order(effects: Iterable[Effect]) -> list[Effect]:
    """Those that stand come first, since they are the ones that matter; then the oldest."""
    return sorted(effects, key=lambda e: (not e.stands, e.created_ms, e.generation, e.id))
