"""The gauges of `/metrics` for tokens that run out, and for files that are not in force."""

from gatekeeper.api.metrics.instruments import Instruments
from gatekeeper.gate import tokens
from gatekeeper.node.reloader import Reloader
from gatekeeper.rules.times import SECOND
from gatekeeper.store.transaction import Snapshot


def measure(snapshot: Snapshot, now: Instruments, reloader: Reloader | None) -> None:
    left = now.gauge(
        "token_expires_in_seconds",
        "Until a name's first token expires, unless it was rotated.",
        "name",
    )
    expiring = [(row.expires_ms, row.name) for row in tokens.current(snapshot) if row.expires_ms]
    for expires_ms, name in sorted(expiring, reverse=True):
        left.labels(name).set((expires_ms - snapshot.world.now.wall_ms) / SECOND)
    failed = now.gauge("reload_failed", "1 if this node's last reload failed.")
    stale = now.gauge("configuration_stale", "1 if another node has since loaded other files.")
    if reloader:
        failed.set(reloader.failed)
        stale.set(reloader.is_stale(snapshot))
