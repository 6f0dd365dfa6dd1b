"""Events that ask for something: a request, or a verdict from a reviewer's own topic."""

from msgspec.structs import replace

from gatekeeper.gate import effects, inputs
from gatekeeper.gate.senders import Voice
from gatekeeper.monitor.event import US_PER_MS, Entry
from gatekeeper.monitor.views import RequestAnswer
from gatekeeper.rules import present, views
from gatekeeper.rules.access import Actor
from gatekeeper.rules.errors import BadInput, GatekeeperError
from gatekeeper.rules.states import Verdict
from gatekeeper.rules.times import format_duration
from gatekeeper.store.transaction import Transaction


def answer(tx: Transaction, voice: Voice, entry: Entry) -> RequestAnswer | None:
    """Do what the event asks, if it asks for anything, by the command that HTTP would run."""
    event = entry.event
    try:
        if event.type == "requested":
            given = _request(tx, voice.agent(event), entry)
        elif "effect" in entry.fields and (reviewer := voice.reviewer(event)):
            given = _review(tx, reviewer, entry)
        else:
            return None
    except GatekeeperError as no:
        return RequestAnswer(
            event=event.id,
            source=voice.source,
            effect=no.details.get("id"),
            state=no.details.get("state"),
            code=no.code,
            message=no.message,
        )
    return RequestAnswer(
        event=event.id,
        source=voice.source,
        effect=given.id,
        state=given.state,
        duplicate=given.duplicate,
        message=given.message,
    )


def again(tx: Transaction, voice: Voice, first: RequestAnswer) -> RequestAnswer:
    """The answer to an event that was delivered again, brought up to date."""
    effect = tx.effect(first.effect) if first.effect and first.code is None else None
    if effect is None or voice.holder is None:
        return first
    now = _view(present.effect_for(voice.holder, effect, tx.world))
    return replace(first, state=now.state, duplicate=True, message=now.message)


def _request(tx: Transaction, agent: Actor, entry: Entry) -> views.Effect:
    event = entry.event
    fields = {key: entry.fields.get(key) for key in ("reason", "repeat_of")}
    fields |= {"action": event.action, "run": event.run or agent.name}
    given = inputs.Request.read(fields | {"args": entry.fields.get("args")})
    expire = tx.world.rulebook.policy(given.action).expire
    if not event.timed or tx.world.now.wall_ms - event.time_us // US_PER_MS > expire:
        raise BadInput(
            f"Nothing was requested: the event is older than {format_duration(expire)}, after "
            "which its effect would have expired. It is kept as evidence.",
            code="too_old",
        )
    return _view(effects.request(tx, agent, given))


def _review(tx: Transaction, reviewer: Actor, entry: Entry) -> views.Effect:
    fields, outcome = entry.fields, entry.event.outcome
    verdict = outcome if outcome in Verdict.__members__ else Verdict.ERROR
    given = {"id": fields["effect"], "digest": fields.get("digest"), "note": entry.event.note}
    return effects.review(tx, reviewer, inputs.Review.read(given | {"outcome": verdict}))


def _view(given: views.Effect | dict[str, object]) -> views.Effect:
    """Of another agent's effect there are only a few fields."""
    return views.Effect(**given) if isinstance(given, dict) else given  # type: ignore[arg-type]
