"""One served gate for each file of tests. Each test pays invoices of its own."""

import pytest

from tests.api.contract import Contract
from tests.support.bank import Bank
from tests.support.served import Served

RULES = [
    {"when": "args.amount > 1000", "approvals": 1, "reason": "Large transfer"},
    {"when": "args.amount <= 0", "deny": True, "reason": "The amount must be positive"},
]
MAIL = {"action": "mail.send", "kind": "send", "identity": ["args.id"]}
PUBLISH = {
    "action": "docs.publish",
    "kind": "publish",
    "identity": ["args.id"],
    "reviewers": ["fraud"],
}


class Checked(Served):
    """Every answer that a test gets is checked against the gate's own OpenAPI document."""

    contract = None

    def send(self, method, path, body=None, **more):
        self.contract = self.contract or Contract(super().send("GET", "/openapi.json").json)
        reply = super().send(method, path, body, **more)
        self.contract.check(method, path, body, reply)
        return reply


@pytest.fixture(scope="module")
def bank():
    bank = Bank()
    yield bank
    bank.close()


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def gate(request, tmp_path_factory, bank):
    directory = tmp_path_factory.mktemp("gate")
    database = f"sqlite:///{directory}/gate.db"
    if request.param == "postgresql":
        database = request.getfixturevalue("cluster").new_database()
    with Checked(directory, database, bank, MAIL, PUBLISH, hold="0s", rules=RULES) as gate:
        yield gate.start()
        assert "Traceback" not in gate.output
