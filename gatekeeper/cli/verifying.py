"""Takes a verifier through the whole log, in an export or at the gate."""

from pathlib import Path

from gatekeeper.cli import exports, output
from gatekeeper.cli.connect import connect
from gatekeeper.client import loop
from gatekeeper.rules.errors import Conflict
from gatekeeper.rules.verify import Verifier


def feed(verifier: Verifier, export: Path | None, config: Path | None, doing: str) -> None:
    if export:
        exports.verify(output.with_progress(exports.read(export), doing), verifier, export)
        return
    with connect(config) as gate:
        if anchors := getattr(gate.backend, "anchors", None):
            try:
                for seq, hash_ in loop.block_on(anchors()):
                    verifier.expect(seq, hash_)
            except Conflict as damage:
                verifier.problem(damage.message)
        for record in output.with_progress(gate.each("log"), doing):
            verifier.record(record)
