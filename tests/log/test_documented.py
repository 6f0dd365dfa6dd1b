"""`docs/reference/log.md` has a row for each type of record that is written, with its `data`."""

import ast
import re
from pathlib import Path

from gatekeeper.monitor.quarantine import Standing
from gatekeeper.rules.states import State

ROOT = Path(__file__).parents[2]
TABLE = (ROOT / "docs/reference/log.md").read_text().partition("### Record types")[2]
ROWS = {
    type_: line
    for line in TABLE.splitlines()
    if line.startswith("| `") and not line.startswith("| `type`")
    for type_ in re.findall(r"`(\w+)`", line.split("|")[1])
}
# What each type that is not written out can be. A new one fails the test until it is added here.
COMPUTED = {
    "state.value": list(State),
    "type_": ["requested", "revised"],
    "how": ["duplicate", "conflict"],
    "f'finding_{step}'": ["finding_found", "finding_changed", "finding_withdrawn"],
    "f'subject_{step}'": [f"subject_{step}" for step in ("quarantined", *Standing)],
}


def written():
    """Each type, with the keys of `data` that are spelt out where it is written."""
    for package in ("rules", "gate", "node", "store"):
        for path in (ROOT / "gatekeeper" / package).rglob("*.py"):
            for call in ast.walk(ast.parse(path.read_text())):
                if isinstance(call, ast.Call) and (name := ast.unparse(call.func)) in WRITERS:
                    first = call.args[0]
                    literal = isinstance(first, ast.Constant)
                    for type_ in [first.value] if literal else COMPUTED[ast.unparse(first)]:
                        yield str(type_), WRITERS[name](call)


def keywords(call):
    return {keyword.arg for keyword in call.keywords} - {None, "content"}


def keys_of_data(call):
    given = [keyword.value for keyword in call.keywords if keyword.arg == "data"]
    return {key.value for data in given if isinstance(data, ast.Dict) for key in data.keys if key}


WRITERS = {"Record": keys_of_data, "change.record": keywords}


def test_the_manual_lists_every_type_of_record_and_no_other():
    records = list(written())

    assert {type_ for type_, _ in records} == ROWS.keys()
    assert [(t, key) for t, keys in records for key in keys if f"`{key}`" not in ROWS[t]] == []
