"""The operations that only read."""

import logging
from typing import Any

import msgspec

from gatekeeper.gate import inputs
from gatekeeper.gate.effects import find
from gatekeeper.rules import limits, present, views
from gatekeeper.rules.access import Actor
from gatekeeper.rules.effect import Effect
from gatekeeper.store import documents, effects, log
from gatekeeper.store.transaction import Snapshot

logger = logging.getLogger("gatekeeper")


def get(snapshot: Snapshot, actor: Actor, given: inputs.Get) -> tuple[Any, bool]:
    """The effect, and whether a wait on it is over."""
    effect, world = find(snapshot, actor, given.id), snapshot.world
    return present.effect_for(actor, effect, world), present.can_act(actor, effect, world)


def list_(snapshot: Snapshot, actor: Actor, given: inputs.List) -> views.EffectPage:
    equal = [(key, value) for key in ("action", "agent", "run") if (value := getattr(given, key))]
    rows = effects.page(
        snapshot.connection,
        after=given.cursor,
        most=given.limit + 1,
        states=given.state,
        equal=equal if actor.oversees else [*equal, ("agent", actor.name)],
        waiting_for=given.waiting_for,
        freezes=snapshot.world.freezes,
    )
    items: list[views.Effect] = []
    last_seq = size = 0
    for count, (seq, document) in enumerate(rows):
        if count == given.limit or size > limits.PAGE_BYTES:
            return views.EffectPage(items, str(last_seq))
        last_seq, size = seq, size + len(document)
        try:
            items.append(
                present.effect_view(actor, documents.read(document, Effect), snapshot.world)
            )
        except msgspec.DecodeError:
            logger.error("The effect of log record %s is damaged, and is not listed.", seq)
    return views.EffectPage(items, None)


def read_log(snapshot: Snapshot, _: Actor, given: inputs.Log) -> views.LogPage:
    rows = log.page(
        snapshot.connection, after=given.cursor, most=given.limit + 1, effect=given.effect
    )
    items: list[dict[str, Any]] = []
    total = 0
    for size, entry in rows:
        if len(items) == given.limit or total > limits.PAGE_BYTES:
            return views.LogPage(items, str(items[-1]["seq"]))
        items.append(entry)
        total += size
    return views.LogPage(items, None)


def freezes(snapshot: Snapshot, _: Actor, __: inputs.Input) -> views.FreezePage:
    return views.FreezePage([present.freeze_view(f) for f in snapshot.world.freezes], None)


def me(_: Snapshot, actor: Actor, __: inputs.Input) -> views.Me:
    return views.Me(actor.name, sorted(map(str, actor.roles)))
