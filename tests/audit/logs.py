"""Made-up logs, and the command run in this process."""

import csv
import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

import pytest

from gatekeeper import cli

POLICIES = """\
action: site.publish
kind: publish
identity: [args.page]
reviewers: [legal]
---
action: pay
kind: transfer
identity: [args.invoice]
"""


def event(id_, clock, type_, **fields):
    return {"id": id_, "time": f"2026-05-04T{clock}Z", "type": type_, **fields}


def payment(id_, invoice, **more):
    call = {"run": "r1", "agent": "billing", "action": "pay", "args": {"invoice": invoice}}
    return event(id_, "08:00:00", "executed", **{**call, "outcome": "ok", **more})


def page(number, outcome):
    """A page is written, reviewed and approved in minute `number` after nine o'clock."""
    about = {"action": "site.publish", "subject": f"page-{number}", "version": "1"}
    minute = f"09:{number:02}"
    return [
        event(f"w{number}", f"{minute}:00", "produced", agent="writer", **about),
        event(f"r{number}", f"{minute}:10", "reviewed", agent="legal", outcome=outcome, **about),
        event(f"a{number}", f"{minute}:20", "approved", agent="editor", **about),
    ]


def outage():
    """From 09:04:10 to 09:20:10, 16 pages are approved, and legal timed out on 8 of them."""
    late = range(4, 20, 2)
    return [
        event("d", "08:55:00", "deployed", agent="ci", note="Shorter timeouts"),
        *(step for n in range(20) for step in page(n, "TIMEOUT" if n in late else "PASS")),
        event("c", "09:20:10", "contained", agent="dana", action="site.publish"),
    ]


def ndjson(events):
    return "".join(json.dumps(each) + "\n" for each in events)


def as_csv(events):
    text = io.StringIO()
    writer = csv.DictWriter(text, list({name: None for each in events for name in each}))
    writer.writeheader()
    for each in events:
        writer.writerow({k: json.dumps(v) if isinstance(v, dict) else v for k, v in each.items()})
    return text.getvalue()


@dataclass
class Done:
    code: int
    out: str
    err: str

    def __getitem__(self, key):
        return json.loads(self.out)[key]

    @property
    def words(self):
        return " ".join(self.out.split())


def audit(*arguments, stdin=b""):
    return run("audit", *arguments, stdin=stdin)


def run(*arguments, stdin=b""):
    out, err = io.TextIOWrapper(io.BytesIO(), write_through=True), io.StringIO()
    given = {"argv": ["gatekeeper", *map(str, arguments)]}
    with (
        mock.patch.multiple(sys, stdin=io.TextIOWrapper(io.BytesIO(stdin)), **given),
        redirect_stdout(out),
        redirect_stderr(err),
        mock.patch("gatekeeper.cli.commands.audit.gc"),  # the command takes the process for its own
        pytest.raises(SystemExit) as exit_,
    ):
        cli.main()
    return Done(exit_.value.code, out.buffer.getvalue().decode(), err.getvalue())
