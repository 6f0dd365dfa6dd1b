import sys
from dataclasses import dataclass
from decimal import Decimal

import pytest

from gatekeeper import cli
from tests.support.bank import Bank
from tests.support.story import Story

ODD = {
    "exact": [Decimal("0.10"), 9007199254740993, Decimal("1e400"), Decimal("-0.0")],
    "text": 'nul \0 "quoted" \\ \r\n \x7f \x85 \u2028 \ufeff \ufffd \u202e é 💸',
    "\uffff": {"💸": 1, "\ue000": 2},
}


@dataclass
class Run:
    code: int
    out: str
    err: str


@pytest.fixture
def log_command(monkeypatch, capsys, tmp_path):
    """`gatekeeper log ...` in this process, where a traceback is a failed test."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["gatekeeper", "log", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            cli.main()
        return Run(exit_.value.code, *capsys.readouterr())

    return run


def live_a_day(story):
    """A payment with awkward arguments is released, another is stopped, and the gate shuts down."""
    deep = []
    for _ in range(61):  # with the body and its `args`, this is as deep as a request may be
        deep = [deep]
    story.start().pay(deep=deep, **ODD)
    story.advance(minutes=5)
    story.dana.stop(story.pay("A-8").id, reason="wrong payee")
    story.close()
    return story


@pytest.fixture
def lived(gate):
    return live_a_day(gate)


@pytest.fixture
def exported(tmp_path, log_command):
    """The lines of an export. Its gate is gone, and only the public key is left."""
    bank = Bank()
    live_a_day(Story(tmp_path, f"sqlite:///{tmp_path}/gate.db", bank))
    bank.close()
    assert log_command("export", "-o", "log.ndjson").code == 0
    for name in ("gate.db", "gatekeeper.yaml", "gatekeeper.key"):
        (tmp_path / name).unlink()
    return (tmp_path / "log.ndjson").read_bytes().splitlines(keepends=True)
