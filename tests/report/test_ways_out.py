"""The same morning on the command line, over HTTP, and at `/metrics`."""

import json
import re

from gatekeeper.channels import Undelivered
from gatekeeper.client import loop
from gatekeeper.gate import notices
from tests.report.conftest import NOTES, ON_SQLITE, PAY, Scraper, live_a_morning
from tests.support.bank import refusal
from tests.support.pager import Pager
from tests.support.served import ROOT, Served, gatekeeper

pytestmark = ON_SQLITE


def test_the_command_prints_the_tables_that_the_docs_show(morning):
    period = ("--since", "2026-03-02", "--until", "2026-03-02")

    text = gatekeeper("report", *period, "--config", morning.config, TZ="UTC")
    empty = gatekeeper(
        "report", "--since", "2020-01-01", "--until", "2020-01-02", "--config", morning.config
    )

    shown = re.search(
        r"```text\n(.*?)```", (ROOT / "docs/platform/report.md").read_text(), re.DOTALL
    )
    assert (text.returncode, text.stdout) == (0, shown[1])
    assert (empty.returncode, empty.stdout) == (0, "")
    assert "No effect was accepted" in empty.stderr


def test_an_auditor_gets_the_same_over_http_and_as_json(tmp_path, database, bank):
    with Served(tmp_path, database, bank).start() as gate:
        gate.act("stop", gate.pay())
        over_http = gate.get(f"/v1/report?since=1h&until=&action={PAY}", by="audit")
        remote = {"GATEKEEPER_URL": gate.url, "GATEKEEPER_TOKEN": gate.tokens["audit"]}
        printed = gatekeeper("report", "--json", **remote)
        refused = gatekeeper("report", "--since", "last week", **remote)

    assert over_http["people"]["dana"]["stops"] == 1
    assert json.loads(printed.stdout)["people"] == json.loads(over_http.raw)["people"]
    assert (refused.returncode, refused.stdout) == (2, "")
    assert refused.stderr.startswith('--since is "last week"')


def test_metrics_count_the_morning_as_the_report_does(gate):
    metric = Scraper(gate.start(NOTES, channel=Pager()))
    live_a_morning(gate)

    assert metric("windows_total") == {(PAY, "opened_in_time"): 3, (PAY, "released_unseen"): 2}
    assert metric("notices_total") == {
        (PAY, "opened_in_time", "dana"): 2,
        (PAY, "opened_in_time", "lee"): 1,
        (PAY, "released_unseen", "dana"): 2,
        (PAY, "released_unseen", "lee"): 2,
    }
    assert metric("stops_total") == {(PAY, "lee"): 1}
    assert metric("time_to_open_seconds_sum") == {(PAY, "dana"): 30 + 480 + 20, (PAY, "lee"): 60}
    assert metric("buffer_to_write_seconds_sum") == {(PAY,): 300 + 300 + 300 + 20}


def test_metrics_count_one_window_for_two_looks_and_an_expiry_that_nobody_saw(gate):
    metric = Scraper(gate.start(approvals=1, expire="1h"))
    looked_at, _ = gate.pay("A"), gate.pay("B")
    gate.dana.open(looked_at.id)
    gate.lee.open(looked_at.id)
    gate.advance(hours=1)

    assert metric("windows_total") == {(PAY, "opened_in_time"): 1, (PAY, "expired_unseen"): 1}


def test_metrics_say_that_a_notice_failed_and_count_a_retried_release_once(gate, bank):
    bank.will(refusal(429))
    broken = Pager(Undelivered("no such member", lasting=True), failing_for=["dana"])
    metric = Scraper(gate.start(channel=broken))
    gate.pay()
    gate.advance(minutes=6)

    assert metric("notice_failures_total") == {("pager", "dana"): 1}
    assert metric("notices_total") == {(PAY, "released_unseen", "lee"): 1}


def test_metrics_say_whether_slacks_socket_is_down(gate):
    metric, store = Scraper(gate.start()), gate.rig.node.gate.store
    gate.advance(minutes=1)
    assert metric("slack_socket_down") == {}

    rulebook = store.in_force.rulebook
    on_socket = type(rulebook)(people=rulebook.people, socket=True)
    loop.block_on(gate.rig.node.gate.install(on_socket))
    gate.advance(minutes=1)
    assert metric("slack_socket_down") == {(): 1}

    loop.block_on(notices.heard(store, 2_000))
    assert metric("slack_socket_down") == {}
