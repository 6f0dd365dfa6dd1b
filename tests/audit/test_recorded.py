"""The logs in ../shared/data, whose README gives the answers."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest

from tests.audit.logs import as_csv, audit, ndjson
from tests.support.served import ROOT

DATA = ROOT.parent / "shared/data"
WRITES = ("book", "cancel", "update", "send", "modify", "return", "exchange")

pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="no ../shared/data")


def test_the_incident_is_the_same_shuffled_doubled_split_and_as_csv(here):
    def checked(path):
        return audit(path, "--policies", DATA / "incident/policies", "--json")

    lines = (DATA / "incident/review-timeouts.ndjson").read_text().splitlines()
    events = [json.loads(line) for line in lines]
    shuffled = random.Random(7).sample(events, len(events))
    (here / "shuffled").write_text(ndjson(shuffled))
    (here / "doubled").write_text(ndjson(each for each in events for _ in range(2)))
    (here / "csv").write_text(as_csv(events))
    (here / "split").mkdir()
    for part in range(3):
        (here / f"split/{part}").write_text(ndjson(shuffled[part::3]))

    plain = checked(DATA / "incident")

    [incident] = plain["incidents"]
    assert (plain.code, plain["complete"], len(plain["findings"])) == (1, True, 18)
    assert [incident[key] for key in ("affected", "total", "exposure_seconds")] == [18, 120, 1200]
    assert incident["opened_at"] == "2026-03-02T10:12:00Z"
    assert incident["closed_at"] == "2026-03-02T10:32:00Z"
    for other in map(checked, ["shuffled", "doubled", "split", "csv"]):
        for key in ("events", "findings", "incidents", "complete"):
            assert other[key] == plain[key]


def test_four_final_answers_were_written_by_no_agent():
    done, readable = audit(DATA / "who-and-when", "--json"), audit(DATA / "who-and-when")

    files = {Path(place["file"]).stem for each in done["locations"].values() for place in each}
    assert (files, done["complete"]) == ({"1", "16", "40", "48"}, True)
    assert {found["check"] for found in done["findings"]} == {"unauthored"}
    assert "unknown: these logs have no times" in readable.out


@pytest.mark.parametrize(
    ("name", "pack", "counts", "unchanged", "reworded"),
    [
        ("gpt-4o-airline", "airline", (577, 123, 21), {"retried_judgement": 4, "duplicate": 1}, 1),
        ("grok-3-retail", "retail", (479, 85, 7), {}, 0),
    ],
)
def test_tau_bench(here, name, pack, counts, unchanged, reworded):
    log = DATA / f"tau-bench/{name}.json"
    seen = audit(log, "--draft", "drafts", "--json")
    writes = [tool for tool in seen["tools"] if tool["action"].startswith(WRITES)]
    policies = [
        {"action": t["action"], "kind": "write", "identity": ["run", "args"]} for t in writes
    ]
    (here / "writes.yaml").write_text(json.dumps(policies))

    def checks(policies):
        done = audit(log, "--policies", policies, "--json")
        assert done["complete"]
        return Counter(found["check"] for found in done["findings"])

    assert sum(tool["calls"] for tool in seen["tools"]) == counts[0]
    assert tuple(sum(tool[key] for tool in writes) for key in ("calls", "failures")) == counts[1:]
    assert checks("writes.yaml") == checks("drafts") == unchanged
    assert checks(ROOT / "policies" / pack) == Counter(unchanged) + Counter(duplicate=reworded)


@pytest.mark.parametrize(
    ("folder", "calls"),
    [("langfuse", 5), ("agent-prism", 2), ("agentevals", 3), ("cloudevents", 0)],
)
def test_a_folder_of_traces_is_understood_whole(folder, calls):
    done = audit(DATA / folder, "--json")

    assert (done.code, done["problems"]) == (0, [])
    assert sum(tool["calls"] for tool in done["tools"]) == calls
