"""Who answers for an effect, who may approve it, and who is told of it when."""

from collections.abc import Collection, Iterable

from gatekeeper.rules.effect import Effect
from gatekeeper.rules.world import World

# Each person, with the name by which a policy reaches them: their own, a group's or a rota's.
Called = dict[str, str]


def call(names: Iterable[str], world: World, *, but: Iterable[str] = ()) -> Called:
    """Those whom the names mean now."""
    called: Called = {}
    for name in names:
        for person in world.members(name):
            called.setdefault(person, name)
    return {person: name for person, name in called.items() if person not in but}


def named(effect: Effect, world: World) -> tuple[str, ...]:
    """The people responsible for an effect."""
    names = world.rulebook.names(effect.request.action)
    people = (*_now_or_since(names, effect, world), *(effect.clearance.alerted or ()))
    untold = not_told(effect, world)
    return tuple(person for person in dict.fromkeys(people) if person not in untold)


def not_told(effect: Effect, world: World) -> tuple[str, ...]:
    """Whoever asked for it, unless that is an operator whose undo would otherwise reach nobody."""
    request, rulebook = effect.request, world.rulebook
    alone = request.undoes and rulebook.everyone(rulebook.names(request.action)) == (request.agent,)
    return () if alone else (request.agent,)


def approvers(effect: Effect, world: World) -> tuple[str, ...]:
    """Nobody approves their own request. Under a two-person rule, a revision is a request."""
    policy = world.rulebook.all_policies.get(effect.request.action)
    authors = (effect.request.agent, *(effect.revised_by if effect.terms.approvals > 1 else ()))
    people = _now_or_since(world.rulebook.approving(policy), effect, world) if policy else ()
    return tuple(person for person in people if person not in authors)


def on_call_so_far(effect: Effect, world: World) -> dict[str, tuple[str, ...]]:
    """A handover neither voids an approval nor takes the buttons from someone who was told."""
    return {name: _now_or_since((name,), effect, world) for name in _rotas(effect, world)}


def next_handover_ms(effect: Effect, world: World) -> int | None:
    ends = (world.shift(name).until_ms for name in _rotas(effect, world))
    return min(filter(None, ends), default=None)


def due(effect: Effect, world: World) -> Called:
    """Those who should have been told by now."""
    steps, called = _steps(effect, world), Called()
    for step in steps[: _steps_reached(effect, world, steps)]:
        called = called | step | called  # each keeps the name by which they were first called
    if effect.terms.approvals:
        able = set(approvers(effect, world))
        if len(able.intersection(called) - set(unreached(effect, world))) < effect.terms.approvals:
            policy = world.rulebook.all_policies[effect.request.action]
            more = call(world.rulebook.approving(policy), world)
            called = called | {person: more[person] for person in more if person in able} | called
    return called


def next_escalation_gate_ms(effect: Effect, world: World) -> int | None:
    policy = world.rulebook.all_policies.get(effect.request.action)
    clearance = effect.clearance
    if not (policy and policy.escalate_after and clearance.first_told) or clearance.opened:
        return None
    steps = _steps(effect, world)
    if _steps_reached(effect, world, steps) >= len(steps):
        return None
    turns = _turns(effect, world, policy.escalate_after)
    return clearance.first_told.gate_ms + turns * policy.escalate_after


def next_to_alert(action: str | None, told: Collection[str], world: World) -> Called:
    """Step by step and then the fallback, until someone is woken."""
    rulebook, called = world.rulebook, Called()
    for name in (*rulebook.names(action), *rulebook.fallback):
        called |= call([name], world, but=[*told, *called])
        if any(map(rulebook.wakes, called)):
            break
    return called


def unreached(effect: Effect, world: World) -> tuple[str, ...]:
    """Those on whose every channel a notice has failed."""
    failed = effect.clearance.failed
    return tuple(
        person
        for person in dict.fromkeys(person for person, _ in failed)
        if all((person, channel) in failed for channel in world.rulebook.channels(person))
    )


def nobody_on_call(effect: Effect, world: World) -> bool:
    """A rota that should have woken someone is empty."""
    rulebook = world.rulebook
    return any(
        not world.members(name) and any(map(rulebook.wakes, rulebook.members(name)))
        for name in rulebook.escalation(rulebook.all_policies[effect.request.action])
        if name in rulebook.rotas
    )


def nobody_to_tell(effect: Effect, world: World) -> bool:
    """Nobody is on call, or the notice has failed for all who have a channel."""
    return not any(_promising(step, effect, world) for step in _steps(effect, world))


def _rotas(effect: Effect, world: World) -> list[str]:
    return [n for n in world.rulebook.names(effect.request.action) if n in world.rulebook.rotas]


def _now_or_since(names: tuple[str, ...], effect: Effect, world: World) -> tuple[str, ...]:
    """Whom the names mean now, and whom a rota among them has meant while the effect waited."""
    earlier = effect.clearance.on_call
    if not (earlier or world.rulebook.rotas):
        return world.rulebook.everyone(names)
    people = (p for name in names for p in (*earlier.get(name, ()), *world.members(name)))
    return tuple(filter(world.rulebook.knows, dict.fromkeys(people)))


def _steps(effect: Effect, world: World) -> list[Called]:
    names = world.rulebook.escalation(world.rulebook.all_policies[effect.request.action])
    untold = not_told(effect, world)
    return [step for name in names if (step := call([name], world, but=untold))]


def _steps_reached(effect: Effect, world: World, steps: list[Called]) -> int:
    """A step that cannot be reached takes no turn, so the next is told at once."""
    escalate_after = world.rulebook.all_policies[effect.request.action].escalate_after
    if escalate_after is None:
        return len(steps)
    if effect.clearance.opened:
        return 1
    turns = _turns(effect, world, escalate_after)
    for reached, step in enumerate(steps, 1):
        turns -= _promising(step, effect, world)
        if not turns:
            return reached
    return len(steps)


def _turns(effect: Effect, world: World, escalate_after: int) -> int:
    first = effect.clearance.first_told or world.now
    return 1 + max(world.now.gate_ms - first.gate_ms, 0) // escalate_after


def _promising(step: Called, effect: Effect, world: World) -> bool:
    """Whether someone in it may still be reached.

    Once someone could not be woken, the console does not count: it wakes nobody.
    """
    lost = unreached(effect, world)
    if not lost and not nobody_on_call(effect, world):
        return True
    return any(world.rulebook.wakes(person) and person not in lost for person in step)
