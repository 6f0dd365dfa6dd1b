import pytest

from tests.monitor.logs import Log


@pytest.fixture
def log():
    return Log()
