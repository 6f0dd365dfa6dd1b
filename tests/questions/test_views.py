"""The views for analysts. Their names and columns are promised."""

import re
from decimal import Decimal
from pathlib import Path

from tests.monitor.logs import PUBLISH, Log, tell

COLUMNS = {
    "audit_records": "seq time type actor effect action agent run state policy erased",
    "audit_effects": "seq id action agent run destination state requested_at digest key policy "
    "approvals_needed attempts opened_at decided_at cause decided_by",
    "audit_decisions": "seq time effect action agent run decision decided_by cause digest",
    "audit_reviews": "seq time effect action agent run reviewer outcome digest",
    "audit_notices": "id kind about action digest person channel told_at delivered_at failed_at "
    "opened_at in_time decided_at decision",
    "audit_events": "seq id source time type action agent run subject version outcome",
    "audit_findings": "seq id check_name time action agent run subject version withdrawn",
}
MANUAL = (Path(__file__).parents[2] / "docs/auditor/sql.md").read_text()


def test_each_view_has_its_columns_and_no_secret_whatever_the_json_holds(gate):
    gate.start(PUBLISH, reviewers=["fraud"], approvals=1, secret=["args.pin"])
    awkward = {"note": "\0 \\u0000 \\\0", "huge": Decimal("1E+400"), "pin": "hunter2"}
    effect = gate.pay(run="back\\u0000slash", **awkward)
    gate.advance(milliseconds=1_250)
    gate.fraud.review(effect.id, "PASS", digest=effect.digest, note="hunter2 \0")
    gate.dana.approve(effect.id, digest=effect.digest)
    gate.advance(seconds=1)
    log = Log()
    log.approve_after("TIMEOUT")
    log.add("message", run="back\\u0000slash", text="hunter2 \0", args=awkward)
    tell(gate, log)

    views = {name: gate.sql(f"SELECT * FROM {name}") for name in COLUMNS}

    assert {name: " ".join(rows[0]._fields) for name, rows in views.items()} == COLUMNS
    assert "hunter2" not in str(views)
    [row] = views["audit_effects"]
    assert (row.key, row.state, row.attempts, row.approvals_needed) == (
        effect.key,
        "delivered",
        1,
        1,
    )
    assert (row.requested_at, row.opened_at) == (
        "2026-03-02T10:00:00.000Z",
        "2026-03-02T10:00:01.250Z",
    )
    assert [(r.reviewer, r.outcome) for r in views["audit_reviews"]] == [("fraud", "PASS")]
    assert ("approved", "dana") in [(r.decision, r.decided_by) for r in views["audit_decisions"]]
    assert max(views["audit_events"])[3:8] == (
        *("2026-03-02T10:00:05.000Z", "message", None, None, "back\\u0000slash"),
    )
    assert [r.version for r in views["audit_findings"] if r.check_name == "unreviewed"] == ["1"]
    for example in re.findall(r"```sql\n(.*?);\n```", MANUAL, re.DOTALL):
        assert gate.sql(example), example


def test_the_manual_lists_every_column():
    for name, columns in COLUMNS.items():
        [row] = [line for line in MANUAL.splitlines() if line.startswith(f"| `{name}` |")]
        assert re.findall(r"`(\w+)`", row.split("|")[3]) == columns.split()
