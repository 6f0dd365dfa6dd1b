"""Keeps track of when each source that should report last did."""

from gatekeeper.gate import findings
from gatekeeper.monitor.checks import silent
from gatekeeper.monitor.checks.silent import Heard
from gatekeeper.monitor.containment import Containment
from gatekeeper.monitor.event import US_PER_MS, Event
from gatekeeper.monitor.finding import Changes
from gatekeeper.rules.access import MONITOR
from gatekeeper.rules.change import Record
from gatekeeper.store import containments, sources
from gatekeeper.store.transaction import Transaction


def hear(tx: Transaction, source: str, event: Event | None) -> None:
    """A source has reported, or with no event, is no longer expected to."""
    heard = sources.heard(tx.connection)
    was = heard.pop(source, None)
    sources.save(tx.connection, source, Heard(tx.world.now, event) if event else None)
    tx.saves_head = True
    if was and was.silent:
        tx.record(Record("silence_ended", MONITOR, data={"source": source}))
        if not any(other.silent for other in heard.values()):
            resumed = Containment(tx.world.now.wall_ms * US_PER_MS, source, "resumed")
            containments.add(tx.connection, tx.log_seq, resumed)


def listen(tx: Transaction) -> int | None:
    """Find the sources that have fallen silent. Return the milliseconds until one next can."""
    world, stored = tx.world, sources.heard(tx.connection)
    expected = {n: s.silent_after for n, s in world.rulebook.sources.items() if s.silent_after}
    for source in stored.keys() - expected.keys():
        hear(tx, source, None)
    waits = []
    for source, after_ms in expected.items():
        heard, found = silent.judge(source, stored.get(source, Heard(world.now)), after_ms, world)
        if heard != stored.get(source):
            sources.save(tx.connection, source, heard)
        if found:
            findings.record(tx, [(None, Changes(found=[found]))])
        elif not heard.silent:
            waits.append(world.left_ms(heard.at, after_ms))
    tx.saves_head |= bool(waits)  # the gate clock is stored only while something runs on it
    return min(waits, default=None)
