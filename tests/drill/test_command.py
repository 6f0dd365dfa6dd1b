"""`gatekeeper drill`, as its user runs it."""

import json
import os
import signal
from pathlib import Path

import pytest

from gatekeeper.drill.cases import CASES
from gatekeeper.drill.report import Result
from gatekeeper.drill.run import Drill
from tests.support.forked import Forked
from tests.support.served import PATIENCE_SECONDS, ROOT, eventually, gatekeeper


def test_it_reads_nothing_of_the_users_and_keeps_its_evidence(tmp_path, bank):
    (tmp_path / "gatekeeper.yaml").write_text("not: [yaml")
    (tmp_path / "secrets.py").write_text("raise SystemExit('imported from here')")

    done = gatekeeper(
        *("drill", "--case", "redeliv*", "--rounds", "1", "--json", "--keep", "kept"),
        cwd=tmp_path,
        GATEKEEPER_URL=bank.url,
        GATEKEEPER_TOKEN="gk_live",
    )

    report = json.loads(done.stdout)
    assert (done.returncode, report["passed"], report["blocked"]) == (1, 2, 2), done.stderr
    assert report["results"][-1]["reason"] == "It needs Kafka: give --kafka HOST:PORT."
    assert "proves nothing about a real provider" in report["caveat"]
    assert json.loads((tmp_path / "kept/report.json").read_text()) == report
    assert (tmp_path / "kept/redelivery.plain/receiver.db").exists()
    assert bank.attempts == []


def test_a_case_that_nobody_asked_for_may_be_blocked_and_one_that_ran_may_not(tmp_path):
    drill = Drill(directory=tmp_path, seed=0, rounds=1, jobs=1)
    passed = Result(case="a", receiver="plain", verdict="passed", ran=True)

    left_out = drill._report([passed, Result(case="b", receiver="plain")])
    never_reached = drill._report([passed, Result(case="b", receiver="plain", ran=True)])

    assert (left_out.ok, left_out.passed, left_out.blocked) == (True, 1, 1)
    assert not never_reached.ok


@pytest.mark.skipif(not Path("/proc/self/cwd").exists(), reason="it finds processes in /proc")
def test_ctrl_c_leaves_no_process_and_no_file(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    said = tmp_path / "said"
    drill = Forked(
        ["gatekeeper", "drill", "--case", "clock-jumps", "--rounds", "100"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(scratch)},
        stdout=said,
        stderr=said,
    )
    try:
        eventually(lambda: list(scratch.glob("*/*/gate-1.log")) and working_in(scratch))
        drill.send_signal(signal.SIGINT)
        assert drill.wait(PATIENCE_SECONDS) == 130
    finally:
        drill.kill()

    assert "Interrupted, with no verdict" in said.read_text()
    assert "Traceback" not in said.read_text()
    assert (working_in(scratch), list(scratch.glob("gatekeeper-*"))) == ([], [])


def working_in(directory):
    links = Path("/proc").glob("[0-9]*")
    return [link for link in links if str(directory) in cwd_of(link)]


def cwd_of(process):
    try:
        return os.readlink(process / "cwd")
    except OSError:
        return ""


@pytest.mark.parametrize(
    ("options", "error"),
    [
        (["--case", "two-node"], 'Did you mean "two-nodes"?'),
        (["--postgres", "mysql://me:hunter2@127.0.0.1/db"], "--postgres takes a URL"),
        (["--keep", "."], "exists already"),
    ],
)
def test_bad_use_is_explained(options, error):
    done = gatekeeper("drill", *options)

    assert (done.returncode, done.stdout) == (2, "")
    assert error in done.stderr
    assert "hunter2" not in done.stderr


def test_the_manual_names_every_case():
    page = (ROOT / "docs/platform/drill.md").read_text()
    names = {case.name.replace("kill-after", "kill-before") for case in CASES}

    assert [name for name in names if f"`{name}`" not in page] == []
