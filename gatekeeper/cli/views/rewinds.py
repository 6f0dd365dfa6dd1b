"""Plans and rewinds, as a person on call reads them."""

from collections.abc import Mapping

import msgspec

from gatekeeper.cli import output
from gatekeeper.cli.views import effects
from gatekeeper.rules import outlook
from gatekeeper.rules.exact import Args
from gatekeeper.rules.rewind import UNDER_WAY, Fate
from gatekeeper.rules.rewind_views import Act, Plan, Rewind, RewindStep, Scope
from gatekeeper.rules.states import State
from gatekeeper.rules.text import counted, listed, visible
from gatekeeper.rules.views import Effect

_WORDS = {
    Fate.TO_STOP: "to stop",
    Fate.SENDING: "on its way",
    Fate.TO_UNDO: "to undo",
    Fate.UNDOING: "being undone",
    Fate.STOPPED: "stopped",
    Fate.NEVER_SENT: "never sent",
    Fate.UNDONE: "undone",
    Fate.IN_LEDGER: "NOT undone",
}
_PLANNED = _WORDS | {Fate.UNDONE: "undone already", Fate.IN_LEDGER: "cannot be undone"}


def print_plan(item: Args, *, stderr: bool, oldest: Args | None = None) -> None:
    plan = msgspec.convert(item, Plan)
    tell = output.say if stderr else output.report
    _print_steps(plan.steps, _PLANNED, stderr=stderr)
    if plan.next:
        left_at = oldest and msgspec.convert(oldest, RewindStep).left_at
        back = f", back to {effects.local(left_at)}" if left_at else ""
        tell(f"These are the newest {len(plan.steps)}. --dry-run shows them all{back}.")
    counts = progress(plan.counts, _PLANNED)
    tell(f"This freezes {_frozen(plan.scope)}. {counts[0].upper()}{counts[1:]}.")


def print_rewind(item: Args, *, in_full: bool) -> None:
    rewind = msgspec.convert(item, Rewind)
    if in_full:
        _print_steps(rewind.steps, _WORDS, stderr=False)
    stage = "has ended" if rewind.ended_at else "is under way"
    output.report(f"{rewind.id} {stage}: {progress(rewind.counts)}.")
    undos = [step.undo for step in rewind.steps if step.undo]
    if waiting := [undo for undo in undos if "approval" in undo.waiting_for]:
        some = counted(len(waiting), "undo")
        _suggest(f"Someone other than {rewind.by} must approve {some}", f"list --run {rewind.id}")
    if not rewind.ended_at:
        _suggest("To follow it", f"rewind {rewind.id} --wait")
    if rewind.counts.get(Fate.IN_LEDGER):
        _suggest("To put the rest right by hand", f"ledger --rewind {rewind.id}")
    if rewind.frozen:
        _suggest("Its freeze stays until you lift it", f"unfreeze {rewind.freeze}")


def print_rewinds(items: list[Args]) -> None:
    rows = [
        (r.id, effects.local(r.created_at), r.by, _named(r.scope), progress(r.counts))
        for r in msgspec.convert(items, list[Rewind])
    ]
    if rows:
        output.table(("ID", "BEGUN", "BY", "OF", "PROGRESS"), rows)
    else:
        output.say("Nothing has been rewound. Give --run, --agent with --since, or --incident.")


def held_up(item: Args) -> str | None:
    """What the step whose turn it is waits for. None if all of this page's have ended."""
    step = next((s for s in msgspec.convert(item, Rewind).steps if s.fate in UNDER_WAY), None)
    if step is None:
        return None
    if step.fate is Fate.SENDING:
        return f" The rest wait to hear whether {step.id} arrived."
    if not (undo := step.undo) or set(undo.waiting_for) <= {"turn"}:
        return ""
    if waits := outlook.waits(undo, but=("turn",)):
        return f" The next undo waits for {listed(waits)}:\n  gatekeeper show {undo.id}"
    return " The next undo is in its window."


def progress(counts: Mapping[str, int], words: Mapping[Fate, str] = _WORDS) -> str:
    parts = [f"{counts[fate]:,} {word}" for fate, word in words.items() if counts.get(fate)]
    return ", ".join(parts) or "nothing in its scope stands"


def _suggest(why: str, command: str) -> None:
    """On a line of its own, so that it can be copied whole."""
    output.say(f"{why}:\n  gatekeeper {command}")


def _print_steps(steps: list[RewindStep], words: Mapping[Fate, str], *, stderr: bool) -> None:
    rows = [(id_and_time(step), _what(step, words)) for step in steps]
    if rows:
        output.table(("ID", "WHAT"), rows, stderr=stderr)


def id_and_time(act: Act) -> str:
    """In one column, which leaves the rest of a narrow terminal for words."""
    return f"{act.id}\n  {effects.local(act.left_at)}" if act.left_at else act.id


def _what(step: RewindStep, words: Mapping[Fate, str]) -> str:
    why = step.detail or (step.undo and _undo(step.undo, step.fate))
    if step.fate is Fate.SENDING:
        why = "it is not tried again, and if it arrives is undone, or else listed"
    elif step.detail and step.undo and step.undo.decision_reason:
        why = f"{why} ({step.undo.decision_reason})"
    return f"{visible(step.summary)}\n  {words[step.fate]}{f': {visible(why)}' if why else ''}"


def _undo(undo: Effect, fate: Fate) -> str:
    if fate is Fate.UNDONE:
        return f"by {undo.id}"
    if undo.state is State.REJECTED:
        return f"but its policy will deny that ({undo.decision_reason})"
    waits = outlook.waits(undo, but=("turn", "notice"))
    waits += ["its window"] if "window" in undo.waiting_for else []
    because = f" ({'; '.join(undo.held_because)})" if undo.held_because else ""
    alone = len(undo.approvers) < undo.approvals_needed
    lone = ". Its policy names too few others to approve it, so it would expire" if alone else ""
    return f"{undo.summary}{f', after {listed(waits)}' if waits else ''}{because}{lone}"


def _frozen(scope: Scope) -> str:
    given = {"action": scope.action, "agent": scope.agent, "run": scope.run}
    return listed([f"the {key} {visible(value)}" for key, value in given.items() if value])


def _named(scope: Scope) -> str:
    times = (("from", scope.since), ("to", scope.until))
    span = "".join(f" {word} {effects.local(moment)}" for word, moment in times if moment)
    return scope.incident or f"{_frozen(scope)}{span}"
