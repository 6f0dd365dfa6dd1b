"""A replay judges only what its own version of the rules decided, and says what it left."""

import gzip
import json
from contextlib import contextmanager
from decimal import Decimal

import pytest

from gatekeeper.client import loop
from gatekeeper.replay import records
from gatekeeper.replay.decisions import Replayer
from gatekeeper.rules import window
from gatekeeper.rules.rulebook import Rulebook
from gatekeeper.rules.version import RULES_VERSION
from gatekeeper.store import transaction
from tests.formats.make import KEPT

OTHER = RULES_VERSION + 1
LATER = ("--since", "2026-03-02T10:30:00Z")


def other_release_starts(story):
    gate = story.rig.node.gate
    its = dict(gate.store.in_force.rulebook) | {"rules_version": OTHER}
    fields = {name: its[name] for name in Rulebook.model_fields}
    loop.block_on(gate.install(Rulebook(**fields)))


@contextmanager
def other_release_decides(*, windows):
    with pytest.MonkeyPatch.context() as other:
        other.setattr(transaction, "RULES_VERSION", OTHER)
        if not windows:
            other.setattr(window, "left_ms", lambda *_: 0)
        yield


def an_upgrade(story, *, windows, **policy):
    other_release_starts(story.start(**policy))
    with other_release_decides(windows=windows):
        story.pay()
        story.advance(minutes=10)
    story.down_for(hours=49)
    story.start(**policy).pay("A-8")


@pytest.mark.parametrize("windows", [True, False], ids=["they agree", "they differ"])
def test_what_other_rules_decided_neither_passes_nor_fails(story, command, windows):
    an_upgrade(story, windows=windows, remember="2d")

    whole, later = command("replay", "--json").data, command("replay", *LATER)

    assert (whole["verdict"], whole["diverged"], whole["matched"]) == ("blocked", 0, 1)
    assert (list(whole["blocked"]), list(whole["other_rules"])) == (["other_rules"], [str(OTHER)])
    assert f"Version {OTHER} last decided at 2026-03-02T10:0" in command("replay").out
    assert (later.code, later.out.split(",")[0]) == (0, "Passed: 1 decision came out as recorded")


def test_what_may_repeat_an_effect_that_could_not_be_followed_is_no_pass(story, command):
    an_upgrade(story, windows=False)

    later = command("replay", "--json", *LATER).data

    assert (later["verdict"], list(later["blocked"])) == ("blocked", ["other_rules"])


def test_a_fault_after_an_upgrade_is_still_found(story, command):
    an_upgrade(story, windows=False)
    with pytest.MonkeyPatch.context() as broken:
        broken.setattr(window, "left_ms", lambda *_: 0)
        early = story.pay("A-9")

    replay = command("replay", "--json").data

    assert (replay["diverged"], replay["first_divergence"]["effect"]) == (1, early.id)


def test_nodes_of_two_releases_at_once_are_told_apart(story, command):
    story.start()
    with other_release_decides(windows=False):  # as the command line does, with no start
        story.pay()
    other_release_starts(story)
    story.agent.stop(story.pay("A-8").id)

    replay = command("replay", "--json").data

    assert (replay["diverged"], replay["matched"]) == (0, 1)  # the stop
    assert list(replay["other_rules"]) == [str(OTHER)]


def test_a_change_to_the_rules_comes_with_a_new_version():
    newest = max(KEPT.glob("*.json.gz"))
    replayer = Replayer(records.Period())
    for entry in json.loads(gzip.decompress(newest.read_bytes()), parse_float=Decimal)["log"]:
        replayer.take(records.read(entry))

    replay = replayer.finish([])

    assert replay.first_divergence is None, "Raise RULES_VERSION."
    assert replay.matched or replay.other_rules
