"""What a person reads first, wherever they read it: what happens if nobody acts, and when."""

from collections.abc import Callable
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo

from gatekeeper.rules.effect import CALLER
from gatekeeper.rules.states import PENDING, State
from gatekeeper.rules.text import counted, listed
from gatekeeper.rules.times import EPOCH
from gatekeeper.rules.views import Effect
from gatekeeper.rules.waits import in_words

When = Callable[[datetime], str]  # such as "at 10:05" or "in 5m"


def headline(effect: Effect, when: When) -> str:
    """One sentence, with none of the agent's words."""
    if (
        effect.state is State.READY
        and effect.destination != CALLER
        and not (effect.waiting_for or effect.attempts)
    ):
        return "It is cleared, and leaves now."  # a deadline would suggest time to stop it
    ahead = outlook(effect, when)
    return f"If nobody acts, it {ahead}." if ahead else f"It {ending(effect, when)}."


def outlook(effect: Effect, when: When) -> str:
    """What follows "If nobody acts, it". Empty if there is nothing left to do."""
    if effect.looking_up:
        return "stays in doubt until the gate's own look-up settles it, if it can"
    if effect.state is State.IN_DOUBT:
        return "stays in doubt: find out, then resolve it"
    if effect.state not in PENDING:
        return ""
    if leaves_by_itself(effect):
        if effect.state is State.READY and effect.destination == CALLER:
            return "leaves as soon as its agent claims it"
        paused = " at the soonest: its window is paused until Slack reconnects" * effect.paused
        return f"leaves {when(deadline(effect))}{paused}"
    awaited = listed(waits(effect))
    if _needs_only_reviews(effect):
        return f"leaves {when(deadline(effect))}, or later, given {awaited}"
    expiry = f"expires {when(deadline(effect))}"
    return f"waits for {awaited}, or {expiry}" if awaited else expiry


def waits(effect: Effect, *, but: tuple[str, ...] = ()) -> list[str]:
    """What it waits for besides time. Passing a budget is one reason for an approval."""
    missing = max(effect.approvals_needed - len(effect.approved_by), 1)
    words = {
        "notice": "a notice to arrive",
        "opened": "someone to look",
        "approval": counted(missing, "approval"),
    }
    return [
        in_words(wait, words)
        for wait in effect.waiting_for
        if wait not in ("window", "budget", *but)
    ]


def ending(effect: Effect, when: When) -> str:
    """What follows "It", once it is past stopping."""
    at = f" {when(effect.decided_at)}" if effect.decided_at else ""
    by = f" by {effect.decided_by}" if effect.decided_by else ""
    approved = f", approved by {listed(effect.approved_by)}" if effect.approved_by else ""
    return {
        State.SENDING: f"is being sent{approved}",
        State.DELIVERED: f"was delivered{at}{approved}",
        State.REVERSED: f"was delivered{at}, and has since been undone",
        State.FAILED: f"failed{at}, and did not happen",
        State.IN_DOUBT: "may or may not have happened",
        State.STOPPED: f"was stopped{by}{at}",
        State.REJECTED: f"was rejected{by or ' by its policy'}{at}",
        State.EXPIRED: f"expired unsent{at}",
    }.get(effect.state, "")


def leaves_by_itself(effect: Effect) -> bool:
    return _may_leave(effect) and set(effect.waiting_for) <= {"window"}


def deadline(effect: Effect) -> datetime:
    """When a pending effect can leave with no word from a person, or else when it expires."""
    leaves = leaves_by_itself(effect) or _needs_only_reviews(effect)
    return (effect.release_at if leaves else effect.expires_at) or EPOCH


def urgency(effect: Effect) -> tuple[int, datetime]:
    """Sorts doubt first, then what will leave, then what will only expire."""
    if effect.state in PENDING:
        leaves = leaves_by_itself(effect) or _needs_only_reviews(effect)
        return 1 if leaves else 2, deadline(effect)
    return 0 if effect.state is State.IN_DOUBT else 3, effect.created_at or EPOCH


def local_time(moment: datetime, zone: str | tzinfo | None, today: datetime) -> str:
    """With its date, unless that is the date of `today`. No zone means this machine's."""
    tz = ZoneInfo(zone) if isinstance(zone, str) else zone
    local = moment.astimezone(tz)
    same_day = local.date() == today.astimezone(tz).date()
    return local.strftime("%H:%M:%S %Z" if same_day else "%Y-%m-%d %H:%M:%S %Z")


def _may_leave(effect: Effect) -> bool:
    if effect.state not in PENDING or effect.release_at is None:
        return False
    return effect.expires_at is None or effect.release_at < effect.expires_at


def _needs_only_reviews(effect: Effect) -> bool:
    """Its window is a deadline all the same: a PASS, or an undo's turn, can come at any moment."""
    others = set(effect.waiting_for) - {"window"}
    reviews = bool(others) and all(wait.startswith(("review:", "turn")) for wait in others)
    return reviews and _may_leave(effect) and "window" in effect.waiting_for
