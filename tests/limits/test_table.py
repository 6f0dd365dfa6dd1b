"""`docs/reference/limits.md` is true: of the code's numbers, and of what happens at each."""

import os
import re
import sys

import pytest
import yaml

from gatekeeper.config.settings import Settings
from gatekeeper.readers import lines
from gatekeeper.rules import limits
from tests.support.forked import Forked
from tests.support.served import ROOT
from tests.support.sizes import size

PAGE = (ROOT / "docs/reference/limits.md").read_text()
UNITS = {"MiB": 1024 * 1024, "KiB": 1024}
# How each row begins, and the numbers in its second column.
ROWS = {
    "A request's body": [limits.BODY_BYTES],
    "A body of events": [limits.EVENTS_BODY_BYTES],
    "Lines in a body": [limits.EVENTS_BODY_LINES],
    "Time for a body": [limits.BODY_SECONDS],
    "Bodies over": [limits.HELD_BODY_BYTES],
    "A line of a file": [lines.DOCUMENT_BYTES],
    "One event": [limits.EVENT_BYTES, limits.LABEL_CHARS],
    "Events of one subject": [limits.SUBJECT_EVENTS],
    "A decision on a Kafka": [limits.MESSAGE_BYTES],
    "Nesting": [limits.NESTING],
    "A number": [limits.NUMBER_DIGITS, limits.NUMBER_EXPONENT],
    "Values in": [limits.ARGUMENT_VALUES],
    "Pending effects": [limits.PENDING_EFFECTS],
    "Requests of one": [limits.REQUESTS_PER_SECOND],
    "The name of": [limits.NAME_CHARS],
    "`run`": [limits.RUN_CHARS],
    "A reason": [limits.TEXT_CHARS],
    "A result": [limits.RESULT_BYTES],
    "Revisions": [limits.REVISIONS],
    "A page": [limits.PAGE_ITEMS, limits.PAGE_BYTES],
    "Effects and findings": [limits.REWIND_STEPS],
    "Findings in": [limits.QUARANTINE_SUBJECTS],
    "Effects in one": [limits.REPORT_EFFECTS],
    "Effects read": [limits.QUEUE_ROWS],
    "One `wait`": [limits.WAIT_SECONDS],
    "Commands waiting": [limits.QUEUED_COMMANDS],
    "A YAML file": [limits.YAML_BYTES, limits.YAML_VALUES],
    "The [cost]": [limits.RULE_ITERATIONS, limits.RULE_STEPS],
}
TRIALS = [
    *("body_size", "decompressed_size", "line_length", "nesting", "yaml_aliases"),
    *("number_length", "rule_cost", "pending_effects", "request_rate"),
    *("values_in_arguments", *size([], full=["lines_in_a_body"])),
]


@pytest.mark.parametrize("row", ROWS)
def test_the_table_has_the_codes_numbers(row):
    [cell] = re.findall(rf"^\| {re.escape(row)}[^|]*\|([^|]*)\|", PAGE, re.MULTILINE)
    stated = re.findall(r"(\d[\d,]*)(?: ([MK]iB))?", cell)

    assert [int(n.replace(",", "")) * UNITS.get(unit, 1) for n, unit in stated] == ROWS[row]


def test_the_example_loads():
    [example] = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)

    quotas = Settings.model_validate(yaml.safe_load(example)).limits

    assert (quotas.rate_of("billing"), quotas.rate_of("support")) == (5000, 500)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
@pytest.mark.parametrize("trial", TRIALS)
def test_each_limit_holds_under_a_cap_on_memory_and_time(trial, tmp_path):
    out, command = tmp_path / "out", ["tests.limits.trials", trial]
    child = Forked(command, cwd=tmp_path, env=os.environ, stdout=out, stderr=out)
    try:
        code = child.wait(600)
    finally:
        child.kill()

    assert (code, "Tried." in out.read_text()) == (0, True), out.read_text()[-3000:]
