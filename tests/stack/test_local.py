"""`make stack`, from a Kafka record to a dashboard's query."""

import json
import re
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from stack import kafka, postgres
from tests.stack.needs import missing, program
from tests.support.served import PATIENCE_SECONDS, ROOT, eventually
from tests.watch.prometheus import ALERTS, OF_WORKERS, Prometheus


@pytest.fixture
def stack(tmp_path):
    program("prometheus")
    if absent := kafka.missing_program() or (not postgres.find_programs() and "initdb"):
        missing(f"{absent} was not found")
    command = [sys.executable, "-m", "stack", tmp_path]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        yield process
        process.terminate()


def get(url, token=""):
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})
    with urllib.request.urlopen(request, timeout=PATIENCE_SECONDS) as response:
        return response.read().decode()


def test_a_record_on_kafka_becomes_a_finding_and_a_metric_and_then_all_stops(stack, tmp_path):
    places = {}
    for line in stack.stdout:
        if line.startswith("Ready."):
            break
        places.update([line.strip().split(maxsplit=1)])
    token = Path(places["tokens"], "oncall").read_text().strip()
    prometheus = Prometheus(places["prometheus"])

    def query(expression):
        return list(prometheus(expression).values())

    example = re.search(
        r"```sh\n(source .*?)```", (ROOT / "docs/platform/stack.md").read_text(), re.DOTALL
    )
    script = example[1].replace(".venv/bin/python", sys.executable)
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, check=True, timeout=PATIENCE_SECONDS)

    [found] = eventually(lambda: json.loads(get(f"{places['gate']}/v1/findings", token))["items"])
    assert (found["check"], found["subject"]) == ("unreviewed", "q3")
    eventually(lambda: query('gatekeeper_findings{check="unreviewed"}') == [1] * 3, "the metric")
    assert query("up") == [1] * 3

    # A rate needs a second scrape.
    eventually(lambda: all(map(prometheus, OF_WORKERS)), "the queries about Kafka")
    groups = prometheus.get("rules")["groups"]
    assert {rule["name"] for group in groups for rule in group["rules"]} == ALERTS.keys()
    assert query("gatekeeper_canary_interval_seconds") == [60] * 3

    stack.terminate()

    assert stack.wait(PATIENCE_SECONDS) == 0
    for name in ("kafka", "postgres", "gate", "worker-1", "worker-2", "prometheus"):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", re.search(r"0\.1:(\d+)", places[name])[1]))
