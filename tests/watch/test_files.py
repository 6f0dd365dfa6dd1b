"""The dashboards hold together, and the runbooks give commands that exist."""

import re
import shlex
from itertools import product

import pytest
import typer

from gatekeeper.cli import app
from tests.support.served import ROOT
from tests.watch.prometheus import ALERTS, DASHBOARDS

RUNBOOKS = (ROOT / "dashboards/runbooks.md").read_text()


def test_each_alert_links_to_a_runbook_of_its_own():
    assert re.findall(r"^## (\w+)", RUNBOOKS, re.MULTILINE) == list(ALERTS)
    for name, alert in ALERTS.items():
        assert alert["annotations"]["runbook_url"] == f"dashboards/runbooks.md#{name.lower()}"


def test_every_command_in_a_runbook_exists_with_its_options():
    panels = [panel for dashboard in DASHBOARDS.values() for panel in dashboard["panels"]]
    texts = [panel["options"]["content"] for panel in panels if panel["title"] == "Runbook"]
    assert len(texts) == len(DASHBOARDS) == 3
    unknown = set()

    for line in re.findall(r"`gatekeeper ([^`]+)`", "\n".join([RUNBOOKS, *texts])):
        command, words = typer.main.get_command(app), shlex.split(line)
        while words and words[0] in getattr(command, "commands", ()):
            command = command.commands[words.pop(0)]
        try:
            assert not hasattr(command, "commands") or not words
            command.make_context("gatekeeper", words)
        except Exception as error:
            unknown.add(f"{line}: {error}")

    assert unknown == set()


@pytest.mark.parametrize("name", DASHBOARDS)
def test_panels_have_ids_of_their_own_and_tile_the_grid(name):
    panels = DASHBOARDS[name]["panels"]
    cells = [
        cell
        for at in (panel["gridPos"] for panel in panels)
        for cell in product(range(at["y"], at["y"] + at["h"]), range(at["x"], at["x"] + at["w"]))
    ]

    assert len({panel["id"] for panel in panels}) == len(panels)
    assert sorted(cells) == list(product(range(len(cells) // 24), range(24)))
