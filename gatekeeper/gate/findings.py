"""The live monitor: judges the cases that new events touch, and acts on what it finds."""

from collections.abc import Iterable, Iterator, Mapping

from sqlalchemy import Connection

from gatekeeper.gate import subjects
from gatekeeper.gate.ids import new_id
from gatekeeper.monitor.checks.bypass import SKEW_MS
from gatekeeper.monitor.dossier import Case, Clues, Question
from gatekeeper.monitor.event import US_PER_MS
from gatekeeper.monitor.finding import Changes, Finding
from gatekeeper.monitor.views import finding_view
from gatekeeper.rules.access import MONITOR, Role
from gatekeeper.rules.change import Record
from gatekeeper.rules.rulebook import FINDINGS
from gatekeeper.rules.text import listed
from gatekeeper.rules.watching import token_source
from gatekeeper.rules.world import Freeze
from gatekeeper.store import containments, dossiers, effects, findings
from gatekeeper.store.transaction import Transaction


def judge(tx: Transaction, filed: Mapping[Case, Clues], found: list[Finding]) -> None:
    """`filed` is the new clues, and `found` the findings that needed no dossier."""
    record(tx, [(None, Changes(found=found)), *_rulings(tx.connection, filed)])
    subjects.hear(tx, filed)


def _rulings(connection: Connection, filed: Mapping[Case, Clues]) -> Iterator[tuple[str, Changes]]:
    names = {case: dossiers.name_of(case) for case in filed}
    questions = {case: name for case, name in names.items() if isinstance(case, Question)}
    short = dossiers.short(connection, [n for case, n in questions.items() if not case.crowded])
    standing = findings.of_dossiers(connection, [name for name, clues in short.items() if clues])
    dossiers.add(connection, {name: filed[case] for case, name in names.items()})
    for case, name in questions.items():
        new = sorted(filed[case])
        span = (new[0].event.time_us, new[-1].event.time_us)
        if name in short:
            short[name].join(new)
            if len(short[name]) < case.fewest:
                continue
            ruling = case.judge(short[name], *span)
            before = list(filter(ruling.covers, standing.get(name, ())))
        else:
            ruling = case.judge(dossiers.Stored(connection, case), *span)
            before = findings.ruled_on(connection, name, ruling)
        if before or ruling.findings:
            changes = Changes()
            changes.note(before, ruling.findings)
            yield name, changes


def record(tx: Transaction, changes: Iterable[tuple[str | None, Changes]]) -> None:
    """Store, log and publish the changes to each dossier's findings, and act on the new ones."""
    rows, found = [], []
    for dossier, change in changes:
        found += change.found
        steps = {"found": change.found, "changed": change.changed, "withdrawn": change.withdrawn}
        for step, finding in ((step, f) for step, each in steps.items() for f in each):
            withdrawn = step == "withdrawn"
            view = finding_view(finding, live=True, withdrawn=withdrawn)
            data = {"finding": finding.id, "check": finding.check, "action": finding.action}
            content = {"message": finding.message, "events": view.events}
            tx.record(Record(f"finding_{step}", MONITOR, data=data, content=content))
            tx.publish(FINDINGS, finding.id, step, view)
            tx.post_to_webhooks(FINDINGS, f"finding.{step}", view)
            rows.append(findings.row(tx.log_seq, dossier, finding, withdrawn=withdrawn))
    findings.save(tx.connection, rows)
    # The latest first, so that the freeze which it brings comes after them all.
    for finding in sorted(found, key=lambda finding: -finding.time_us):
        _react(tx, finding)


def _react(tx: Transaction, finding: Finding) -> None:
    """Freeze as the policy says. Only a person lifts it, even if the finding is withdrawn."""
    world, now_ms = tx.world, tx.world.now.wall_ms
    policy = world.rulebook.policies.get(finding.action or "")
    if policy is None or policy.mode == "observe" or finding.check not in policy.on_finding:
        return
    # To freeze an agent that never asks the gate for anything would only look like containment.
    of_agent = policy.on_finding[finding.check] == "quarantine"
    agent = finding.agent if of_agent and _is_an_agent(tx, finding.agent) else None
    # Nor may one agent shut another out by forging its events.
    hearsay = sorted(_hearsay(tx, finding)) if agent else []
    agent = None if hearsay else agent
    action = None if agent else policy.action
    if any(
        f.action in (None, action) and f.agent in (None, agent) and f.run is None
        for f in world.freezes
    ):
        return
    # In a backfill, the harm may have been stopped long ago.
    if containments.reported(tx.connection, policy.action, finding.time_us, now_ms * US_PER_MS):
        return
    reason = f"{finding.check} ({finding.id}): {finding.message}"
    if hearsay:
        reason += f" That is the word of {listed(hearsay)}, so the action is frozen, not the agent."
    answers_us = min(finding.time_us, (now_ms + SKEW_MS) * US_PER_MS)
    tx.freeze(Freeze(new_id("fz"), MONITOR, reason, now_ms, action, agent), answers_us)


def _hearsay(tx: Transaction, finding: Finding) -> set[str]:
    """The tokens that reported what the finding's agent did, and may not speak for it."""
    holders, bound = tx.in_force.actors.values(), tx.world.rulebook.sources
    others = {token_source(holder.name) for holder in holders if holder.name != finding.agent}
    others -= {token_source(holder.name) for holder in holders if Role.OPERATOR in holder.roles}
    others -= {name for name, source in bound.items() if "agents" in source.trust}
    return others & {event.source for event in finding.events if event.agent == finding.agent}


def _is_an_agent(tx: Transaction, name: str | None) -> bool:
    holders = tx.in_force.actors.values()
    return name is not None and (
        any(holder.name == name and Role.AGENT in holder.roles for holder in holders)
        or any(name in source.agents for source in tx.world.rulebook.sources.values())
        or effects.has_asked(tx.flush(), name)
    )
