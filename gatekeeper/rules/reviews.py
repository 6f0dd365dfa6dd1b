"""Reviewers that the gate calls: when one is asked, and what its answer means.

Nothing here clears an effect. A verdict goes through `life.review`, as one that is called in does.
"""

from http import HTTPStatus

from gatekeeper.rules import exact, feeds, life, limits, present
from gatekeeper.rules.access import Actor, Role
from gatekeeper.rules.change import Change
from gatekeeper.rules.effect import Effect, Value
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.rulebook import Rulebook
from gatekeeper.rules.seldom import worth_saying
from gatekeeper.rules.states import Verdict
from gatekeeper.rules.world import World

_FIELDS = {"outcome", "digest", "note"}
# Besides redirects and 5xx, these say that nobody weighed the effect. Any other may be a no.
_NOT_WEIGHED = {401, 404, 405, 408, 429}


class Said(Value, frozen=True):
    """The reviewer's own verdict."""

    verdict: Verdict
    note: str | None = None


class Deferred(Value, frozen=True):
    """The reviewer has the effect, and will call in."""


class Unanswered(Value, frozen=True):
    """The gate's word for a call that brought no verdict. Only transport is tried `again`."""

    outcome: Verdict
    why: str
    again: bool = False


Answer = Said | Deferred | Unanswered


def to_ask(before: Effect | None, after: Effect, rulebook: Rulebook) -> list[str]:
    """The called reviewers to whom a change brings arguments that they have not been sent."""
    asked = before.terms.reviewers if before and before.digest == after.digest else ()
    return [
        reviewer
        for reviewer in rulebook.called_reviewers
        if reviewer not in asked and awaited(after, reviewer, after.digest)
    ]


def awaited(effect: Effect, reviewer: str, digest: str) -> bool:
    """Whether a call about `digest` is still wanted. Any verdict that came first ends that."""
    return (
        effect.pending
        and effect.digest == digest
        and reviewer in effect.terms.reviewers
        and reviewer not in effect.clearance.reviews
        and reviewer not in (effect.request.agent, *effect.revised_by)
    )


def question(effect: Effect, world: World, reviewer: str) -> bytes:
    """The effect as the reviewer's own token would read it: whole, with nothing masked."""
    view = present.effect_view(Actor(reviewer, frozenset({Role.REVIEWER})), effect, world)
    return feeds.envelope("review.requested", effect.judged_ms, reviewer=reviewer, data=view)


def read(status: int, body: str | None, digest: str) -> Answer:
    """A PASS must be exactly right. A FAIL on this digest is believed however it is wrapped.

    `body` is None if it was past the limit.
    """
    try:
        fields = exact.loads(body or "")
    except BadInput:
        fields = None
    given = fields if isinstance(fields, dict) else {}
    outcome, note = given.get("outcome"), given.get("note")
    kept = note[: limits.TEXT_CHARS] if isinstance(note, str) else None
    if outcome == Verdict.FAIL and given.get("digest") == digest:
        return Said(Verdict.FAIL, kept)
    if status == HTTPStatus.ACCEPTED:
        return Deferred()
    if status != HTTPStatus.OK:
        again = status in _NOT_WEIGHED or status // 100 in (3, 5)
        return Unanswered(Verdict.ERROR, f"HTTP {status}", again)

    # What is garbled may have been meant as a no, so none of these is asked again.
    if body is None:
        flaw = f"is past the limit of {limits.RESULT_BYTES:,} bytes"
    elif not isinstance(fields, dict):
        flaw = "is not a JSON object with each key once"
    elif outcome not in list(Verdict):
        flaw = "has no outcome of PASS, FAIL, TIMEOUT or ERROR"
    elif given.get("digest") != digest:
        flaw = "does not name the digest that it was asked about"
    elif given.keys() - _FIELDS or not isinstance(note, str | None):
        flaw = "holds more than an outcome, a digest and a note in text"
    else:
        return Said(Verdict(given["outcome"]), kept)
    return Unanswered(Verdict.ERROR, f"its answer {flaw}")


def answered(
    effect: Effect, world: World, *, reviewer: str, digest: str, answer: Answer, attempt: int
) -> Change:
    change = life.advance(effect, world)
    # A FAIL wins in either order, so that a second call cannot be a second opinion.
    says_no = isinstance(answer, Said) and answer.verdict is Verdict.FAIL
    if not (says_no or awaited(change.effect, reviewer, digest)):
        return change
    if isinstance(answer, Said):
        change = life.review(
            effect, world, by=reviewer, verdict=answer.verdict, digest=digest, note=answer.note
        )
        change.refusal = None  # there is nobody to tell that it came too late
        return change
    unanswered = change.effect.clearance.unanswered
    if isinstance(answer, Deferred):
        change.note(unanswered={name: it for name, it in unanswered.items() if name != reviewer})
        change.record("review_deferred", reviewer, digest=digest)
    elif reviewer not in unanswered or not answer.again or worth_saying(attempt):
        change.note(unanswered=unanswered | {reviewer: answer.outcome})
        change.record(
            "review_unanswered",
            None,
            {"reason": f"{reviewer} gave no verdict: {answer.why}"},
            reviewer=reviewer,
            outcome=answer.outcome,
            digest=digest,
            attempt=attempt,
            again=answer.again,
        )
    return change
