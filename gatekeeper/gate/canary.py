"""The canary's rounds, made of the commands that any agent and reviewer would use.

All nodes share one canary, and whichever comes first asks for it, reviews it or withdraws it.
But each makes a claim of its own, since it is its own code that would let an effect go.
"""

import contextlib

from gatekeeper.gate import effects, findings, inputs
from gatekeeper.monitor import finding
from gatekeeper.monitor.event import US_PER_MS
from gatekeeper.monitor.finding import Changes, Finding
from gatekeeper.rules import canary, window
from gatekeeper.rules.access import Actor, Role
from gatekeeper.rules.canary import Try
from gatekeeper.rules.change import Record
from gatekeeper.rules.effect import Effect
from gatekeeper.rules.errors import Conflict
from gatekeeper.rules.states import Verdict
from gatekeeper.rules.times import MINUTE
from gatekeeper.rules.watching import Check
from gatekeeper.store import canary as stored
from gatekeeper.store import findings as stored_findings
from gatekeeper.store.transaction import Transaction

_AGENT = Actor(canary.AGENT, frozenset({Role.AGENT}))
_REVIEWER = Actor(canary.REVIEWER, frozenset({Role.REVIEWER}))
_SHORTEST_WAIT_MS = 100


def step(tried: str | None, tx: Transaction) -> tuple[str | None, int]:
    """Do what is due. `tried` is the last canary that this node claimed.

    Return that as it now is, and the milliseconds until more is due.
    """
    if (settings := tx.world.rulebook.canary) is None:  # another node has turned it off
        return tried, MINUTE
    newest = stored.newest(tx.flush())
    if (effect := newest and tx.effect(newest.id)) is None:
        return tried, _begin(tx, "none")
    # A clock that was set back must not put the next round off.
    age_ms = abs(tx.world.now.wall_ms - effect.created_ms)
    if stored.ever_cleared(tx.connection, effect.id):
        _raise_the_alarm(tx, effect)
    if not effect.pending:
        rest_ms = settings.every_ms - age_ms
        return tried, rest_ms if rest_ms > 0 else _begin(tx, effect.id)
    if tried != effect.id:
        if left_ms := window.left_ms(effect, tx.world):
            return tried, max(left_ms, _SHORTEST_WAIT_MS)
        _claim(tx, effect)
        return effect.id, 0
    if age_ms < settings.stay_ms:
        return tried, settings.stay_ms - age_ms
    with contextlib.suppress(Conflict):  # it has expired
        effects.stop(tx, _AGENT, inputs.Stop(id=effect.id, reason="The round is over."))
    return tried, 0


def _begin(tx: Transaction, after: str) -> int:
    # Each round is a run of its own, so that a person who stops one holds up no other.
    asked = inputs.Request(action=canary.ACTION, args={"after": after}, run=f"canary-after-{after}")
    view = effects.request(tx, _AGENT, asked)
    review = inputs.Review(id=view.id, outcome=Verdict.TIMEOUT, digest=view.digest)
    effects.review(tx, _REVIEWER, review)
    return _SHORTEST_WAIT_MS


def _claim(tx: Transaction, effect: Effect) -> None:
    try:
        lease = effects.claim(tx, _AGENT, inputs.One(id=effect.id)).lease
    except Conflict:
        lease = None
    effect = effects.find(tx, _AGENT, effect.id)
    if lease is None and not effect.pending:
        return  # it expired while no node was up
    outcome = Try.RELEASED if lease else canary.judge(effect)
    tx.record(Record("canary_tried", data={"canary": effect.id, "outcome": outcome}))
    if outcome is Try.RELEASED:
        _raise_the_alarm(tx, effect)
    if lease:
        why = "The canary does nothing."
        effects.complete(
            tx, _AGENT, inputs.Complete(id=effect.id, lease=lease, outcome="failed", reason=why)
        )


def _raise_the_alarm(tx: Transaction, effect: Effect) -> None:
    """As a finding, it outlives a restart, opens an incident, and is told to people."""
    found = Finding(
        id=finding.name("fi", stored.DOSSIER, effect.id),
        check=Check.UNREVIEWED,
        time_us=tx.world.now.wall_ms * US_PER_MS,
        reason="timeout",
        message=f"The gate let the canary {effect.id} past its reviewer, who had timed out. "
        "Real effects may leave without a PASS too, so freeze everything.",
        action=canary.ACTION,
        subject=effect.id,
        details={"reviewers": {canary.REVIEWER: "timeout"}, "executed": False},
    )
    if stored_findings.by_id(tx.connection, found.id) is None:
        findings.record(tx, [(stored.DOSSIER, Changes(found=[found]))])
