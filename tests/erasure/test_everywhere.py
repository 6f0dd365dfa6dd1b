"""Once a person is erased, no table and no byte of the file names them."""

import pytest

from gatekeeper import Conflict
from gatekeeper.store import erasures, mentions
from gatekeeper.store.tables import METADATA
from tests.erasure.ada import EMAIL, NAME, STREET, erase, files_with, pay_ada, tables_with
from tests.monitor.logs import PUBLISH, Log, tell
from tests.quarantine.ward import Ward
from tests.support.bank import Answer, refusal
from tests.support.pager import Pager

# Clues are relabelled with their events, and the index forgets with the log.
REACHED_BY_ANOTHER = {"clues", "log_tags"}
# Hashes, numbers, the configuration, and names that the hash chain has too.
WITHOUT_CONTENT = {
    *("head", "checkpoints", "retention", "log_blocks", "rulebooks", "tokens", "sign_ins"),
    *("on_call", "charges", "quarantines", "rewinds", "rewind_steps", "ledger"),
    *("setting_digests", "pending_counts"),
}


def test_every_table_is_gone_through_or_known_to_hold_no_content():
    gone_through = {place.table.name for place in mentions.PLACES.values()}

    assert gone_through | REACHED_BY_ANOTHER | WITHOUT_CONTENT == set(METADATA.tables)


def live_with_ada(gate, listener):
    listener.will(*[refusal(503)] * 500)  # so its messages stay in the outbox
    settings = {
        "webhooks": {"siem": listener.settings()},
        "sources": {"root": {"silent_after": "1h"}},
    }
    tokens = {"budgets": [{"per": "run", "tokens": 1000}]}
    gate.start(PUBLISH | tokens, settings=settings, channel=(pager := Pager()), hold="2s")
    gate.bank.will(Answer(body=f'{{"holder": "{NAME}"}}'))
    pay_ada(gate, memo=f"{NAME} " * 2_000)  # on overflow pages
    pay_ada(gate, memo=f"{NAME} " * 2_000)
    with pytest.raises(Conflict):
        pay_ada(gate, amount=7)
    gate.dana.stop(gate.pay("A-8", street=STREET).id, reason=f"{NAME} rang")
    gate.advance(seconds=3)
    gate.dana.stop(gate.pay("B-1", street="Bobs Lane").id)
    lifted = gate.call("freeze", agent="support", reason=f"{NAME} complained")
    gate.call("unfreeze", id=lifted["id"])
    gate.call("freeze", agent="crawler", reason=f"It wrote to {EMAIL}")
    log = Log()
    log.approve_after("TIMEOUT", f"cv of {NAME}", at=-60)
    log.pay("C-1", args={"to": EMAIL}, note=STREET, key=f"pay-{EMAIL}")
    log.add("usage", run=f"chat with {NAME}", agent="root", tokens=5)
    log.add("contained", action="payments.transfer", note=f"Told {NAME}")
    log.add("message", id=f"to {EMAIL}", run="r1", agent="root", text=f"Dear {NAME}")
    tell(gate, log)
    asked = {"action": "payments.transfer", "args": {"invoice": "A-8", "to": "bob", "amount": 500}}
    asked["args"]["street"] = STREET
    tell(gate, [Log().add("requested", **asked, memo=EMAIL)], "billing", "agent")
    gate.advance(seconds=1)
    return pager


def test_no_table_and_no_byte_of_the_file_is_left_with_her(gate, listener, command):
    live_with_ada(gate, listener)
    assert tables_with(gate, "lovelace") >= {
        *("log", "effects", "notices", "outbox", "events", "clues", "findings", "containments"),
        *("sources", "freezes", "lifted_freezes", "accounts"),
    }

    run = command("erase", EMAIL, NAME, "--yes")

    assert run.code == 0, run
    assert (tables_with(gate, "lovelace"), files_with(gate, "lovelace")) == (set(), [])
    assert (tables_with(gate, "james"), files_with(gate, "james")) == (set(), [])
    assert tables_with(gate, "bobs lane") == {"log", "effects", "outbox"}
    assert command("log", "verify").code == 0
    assert command("erase", EMAIL, NAME).out == "There is nothing to erase.\n"
    # The running node was not the one that erased, and carries on.
    gate.advance(seconds=3)
    assert [f["reason"] for f in gate.call("freezes")["items"]] == ["(erased)"]
    assert all(gate.call("get_incident", id=i["id"]) for i in gate.call("incidents")["items"])


def test_the_messages_that_people_were_sent_are_updated(story, listener):
    pager = live_with_ada(story, listener)
    assert "lovelace" in str(pager.messages).lower()

    erase(story)
    story.advance(seconds=1)

    assert "lovelace" not in str(pager.messages).lower()


def test_looking_first_changes_nothing(story, listener):
    live_with_ada(story, listener)
    before = story.log(), tables_with(story, "lovelace")

    shown = erase(story, confirm=False)

    assert (story.log(), tables_with(story, "lovelace")) == before
    done = erase(story)
    assert (done["effects"], done["records"]) == (shown["effects"], shown["records"])


@pytest.mark.parametrize("survived", [1, 4, 9])
def test_an_erasure_that_dies_is_finished_by_running_it_again(
    story, command, monkeypatch, survived
):
    story.start()
    for n in range(3):
        story.dana.stop(story.pay(f"A-{n}", street=STREET).id, reason=f"{NAME} rang")
    monkeypatch.setattr(erasures, "_BATCH_BYTES", 1)
    monkeypatch.setattr(mentions, "STRETCH_ROWS", 2)
    real, lives = erasures.erase, iter(range(survived))
    with monkeypatch.context() as dying:
        dying.setattr(erasures, "erase", lambda *a, **k: [1 / (next(lives, -1) + 1), real(*a, **k)])
        with pytest.raises(ZeroDivisionError):
            erase(story)
    assert command("log", "verify").code == 0

    erase(story)

    assert tables_with(story, "lovelace") | tables_with(story, "james") == set()
    assert command("log", "verify").code == 0


def test_a_name_that_only_the_summary_puts_together_is_found(story):
    story.start(hold="0s", summary="Pay {args.first} {args.last}").pay(first="Ada", last="Lovelace")
    story.advance(seconds=1)

    erase(story, NAME)

    assert tables_with(story, "lovelace") == set()


def test_a_quarantined_subject_keeps_its_name_and_its_hold_until_it_is_cleared(story):
    ward = Ward(story).start().unreviewed(EMAIL)
    ward.quarantine()

    assert erase(story)["kept"]

    assert tables_with(story, "lovelace") == {"quarantined_subjects"}
    effect = ward.publish(EMAIL)
    story.advance(seconds=1)
    assert ward.published == []
    story.dana.stop(effect.id)
    ward.clear(EMAIL)
    erase(story)
    assert "quarantined_subjects" not in tables_with(story, "lovelace")
