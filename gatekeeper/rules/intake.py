"""Taking in a request or a revision: fingerprint it, judge it, and start its life."""

from collections.abc import Sequence

from msgspec.structs import replace

from gatekeeper.rules import exact, identity, life, messages, repeats
from gatekeeper.rules.change import Change
from gatekeeper.rules.effect import Effect, Request, Terms, Twin
from gatekeeper.rules.errors import BadInput, Conflict
from gatekeeper.rules.repeats import Asking, Clash, Duplicate, New
from gatekeeper.rules.states import State
from gatekeeper.rules.text import listed
from gatekeeper.rules.world import World


def asking_for(request: Request, world: World, secret: bytes) -> Asking:
    policy = world.rulebook.policy(request.action, request.agent)
    marks = identity.marks_of(request, policy, secret)
    former = identity.former_marks(request, world.rulebook, secret)
    shape = world.rulebook.shape(policy.destination)
    misfit = world.rulebook.misfit(policy.destination, request)
    return Asking(request, marks, former, policy, world.now.wall_ms, shape, misfit)


def request(
    asking: Asking, earlier: Sequence[Effect], world: World, *, id_: str, salt: str, secret: bytes
) -> Change:
    """A change to a new effect called `id_`, or to the original that the request repeats."""
    match repeats.judge(asking, earlier):
        case New(twin):
            generation = repeats.generation(asking.marks, earlier)
            effect = Effect(
                id=id_,
                request=asking.request,
                summary=asking.policy.summarize(asking.request, asking.also_secret),
                digest=_digest_of(asking.request, salt),
                key=identity.key_for(asking.marks, generation, secret),
                marks=asking.marks,
                generation=generation,
                terms=_terms(asking, twin),
                created_ms=asking.now_ms,
                judged_ms=asking.now_ms,
                expires_ms=asking.now_ms + asking.policy.expire,
                state=State.HELD,
                twin=twin,
            )
            return life.accept(effect, world, salt=salt)
        case Duplicate(original):
            return _asked_again("duplicate", original, asking.request)
        case Clash(original, differs):
            own = original.request.agent == asking.request.agent
            return _asked_again("conflict", original, asking.request).refuse(
                Conflict(
                    messages.clash(original, differs if own else None),
                    id=original.id,
                    state=original.state,
                    duplicate=False,
                    **({"differs": differs} if own else {}),  # type: ignore[arg-type]
                )
            )


def revised(effect: Effect, asking: Asking, earlier: Sequence[Effect], salt: str) -> Effect:
    """`effect` with new arguments, judged as a new request would be."""
    if asking.marks.identity != effect.marks.identity:
        raise BadInput(
            f"A revision cannot change the identity ({listed(asking.policy.identity)}). "
            "Stop this effect and request another.",
            code="identity_changed",
        )
    twin = repeats.twin_of(asking, [other for other in earlier if other.id != effect.id])
    terms = _terms(asking, twin)
    return replace(
        effect,
        request=asking.request,
        summary=asking.policy.summarize(asking.request, effect.terms.secret),
        digest=_digest_of(asking.request, salt),
        marks=asking.marks,
        terms=replace(terms, secret=tuple(dict.fromkeys(effect.terms.secret + terms.secret))),
        judged_ms=asking.now_ms,
        expires_ms=asking.now_ms + asking.policy.expire,
        twin=twin,
        earlier_wordings=(*effect.earlier_wordings, effect.marks.wording),
    )


def _digest_of(request: Request, salt: str) -> str:
    """Salted, so that it gives away no argument and no two revisions share it."""
    return exact.digest({"action": request.action, "args": request.args}, salt)


def _terms(asking: Asking, twin: Twin | None) -> Terms:
    """What could never be sent is refused here, before anyone is told of it."""
    terms = asking.policy.terms_for(asking.request)
    if asking.misfit and not terms.denied:
        raise BadInput(
            f"The arguments do not fit {asking.request.action}: {asking.misfit}. "
            "Correct them and ask again.",
            code="unfit_arguments",
        )
    if asking.also_secret:
        terms = replace(terms, secret=tuple(dict.fromkeys(terms.secret + asking.also_secret)))
    if asking.shape:
        terms = replace(terms, shape=asking.shape)
    return terms.needing_a_person(twin.why) if twin else terms


def _asked_again(how: str, original: Effect, request: Request) -> Change:
    change = Change(original)
    if request.agent not in (original.request.agent, *original.also_asked_by):
        change.set(also_asked_by=(*original.also_asked_by, request.agent))
    content = {"args": request.args, "run": request.run, "reason": request.reason}
    # A retry must not write an erased person back into the log.
    change.record(how, request.agent, None if original.erased and how == "duplicate" else content)
    return change
