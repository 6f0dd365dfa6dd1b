"""Every case on every driver. Gatekeeper must get each right, and the docs must say what ran."""

import importlib
import os
import pkgutil
from contextlib import closing

import pytest

from gatekeeper.client import reporter
from tests.conformance import drivers, table
from tests.conformance.cases import CASES, WITHOUT_A_GATE
from tests.conformance.driver import Setting
from tests.conformance.front import Front
from tests.conformance.trial import Trial

DRIVERS = [
    driver
    for module in pkgutil.iter_modules(drivers.__path__, f"{drivers.__name__}.")
    for driver in getattr(importlib.import_module(module.name), "DRIVERS", ())
]


@pytest.fixture
def trial(request, driver, story, tmp_path, monkeypatch):
    monkeypatch.setattr(reporter, "FLUSH_SECONDS", 0.2)  # a client may close with the gate down
    (directory := tmp_path / "agent").mkdir()
    with closing(Front(story.start(destination="caller"))) as front:
        setting = Setting(front.url, front.token, story.bank.url, directory)
        with closing(driver(setting)) as agent:
            agent.open(request)
            yield Trial(agent, story, front)
            front.down = False


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
@pytest.mark.parametrize("driver", DRIVERS, ids=lambda driver: driver.key)
def test_case(request, driver, case):
    if not driver.gated and case.__name__ in WITHOUT_A_GATE:
        cell = "No gate"
    elif why := driver.cannot.get(case.__name__):
        cell = f"Does not apply: {why}"
    else:
        case(trial := request.getfixturevalue("trial"))
        assert not (driver.gated and trial.faults), trial.faults
        cell = trial.outcome

    if os.environ.get("REWRITE_TABLE"):
        table.rewrite(driver, case, cell)
    assert table.read(driver, case) == cell, (
        "docs/explanation/conformance.md is out of date. Run this test with REWRITE_TABLE=1."
    )
