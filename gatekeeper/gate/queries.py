"""The operations that only read."""

import logging
from typing import Any

from gatekeeper.gate import inputs
from gatekeeper.gate.effects import find
from gatekeeper.rules import canary, limits, outlook, people, present, views
from gatekeeper.rules.access import Actor
from gatekeeper.rules.effect import Effect
from gatekeeper.store import documents, effects, log, urgent
from gatekeeper.store.transaction import Snapshot

logger = logging.getLogger("gatekeeper")


def get(snapshot: Snapshot, actor: Actor, given: inputs.Get) -> Any:
    return present.effect_for(actor, find(snapshot, actor, given.id), snapshot.world)


def wait_is_over(snapshot: Snapshot, actor: Actor, id_: str) -> bool:
    effect = snapshot.effect(id_)
    if effect is None or not actor.knows_of(effect):
        return True
    return present.can_act(actor, effect, snapshot.world)


def owner_waits(snapshot: Snapshot, actor: Actor, id_: str) -> bool:
    """Only an owner's right to read holds on an old snapshot: a new policy can end another's."""
    effect = snapshot.effect(id_)
    return bool(effect and actor.owns(effect)) and not wait_is_over(snapshot, actor, id_)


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
        if effect := _readable(seq, document):
            items.append(present.effect_view(actor, effect, snapshot.world))
    return views.EffectPage(items, None)


def queue(snapshot: Snapshot, actor: Actor, given: inputs.Queue) -> views.Queue:
    world, mine = snapshot.world, given.mine or actor.named_only
    rulebook, actions = world.rulebook, list(world.rulebook.policies)
    if mine:
        # The fallback answers for any action whose own people cannot be reached.
        actions = [
            action
            for action in actions
            if actor.name in rulebook.everyone((*rulebook.names(action), *rulebook.fallback))
        ]
    items: list[views.Effect] = []
    more = False
    for probe in urgent.probes(
        snapshot.connection, actions, limits.QUEUE_ROWS, or_any_other=not mine
    ):
        rows = size = taken = 0
        for seq, document in probe:
            rows, size = rows + 1, size + len(document)
            if taken > given.limit or size > limits.PAGE_BYTES or rows == limits.QUEUE_ROWS:
                more = True
                break
            effect = _readable(seq, document)
            if effect is None or canary.is_canary(effect):
                continue
            if not mine or actor.name in people.named(effect, world):
                items.append(present.effect_view(actor, effect, world))
                taken += 1
    items.sort(key=outlook.urgency)
    return views.Queue(items[: given.limit], more or len(items) > given.limit)


def _readable(seq: int, document: str) -> Effect | None:
    if (effect := documents.readable(document, Effect)) is None:
        logger.error("The effect of log record %s is damaged, and is not listed.", seq)
    return effect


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


def actions(snapshot: Snapshot, _: Actor, __: inputs.Input) -> views.Actions:
    rulebook = snapshot.world.rulebook
    return views.Actions(sorted(rulebook.policies), sorted(rulebook.reads))


def me(_: Snapshot, actor: Actor, __: inputs.Input) -> views.Me:
    return views.Me(actor.name, sorted(map(str, actor.roles)))
