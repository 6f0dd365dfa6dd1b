"""The monitor freezes an action, and the person on call finds out why."""

import json
import re

from tests.monitor.logs import PUBLISH, Log
from tests.support.served import Served, eventually, gatekeeper


def test_a_freeze_is_announced_and_leads_to_its_finding(tmp_path, bank):
    log, policy = Log(), PUBLISH | {"on_finding": {"unreviewed": "freeze"}}
    log.approve_after("PASS", "secret-\x1b[2Jplan")
    late = log.pop(2)
    with Served(tmp_path, f"sqlite:///{tmp_path}/gate.db", bank, policy) as gate:
        gate.start().send("POST", "/v1/events", json.dumps(log).encode())
        eventually(lambda: "The monitor has frozen suite.publish" in gate.output)
        gate.send("POST", "/v1/events", late)
        dana = {"GATEKEEPER_URL": gate.url, "GATEKEEPER_TOKEN": gate.tokens["dana"]}

        listed = gatekeeper("list", **dana).stderr
        [id_] = re.findall(r"has been withdrawn: see `gatekeeper show (\w+)`", listed)
        shown = gatekeeper("show", id_, **dana).stdout

    assert "Found unreviewed, of suite.publish: 1 finding since" in gate.output
    assert "secret" not in gate.output
    assert shown.startswith("secret-\\x1b[2Jplan version 1 was approved, though security gave no")
    assert "aggregator approved (e4, from token:root)" in shown
