import contextlib

import pytest

from tests.support.served import Served


@pytest.fixture
def configure(tmp_path, database, bank):
    """Sets up a gate, which is killed when the test ends. It runs once `start` is called."""
    with contextlib.ExitStack() as stack:
        yield lambda *others, **policy: stack.enter_context(
            Served(tmp_path, database, bank, *others, **policy)
        )
