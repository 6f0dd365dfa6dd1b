"""The window: how long a person still has to stop an effect."""

from gatekeeper.rules.effect import Effect
from gatekeeper.rules.rulebook import SLACK
from gatekeeper.rules.times import MINUTE
from gatekeeper.rules.world import World

# Under `unopened: hold`, the look that lets an effect go must leave time to stop it.
AFTER_OPENING_MS = MINUTE


def left_ms(effect: Effect, world: World) -> int:
    terms, clearance = effect.terms, effect.clearance
    if clearance.notice_delivered is None:
        return terms.hold_ms
    spans = [(clearance.notice_delivered, terms.hold_ms)]
    if terms.until_opened and clearance.opened:
        spans.append((clearance.opened, min(terms.hold_ms, AFTER_OPENING_MS)))
    if clearance.extension:
        spans.append(clearance.extension)
    socket = on_socket(effect)
    return max(world.left_ms(start, length_ms, on_socket=socket) for start, length_ms in spans)


def starts_again(effect: Effect, world: World) -> bool:
    """The last freeze on it has been lifted, and the gate has yet to restart its window."""
    lifted = world.thaw_seq(effect.request) > effect.clearance.thaw_seq
    return lifted and effect.pending and not world.frozen(effect.request)


def on_socket(effect: Effect) -> bool:
    """Someone has been given a Stop button that does not work while Slack's socket is down."""
    return SLACK in effect.clearance.delivered_on


def paused(effect: Effect, world: World) -> bool:
    return world.socket_down and "window" in effect.waiting_for and on_socket(effect)
