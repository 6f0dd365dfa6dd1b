"""An editor that uses the schemas accepts what we ship, and marks what the gate refuses."""

import json
import re
from functools import cache
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from gatekeeper.cli import scaffold
from gatekeeper.config.documents import Document
from gatekeeper.config.settings import Settings
from gatekeeper.readers import native
from gatekeeper.rules.cases import Cases
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.policy import Policy
from gatekeeper.schemas import Schema
from tests.monitor.logs import Log
from tests.support.served import ROOT, gatekeeper

PAY = "action: pay, kind: transfer, identity: [args.invoice]"
EVENT = "id: e1, time: '2026-03-02T10:14:05Z'"
FOLDERS = ("policies", "examples", "stack/gate", "gatekeeper/demo", "gatekeeper/cli")


class AsAnEditor(yaml.SafeLoader):
    """YAML 1.2 has no dates."""


AsAnEditor.add_constructor("tag:yaml.org,2002:timestamp", AsAnEditor.construct_yaml_str)


@cache
def validator(schema):
    document = json.loads(Schema(schema).text())
    Draft7Validator.check_schema(document)
    return Draft7Validator(document)


def marks(schema, text):
    documents = filter(None, yaml.load_all(text, AsAnEditor))
    return [error.message for each in documents for error in validator(schema).iter_errors(each)]


def schema_for(file):
    if file.name == "gatekeeper.yaml":
        return "configuration"
    return "cases" if file.name.endswith(".cases.yaml") else "policy"


def test_every_file_that_we_ship_is_valid():
    files = [file for folder in FOLDERS for file in (ROOT / folder).rglob("*.yaml")]

    assert set(map(schema_for, files)) == {"configuration", "policy", "cases"}
    assert {f: found for f in files if (found := marks(schema_for(f), f.read_text()))} == {}


def test_every_whole_example_in_the_manual_is_valid():
    pages = "".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
    seen, marked = set(), []
    for block in re.findall(r"^```yaml\n(.*?)```", pages, re.DOTALL | re.MULTILINE):
        keys = set(re.findall(r"^(\w+):", block, re.MULTILINE))
        if keys >= {"action", "cases"} or keys >= {"action", "kind"}:
            schema = "cases" if "cases" in keys else "policy"
        elif keys and keys <= Settings.model_fields.keys():
            schema = "configuration"
        else:
            continue
        seen.add(schema)
        marked += marks(schema, block)

    assert (len(seen), marked) == (3, [])


def test_sample_events_are_valid():
    log = Log()
    log.pay()
    [shown] = re.findall(
        r"```json\n(.*?)```", (ROOT / "docs/reference/formats.md").read_text(), re.DOTALL
    )[:1]

    assert [
        found for event in [shown, *map(json.dumps, log)] for found in marks("event", event)
    ] == []


def gate_refuses(schema, text):
    try:
        if schema == "event":
            native.entry(yaml.safe_load(text), "log", 1)
        else:
            document = Document(Path("file"), yaml.load(text, yaml.BaseLoader))
            document.read_environment()
            document.as_({"policy": Policy, "cases": Cases, "configuration": Settings}[schema])
    except BadInput:
        return True
    return False


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ("policy", f"{PAY}, approvals: 2", f"{PAY}, aprovals: 2"),
        ("policy", f"{PAY}, hold: 0s", f"{PAY}, hold: 30"),
        ("policy", f"{PAY}, hold: 1h 30m", f"{PAY}, hold: soon"),
        ("policy", f"{PAY}, notify: dana", f"{PAY}, notify: {{dana: 1}}"),
        ("policy", f"{PAY}, on_finding: {{burst: freeze}}", f"{PAY}, on_finding: {{a: freeze}}"),
        ("policy", "action: 007, kind: send, identity: run", "action: a, kind: send, identity: []"),
        ("policy", PAY, "action: pay, kind: transfer"),
        ("cases", "action: a, cases: [{name: n, expect: held}]", "action: a, cases: [{name: n}]"),
        ("configuration", "people: {lee: {roles: auditor}}", "people: {lee: {roles: admin}}"),
        ("configuration", "canary: {every: '${EVERY}'}", "canary: {every: true}"),
        (
            "configuration",
            "destinations: {bank: {type: http, url: 'https://bank.example.com'}}",
            "destinations: {bank: {type: smtp, url: 'https://bank.example.com'}}",
        ),
        (
            "configuration",
            "kafka: {brokers: 'a:1', topics: {t: {}}, tls: true}",
            "kafka: {brokers: 'a:1', topics: {}}",
        ),
        ("event", f"{EVENT}, type: anything, own: 1", "id: e1, type: message"),
        ("event", f"{EVENT}, type: executed, action: pay", f"{EVENT}, type: executed"),
        ("event", f"{EVENT}, type: usage, tokens: 5", f"{EVENT}, type: usage, tokens: -5"),
    ],
)
def test_a_schema_agrees_with_the_gate(monkeypatch, schema, good, bad):
    monkeypatch.setenv("EVERY", "1m")
    good, bad = f"{{{good}}}", f"{{{bad}}}"

    assert (marks(schema, good), gate_refuses(schema, good)) == ([], False)
    assert (bool(marks(schema, bad)), gate_refuses(schema, bad)) == (True, True)


def test_init_points_each_document_to_its_schema(tmp_path):
    scaffold.start(tmp_path / "gatekeeper.yaml", ["email"])
    documents = [
        (file, text)
        for file in tmp_path.rglob("*.yaml")
        for text in file.read_text().split("\n---\n")
    ]

    assert len(documents) > len(dict(documents)) == 3
    for file, text in documents:
        [way] = re.findall(r"\A# yaml-language-server: \$schema=(\S+)\n", text)
        assert (file.parent / way).read_text() == Schema(schema_for(file)).text()


def test_the_command_prints_the_published_schema():
    printed = gatekeeper("schema", "event")

    assert printed.stdout == (ROOT / "schemas/event.schema.json").read_text()
