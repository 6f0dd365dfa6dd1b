import pytest

from gatekeeper.testing import TestGate
from tests.support.setup import PAYMENTS, write_configuration


@pytest.fixture
def config(tmp_path):
    return write_configuration(tmp_path, [PAYMENTS | {"destination": "caller"}])


@pytest.fixture
def test_gate(config):
    with TestGate(config) as gate:
        yield gate
