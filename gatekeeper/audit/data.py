"""An audit as JSON."""

from typing import Any

from gatekeeper.audit.audit import Audit
from gatekeeper.monitor.event import Problem
from gatekeeper.monitor.finding import Finding
from gatekeeper.monitor.views import finding_view


def report(audit: Audit) -> dict[str, Any]:
    findings = audit.monitor.findings()
    return {
        "events": audit.monitor.events,
        "complete": audit.complete,
        "findings": [finding_view(finding) for finding in findings],
        "incidents": audit.monitor.incidents(),
        # Apart from the findings, which are the same however the events were filed.
        "locations": {finding.id: _locations(finding) for finding in findings},
        "tools": [
            {
                "action": action,
                "calls": tool.calls,
                "failures": tool.failures,
                "covered": action in audit.policies,
                "arguments": tool.arguments(),
            }
            for action, tool in sorted(audit.tools.items())
        ],
        "not_run": audit.not_run(),
        "problems": [problem(each) for each in audit.problems],
        "remarks": [{"file": each.source, "message": each.message} for each in audit.remarks],
        "skipped": list(audit.skipped),
    }


def change(kind: str, finding: Finding) -> dict[str, Any]:
    view = finding_view(finding, withdrawn=kind == "withdrawn")
    return {"type": kind, "finding": view, "locations": _locations(finding)}


def problem(found: Problem) -> dict[str, Any]:
    return {"file": found.source, "line": found.line, "message": found.message}


def _locations(finding: Finding) -> list[dict[str, Any]]:
    return [{"event": e.id, "file": e.source, "line": e.line} for e in finding.events]
