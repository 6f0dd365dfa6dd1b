"""All that a person needs to decide on one effect."""

from datetime import datetime
from typing import Any

from sqlalchemy import Row

from gatekeeper.gate import inputs
from gatekeeper.gate.effects import find
from gatekeeper.monitor.event import US_PER_MS
from gatekeeper.rules import differences, masking, paths, people, present, tags, views
from gatekeeper.rules.access import Actor
from gatekeeper.rules.effect import Effect
from gatekeeper.rules.exact import Args
from gatekeeper.rules.text import listed, visible
from gatekeeper.rules.times import format_duration, to_datetime, to_datetime_or_none
from gatekeeper.store import effects, events, log, notices
from gatekeeper.store.transaction import Snapshot

_STEPS = 10
_LINES = 200
_LINE_CHARS = 500


def get(snapshot: Snapshot, actor: Actor, given: inputs.One) -> views.Details:
    effect, world = find(snapshot, actor, given.id), snapshot.world
    connection, args = snapshot.connection, effect.request.args
    twin = snapshot.readable(effect.twin.id) if effect.twin else None
    before = log.earlier_arguments(connection, effect.id) if effect.earlier_wordings else None
    secret = [p for e in (effect, twin) if e for p in masking.secret_paths(e, world.rulebook)]
    records, earlier = log.latest_of_effect(connection, effect.id, _LINES)
    words = masking.words_at(secret, args, *(paths.pick(r, "content.args") for r in records))
    return views.Details(
        effect=present.effect_view(actor, effect, world),
        twin=present.effect_view(actor, twin, world) if twin else None,
        twin_differences=differences.between(twin.request.args, args, secret)
        if twin and not (twin.erased or effect.erased)
        else [],
        changes=[] if before is None else differences.between(before, args, secret),
        steps=_steps(snapshot, actor, effect, words),
        timeline=[_line(record, words) for record in records],
        earlier=earlier,
        notices=[_notice(row) for row in notices.about(connection, effect.id, _LINES)],
    )


def _steps(snapshot: Snapshot, actor: Actor, effect: Effect, words: list[str]) -> list[views.Line]:
    """What else its run has asked of the gate, and has reported."""
    connection, run, steps = snapshot.connection, effect.request.run, []
    for other in effects.latest_of_run(connection, run, _STEPS + 1):
        words = masking.words_in([words, masking.secret_words(other, snapshot.world.rulebook)])
        theirs = not actor.named_only or actor.name in people.named(other, snapshot.world)
        if other.id != effect.id and theirs:
            text = f"{masking.masked(other, snapshot.world.rulebook).summary} ({other.state})"
            time = to_datetime(other.created_ms)
            steps.append(views.Line(time, "requested", other.request.agent, text, other.id))
    for event in events.latest_of_run(connection, run, _STEPS):
        text = " ".join(filter(None, (event.action, event.subject, event.outcome, event.note)))
        time, by = to_datetime(event.time_us // US_PER_MS), event.agent and visible(event.agent)
        steps.append(views.Line(time, visible(event.type, 100), by, _shown(text, words)))
    return sorted(steps, key=lambda step: step.time, reverse=True)[:_STEPS][::-1]


def _line(record: Args, words: list[str]) -> views.Line:
    # A record that was tampered with is for `log verify` to report.
    data, content = tags.part(record, "data"), tags.part(record, "content")
    parts = (
        "person" in data and f"to {data['person']} by {data.get('channel')}",
        data.get("unreached") and f"{listed(data['unreached'])} could not be reached",
        data.get("in_time") is False and "after it had ended",
        "more_ms" in data and f"by {format_duration(data['more_ms'])}",
        "attempt" in data and f"attempt {data['attempt']}",
        data.get("outcome"),
        content.get("note"),
        data.get("undo"),
        record["type"] != "revised" and content.get("reason"),  # the agent's, not the reviser's
        data.get("measure") != "time" and "spent" in content and f"{content['spent']} was spent",
    )
    text = _shown(": ".join(map(str, filter(None, parts))), words)
    return views.Line(datetime.fromisoformat(record["time"]), record["type"], record["actor"], text)


def _shown(text: str, words: list[str]) -> str:
    return visible(masking.blank(text, words), _LINE_CHARS)


def _notice(row: Row[Any]) -> views.Notice:
    return views.Notice(
        kind=row.kind,
        person=row.person,
        channel=row.channel,
        digest=row.digest,
        decision=row.decision,
        told_at=to_datetime(row.told_ms),
        delivered_at=to_datetime_or_none(row.delivered_ms),
        failed_at=to_datetime_or_none(row.failed_ms),
        opened_at=to_datetime_or_none(row.opened_ms),
        decided_at=to_datetime_or_none(row.decided_ms),
    )
