"""The commands on one effect. Each loads it, asks the rules, and stages what they return."""

from typing import Any

from msgspec.structs import asdict, replace

from gatekeeper.gate import inputs
from gatekeeper.gate.ids import new_id, new_salt
from gatekeeper.rules import attempts, intake, life, masking, messages, people, present, views
from gatekeeper.rules.access import PEOPLE, Actor
from gatekeeper.rules.change import Change
from gatekeeper.rules.effect import CALLER, Effect, Receipt, Request
from gatekeeper.rules.errors import BadInput, Conflict, Forbidden, NotFound
from gatekeeper.rules.states import Outcome, State
from gatekeeper.rules.text import quoted
from gatekeeper.store.transaction import Snapshot, Transaction


def request(tx: Transaction, actor: Actor, given: inputs.Request) -> Any:
    asking = tx.asking_for(_as_request(actor, given))
    if given.repeat_of:
        original = tx.effect(given.repeat_of)
        if not (original and actor.knows_of(original) and original.request.action == given.action):
            raise BadInput(
                f"repeat_of must be the id of an earlier {given.action}, "
                f"and {quoted(given.repeat_of)} is not.",
                code="unknown_original",
            )
    id_ = new_id("ef")
    # Brought up to date first: an original that is past its expiry no longer stands.
    earlier = [tx.apply(life.advance(effect, tx.world)) for effect in tx.sharing_a_mark(asking)]
    change = intake.request(asking, earlier, tx.world, id_=id_, salt=new_salt(), secret=tx.secret)
    if change.new and change.effect.pending:  # a duplicate, a conflict or a denial takes no room
        tx.world.rulebook.limits.check_room_for_an_effect(actor.name, tx.pending.of(actor.name))
    effect = apply(tx, change)
    return present.effect_for(actor, effect, tx.world, duplicate=effect.id != id_)


def review(tx: Transaction, actor: Actor, given: inputs.Review) -> views.Effect:
    effect, verdict = find(tx, actor, given.id), given.outcome
    change = life.review(
        effect, tx.world, by=actor.name, verdict=verdict, digest=given.digest, note=given.note
    )
    return _answer(tx, actor, change)


def open_(tx: Transaction, actor: Actor, given: inputs.Open) -> views.Effect:
    effect = find(tx, actor, given.id)
    return _answer(tx, actor, life.open_(effect, tx.world, by=actor.name, digest=given.digest))


def approve(tx: Transaction, actor: Actor, given: inputs.Approve) -> views.Effect:
    effect = find(tx, actor, given.id)
    return _answer(tx, actor, life.approve(effect, tx.world, by=actor.name, digest=given.digest))


def stop(tx: Transaction, actor: Actor, given: inputs.Stop) -> views.Effect:
    effect = _own_or_overseen(tx, actor, given.id)
    change = life.stop(effect, tx.world, by=actor.name, reason=given.reason)
    if effect.stands or not actor.oversees:
        return _answer(tx, actor, change)
    # It had ended already, so what this person means to stop may now have another id.
    try:
        view = _answer(tx, actor, change)
    except Conflict as late:
        late.message += f" {messages.asked_again(tx.asked_for_after(effect))}".rstrip()
        raise
    return replace(view, message=messages.asked_again(tx.asked_for_after(effect)) + view.message)


def extend(tx: Transaction, actor: Actor, given: inputs.Extend) -> views.Effect:
    effect = find(tx, actor, given.id)
    change = life.extend(effect, tx.world, by=actor.name, more_ms=given.more, digest=given.digest)
    return _answer(tx, actor, change)


def revise(tx: Transaction, actor: Actor, given: inputs.Revise) -> views.Effect:
    effect, salt = _own_or_overseen(tx, actor, given.id), new_salt()
    secret = masking.secret_paths(effect, tx.world.rulebook)
    args = masking.restored(given.args, effect.request.args, secret)
    # Once an old value is gone from the arguments, nothing would know to mask it in the reason.
    reason = masking.blank(effect.request.reason, masking.words_at(secret, effect.request.args))
    revised = replace(effect.request, args=args, reason=reason)
    asking = tx.asking_for(revised)
    revision = intake.revised(effect, asking, tx.sharing_a_mark(asking), salt)
    change = life.revise(
        effect, tx.world, by=actor.name, digest=given.digest, revision=revision, salt=salt
    )
    return _answer(tx, actor, change)


