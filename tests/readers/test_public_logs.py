"""Real logs from public projects, each counted a second way. Skipped if they are not there."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from tests.readers.samples import read, table

DATA = Path(__file__).parents[3] / "shared" / "data"
WRITES = ("book_", "cancel_", "update_", "send_", "modify_", "return_", "exchange_")

pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="needs the logs in ../shared/data")


def read_file(path):
    return read(path.read_bytes(), source=str(path))


def test_the_incident_is_the_same_as_csv():
    path = DATA / "incident/review-timeouts.ndjson"
    records = [json.loads(line) for line in path.read_text().splitlines()]
    digests = [one.digest for one in read_file(path).clean().events]

    assert len(set(digests)) == len(records)
    assert [one.digest for one in read(table(records)).clean().events] == digests


@pytest.mark.parametrize(
    ("name", "counts"),
    [("gpt-4o-airline", (100, 577, 123, 21)), ("grok-3-retail", (58, 479, 85, 7))],
)
def test_tau_bench(name, counts):
    reading = read_file(DATA / f"tau-bench/{name}.json").clean()
    writes = [outcome for tool, _, outcome in reading.calls if tool.startswith(WRITES)]
    scopes = {one.scope for one in reading.events}

    assert (len(scopes), len(reading.calls), len(writes), writes.count("error")) == counts
    assert len(set(reading.ids)) == len(reading.ids)


def test_who_and_when():
    authors = {
        path.stem: [one.get("agent") for one in read_file(path).clean().fields("output")]
        for path in DATA.glob("who-and-when/*.json")
    }

    assert authors == {
        **{run: [None] for run in ("1", "16", "40", "48")},
        **{run: ["Orchestrator"] for run in ("6", "32")},
        **{run: [] for run in ("4", "23")},
    }


@pytest.mark.parametrize(
    ("name", "tools", "tokens"),
    [
        ("agentevals/adk_S2_tool_spans.json", ["get_time", "get_weather"], 0),
        ("agentevals/tempo_export_with_batches.json", ["helm_list_releases"], 2269 + 2508),
        ("agent-prism/quo_tav_agent.json", ["tavily_extract", "tavily_search"], 0),
        ("opentelemetry-proto/trace.json", [], 0),
    ],
)
def test_otlp(name, tools, tokens):
    reading = read_file(DATA / name).clean()
    marked = re.findall(r'"stringValue":\s*"(?:execute_tool|TOOL)"', (DATA / name).read_text())

    assert sorted(tool for tool, _, _ in reading.calls) == tools
    assert len(marked) == len(tools)
    assert all(args is not None for _, args, _ in reading.calls)
    assert sum(usage["tokens"] for usage in reading.fields("usage")) == tokens


def test_langfuse():
    tools = Counter()
    for path in DATA.glob("langfuse/*.json"):
        reading, found = read_file(path).clean(), json.loads(path.read_text())["observations"]
        tools.update((tool, *args) for tool, args, _ in reading.calls)

        spent = sum(usage["tokens"] for usage in reading.fields("usage"))
        assert spent == sum(one["totalUsage"] for one in found)
    assert tools == {
        ("mcp__weather__get_weather", "city"): 2,
        ("say_hello",): 1,
        ("Web-Search", "query"): 1,
        ("get_weather", "city"): 1,
    }


def test_cloudevents():
    paths = list(DATA.glob("cloudevents/*.json"))
    counts = [len(read_file(path).clean().events) for path in paths]

    assert counts == [path.read_text().count("specversion") for path in paths]
    assert sum(counts) == 6


@pytest.mark.parametrize("pattern", ["*/LICENSE", "vercel-chat/*.json", "slack-api-specs/*.json"])
def test_what_is_no_log_is_one_problem(pattern):
    readings = [read_file(path) for path in DATA.glob(pattern)]

    assert {(len(one.events), len(one.problems)) for one in readings} == {(0, 1)}
