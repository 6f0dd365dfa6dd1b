import gc
import os
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings

from stack import redis
from tests.support import postgres, statements
from tests.support.bank import Bank
from tests.support.migrated import Migrated
from tests.support.sizes import size
from tests.support.story import Story

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
statements.share_between_engines()

ONLY_IN_FULL = set((Path(__file__).parent / "support/only_in_full.txt").read_text().splitlines())
ALL_ON_POSTGRESQL = ("store", "gate", "processes")  # the folders about the promises themselves
ON_POSTGRESQL_TOO = 3  # of each other file's stories, unless the run is full
MOSTLY_WAITING = ("streams", "stack", "drill", "processes")


def pytest_collection_modifyitems(config, items):
    """Tests that wait for real time go first, so that others are left to keep the cores busy."""
    if size(config.args_source is not pytest.Config.ArgsSource.ARGS, full=False):
        left_out = set(_left_to_the_full_run(items))
        config.hook.pytest_deselected(items=list(left_out))
        items[:] = [item for item in items if item not in left_out]
    items.sort(key=lambda item: item.path.parent.name not in MOSTLY_WAITING)


def _left_to_the_full_run(items):
    """Whatever is named on the command line runs whole."""
    on_postgresql = Counter()
    for item in items:
        params = item.callspec.params if hasattr(item, "callspec") else {}
        if item.nodeid.partition("[")[0] in ONLY_IN_FULL:
            yield item
        elif params.get("database") == "postgresql":
            on_postgresql[item.path] += item.path.parent.name not in ALL_ON_POSTGRESQL
            if on_postgresql[item.path] > ON_POSTGRESQL_TOO:
                yield item


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The garbage collector need not go through every module and test again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


@pytest.fixture(autouse=True)
def _no_gate_from_the_environment(monkeypatch):
    monkeypatch.delenv("GATEKEEPER_URL", raising=False)
    monkeypatch.delenv("GATEKEEPER_TOKEN", raising=False)


@pytest.fixture(scope="session")
def cluster():
    programs = postgres.find_programs()
    if programs is None:
        missing = pytest.fail if os.environ.get("REQUIRE_SERVICES") else pytest.skip
        missing("PostgreSQL's initdb was not found")
    cluster = postgres.Cluster(programs)
    yield cluster
    cluster.remove()


@pytest.fixture(scope="session")
def broker():
    program = redis.find_program()
    if program is None:
        missing = pytest.fail if os.environ.get("REQUIRE_SERVICES") else pytest.skip
        missing("redis-server was not found")
    broker = redis.Redis(program)
    yield broker
    broker.remove()


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """The URL of an empty database. A test that uses it runs on both kinds."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/gate.db"
    return request.getfixturevalue("cluster").new_database()


@pytest.fixture
def bank():
    bank = Bank()
    yield bank
    bank.close()


@pytest.fixture(scope="session")
def migrated():
    return Migrated()


@pytest.fixture
def gate(tmp_path, database, migrated, bank):
    migrated.prepare(database)
    story = Story(tmp_path, database, bank)
    yield story
    story.close()


@pytest.fixture
def story(tmp_path, bank):
    """`gate` on SQLite alone, for a test that is not about the database."""
    story = Story(tmp_path, f"sqlite:///{tmp_path}/gate.db", bank)
    yield story
    story.close()
