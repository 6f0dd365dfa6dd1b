"""A rewind at the command line, against a real gate process."""

import csv
import io

import pytest

from gatekeeper.cli.views import rewinds
from tests.cli.desk import Desk, data
from tests.rewind.refunding import REFUND, UNDO, refunds, start
from tests.support.served import Served, eventually

POLICY = {
    "hold": "0s",
    "undo": UNDO,
    "rules": [{"when": "args.amount > 1000", "hold": "1h"}],
    "budgets": [{"per": "agent", "amount": 90_000, "window": "24h"}],
}
MAIL = {"action": "mail.news", "kind": "send", "identity": ["args.to"], "destination": "bank"}


@pytest.fixture
def desk(tmp_path, bank):
    database, deduping = f"sqlite:///{tmp_path}/gate.db", {"timeout": "1s", "dedupes_for": "1h"}
    with Served(tmp_path, database, bank, REFUND, MAIL, bank=deduping, **POLICY) as gate:
        desk = Desk(gate.start())
        yield desk
        desk.close()


def deliver(desk, *invoices):
    for invoice in invoices:
        assert desk.agent.wait(desk.pay(invoice, run="wf").id, timeout=60).state == "delivered"


def test_from_the_plan_to_the_ledger_and_lifting_the_freeze(desk, bank):
    deliver(desk, "A-1", "A-2")
    mail = desk.agent.request("mail.news", {"to": "=cmd()\x1b[2J"}, run="wf")
    desk.agent.wait(mail.id, timeout=60)
    desk.pay("A-3", 5000, run="wf")

    unasked = desk.run("rewind", "--run", "wf", by="root")
    assert (unasked.returncode, refunds(bank)) == (2, [])
    assert "freezes the run wf. 1 to stop, 2 to undo, 1 cannot be undone." in unasked.stderr
    assert "operator" in desk.run("rewind", "--run", "wf", "--yes", by="dana").stderr

    done = desk.run("rewind", "--agent", "billing", "--since", "1h", "--yes", "--wait", by="root")
    assert (done.returncode, refunds(bank)) == (1, ["A-2", "A-1"])
    assert "has ended: 1 stopped, 2 undone, 1 NOT undone." in done.stdout
    assert "\x1b" not in done.stdout + done.stderr + desk.run("ledger").stdout

    [row] = csv.DictReader(io.StringIO(desk.run("ledger", "--csv").stdout))
    assert (row["id"], row["why"], row["owner"]) == (mail.id, "no_undo", "dana")
    assert not row["recipient"].startswith("=")
    desk.run("ledger", "tick", mail.id, "--note", "Sent an apology.")
    assert data(desk.run("ledger", "--json"))["items"] == []

    desk.pay("A-4", 5)
    desk.pay("A-5", 5000)
    lifting = desk.run("unfreeze").stderr
    assert all(words in lifting for words in ("LEAVES AT ONCE", "leaves in 59m", "holds back 2"))
    assert "6,005" in desk.run("budgets").stdout


def test_waiting_says_what_holds_a_rewind_up(story):
    start(story, refund={"approvals": 1})
    story.pay(run="wf")
    story.advance(minutes=1)

    rewind = story.call("rewind", run="wf")

    undo = rewind["steps"][0]["undo"]["id"]
    assert rewinds.held_up(rewind).endswith(f"waits for 1 approval:\n  gatekeeper show {undo}")


def test_a_gate_that_is_killed_again_and_again_undoes_each_once(desk, bank):
    invoices = [f"A-{n}" for n in range(12)]
    deliver(desk, *invoices)
    rewind = desk.gate.send("POST", "/v1/rewinds", {"run": "wf"})
    assert rewind.status == 201

    for _ in range(2):
        desk.gate.kill()
        desk.gate.start()
        desk.gate.send("POST", "/v1/rewinds", {"run": "wf"})
    ended = eventually(
        lambda: (now := desk.gate.get(f"/v1/rewinds/{rewind['id']}"))["ended_at"] and now
    )

    assert (refunds(bank), ended["counts"]) == (invoices[::-1], {"undone": 12})
