import pytest

from tests.cli.desk import Desk
from tests.support.served import Served

POLICY = {
    "destination": "caller",
    "hold": "1h",
    "lookalike": ["args.to", "args.amount"],
    "rules": [{"when": "args.amount > 1000", "approvals": 1, "reason": "Large transfer"}],
}


@pytest.fixture(params=["served", "file"])
def desk(request, tmp_path, bank):
    """A test that uses it runs against a served gate, and on its file with no server."""
    with Served(tmp_path, f"sqlite:///{tmp_path}/gate.db", bank, **POLICY) as gate:
        desk = Desk(gate.start() if request.param == "served" else gate)
        yield desk
        desk.close()
