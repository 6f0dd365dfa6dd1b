from pathlib import Path

import pytest

from gatekeeper.config.documents import Mistakes
from gatekeeper.config.load import load

SETTINGS = """\
people:
  dana: {groups: [payments]}
  lee: {groups: [payments]}
fallback: [dana]
destinations:
  bank:
    type: http
    url: https://bank.example.com/transfers
    dedupes_for: 24h
"""
POLICY = """\
action: payments.transfer
kind: transfer
identity: [args.invoice]
"""


class Files:
    """A configuration and one policy file, in the working directory."""

    def load(self, policy=POLICY, settings=SETTINGS):
        Path("policies").mkdir(exist_ok=True)
        for name, text in {"gatekeeper.yaml": settings, "policies/pay.yaml": policy}.items():
            Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(Path("gatekeeper.yaml"))

    def mistakes(self, policy=POLICY, settings=SETTINGS):
        with pytest.raises(Mistakes) as refusal:
            self.load(policy, settings)
        return refusal.value.mistakes


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Files()