def claim(tx: Transaction, actor: Actor, given: inputs.One) -> views.Claim:
    effect, lease = _performed_by(tx, actor, given.id), new_id("lease")
    view = _answer(tx, actor, life.release(effect, tx.world, lease=lease, by=actor.name))
    view = replace(view, message="You hold the claim: perform it once, then complete it.")
    return views.Claim(**asdict(view), lease=lease, lease_seconds=life.CALLER_LEASE_MS / 1000)


def heartbeat(tx: Transaction, actor: Actor, given: inputs.Heartbeat) -> views.Effect:
    effect = _performed_by(tx, actor, given.id)
    return _answer(tx, actor, life.heartbeat(effect, tx.world, lease=given.lease))


def complete(tx: Transaction, actor: Actor, given: inputs.Complete) -> views.Effect:
    effect = _performed_by(tx, actor, given.id)
    receipt = Receipt(Outcome(given.outcome), given.reason, given.result)
    change = attempts.complete(effect, tx.world, lease=given.lease, receipt=receipt, by=actor.name)
    return _answer(tx, actor, change)


def resolve(tx: Transaction, actor: Actor, given: inputs.Resolve) -> views.Effect:
    effect, outcome = find(tx, actor, given.id), State(given.outcome)
    if actor.name == effect.request.agent and not effect.request.undoes:
        raise Forbidden("An agent cannot settle its own doubt. Ask another person to.")
    change = life.resolve(effect, tx.world, by=actor.name, outcome=outcome, note=given.note)
    return _answer(tx, actor, change)


def find(snapshot: Snapshot, actor: Actor, id_: str) -> Effect:
    effect = snapshot.effect(id_)
    if effect is None or not actor.knows_of(effect):
        raise NotFound(f"There is no effect {quoted(id_)}.")
    if actor.named_only and actor.name not in people.named(effect, snapshot.world):
        raise Forbidden(f"The policy for {effect.request.action} does not name {actor.name}.")
    return effect


def about(actor: Actor, given: inputs.Input) -> str | Request | None:
    """The effect or the request that a command is about, so that the store can fetch it early."""
    if isinstance(given, inputs.Request):
        return _as_request(actor, given)
    return given.id if isinstance(given, inputs.One) else None


def _as_request(actor: Actor, given: inputs.Request) -> Request:
    return Request(given.action, given.args, actor.name, given.run, given.reason, given.repeat_of)


def _own_or_overseen(tx: Transaction, actor: Actor, id_: str) -> Effect:
    effect = find(tx, actor, id_)
    if not (actor.owns(effect) or actor.roles & PEOPLE):
        raise Forbidden("This effect is another agent's.")
    return effect


def _performed_by(tx: Transaction, actor: Actor, id_: str) -> Effect:
    effect = find(tx, actor, id_)
    if not actor.owns(effect):
        raise Forbidden("This effect is another agent's.")
    if effect.terms.destination != CALLER:
        raise Conflict(
            f"The gate sends this effect to {effect.terms.destination} itself. Wait for it.",
            code="not_for_caller",
            id=effect.id,
            state=effect.state,
        )
    return effect


def apply(tx: Transaction, change: Change) -> Effect:
    """Stage a change and what follows from it for other effects, then raise its refusal."""
    effect = tx.apply(change)
    if change.overtakes:
        for later in tx.asked_for_after(effect):
            twin = effect.as_twin_of(later.request, change.overtakes)
            tx.apply(life.overtaken(later, tx.world, twin=twin))
    if refusal := change.refusal:  # it may quote a reason, which may quote a secret
        refusal.message = masking.blank(
            refusal.message, masking.secret_words(effect, tx.world.rulebook)
        )
        refusal.args = (refusal.message,)
        raise refusal
    return effect


def _answer(tx: Transaction, actor: Actor, change: Change) -> views.Effect:
    return present.effect_view(actor, apply(tx, change), tx.world)
