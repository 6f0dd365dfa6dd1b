"""The review-timeout incident of `../shared/data`, on a gate that watches and one that enforces."""

import json
import random
from datetime import datetime
from pathlib import Path

import pytest

from tests.monitor.logs import PUBLISH, Live

STORY = Path(__file__).parents[3] / "shared/data/incident/review-timeouts.ndjson"
pytestmark = pytest.mark.skipif(not STORY.is_file(), reason="no ../shared/data/incident")


@pytest.fixture
def story():
    return [json.loads(line) for line in STORY.read_text().splitlines()]


def test_a_watching_gate_finds_18_of_120_however_the_events_arrive(gate, story):
    live, doubled = Live(gate, PUBLISH), story * 2
    random.Random(3).shuffle(doubled)
    for start in range(0, len(doubled), 300):
        live.see(doubled[start : start + 300])

    [incident] = live.incidents()

    assert (len(live.findings()), incident["affected"], incident["total"]) == (18, 18, 120)
    assert (incident["opened_at"], incident["closed_at"], incident["exposure_seconds"]) == (
        "2026-03-02T10:12:00Z",
        "2026-03-02T10:32:00Z",
        1200,
    )


def test_an_enforcing_gate_publishes_none_of_the_18(gate, bank, story):
    """The same reviews and approvals, but the publisher has to ask, and the gate makes the call."""
    gate.start(PUBLISH | {"destination": "bank"})
    reviewers = {name: gate.client(name, "reviewer") for name in PUBLISH["reviewers"]}
    publisher, verdicts, passed, now = gate.client("publisher"), {}, set(), None

    for event in story:
        then, now = now, datetime.fromisoformat(event["time"])
        gate.clock.elapsed_ms += int((now - (then or now)).total_seconds() * 1000)
        suite = (event.get("subject"), event.get("version"))
        if event["type"] == "reviewed":
            verdicts.setdefault(suite, {})[event["agent"]] = event["outcome"]
        elif event["type"] == "executed":
            effect = publisher.request("suite.publish", event["args"], run=event["run"])
            for name, outcome in verdicts[suite].items():
                reviewers[name].review(effect.id, outcome, digest=effect.digest)
            if verdicts[suite] == {"quality": "PASS", "security": "PASS"}:
                passed.add(suite)
    gate.advance(minutes=1)

    wanted = {(e["subject"], e["version"]) for e in story if e["type"] == "executed"}
    published = [(taken.args["suite"], taken.args["version"]) for taken in bank.ledger]
    assert (sorted(published), len(wanted - passed)) == (sorted(passed), 18)
