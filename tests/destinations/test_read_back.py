"""The gate settles doubt by looking an effect up. "Not found" is the answer that can pay twice."""

import asyncio
from pathlib import Path
from urllib.parse import parse_qsl, unquote

import pytest
import yaml

from gatekeeper.client import loop
from gatekeeper.gate.effects import apply
from gatekeeper.rules import attempts, life, read_back
from gatekeeper.rules.effect import Receipt, Seen, Sighting
from gatekeeper.rules.states import Outcome
from tests.destinations.shop import BY_SEARCH, BY_STATUS, shop, types, woken  # noqa: F401
from tests.support.bank import Answer, refusal
from tests.support.story import Story, ms

both_ways = pytest.mark.parametrize("way", [BY_STATUS, BY_SEARCH], ids=["status", "search"])
PAID_SILENTLY, LOST = Answer(status=None), Answer(status=None, commit=False)


def start(story, way=BY_STATUS, **keys):
    return story.start(hold="0s", bank={"read_back": way, **keys})


def in_doubt(story, answer):
    story.bank.will(answer)
    effect = story.pay()
    story.advance()
    return effect


def step(story, effect, rule):
    """Apply a rule to the effect as it is stored, as some other node would."""

    def command(tx):
        return apply(tx, rule(tx.effect(effect.id), tx.world))

    return loop.block_on(story.rig.node.gate.store.write(command))


def died_sending(story):
    """An effect that a node released, and of which no more was heard."""
    effect, address = story.pay(), story.sender().destination.address
    step(story, effect, lambda e, world: life.release(e, world, lease="L", address=address))
    return effect


@both_ways
def test_what_is_found_is_delivered_and_wakes_nobody(story, bank, way):
    effect = in_doubt(start(story, way), PAID_SILENTLY)

    now = story.now(effect)
    assert (now.state, now.result) == ("delivered", {"id": "tr_1", "key": effect.key})
    assert "a look-up found it" in now.message
    assert story.pay().duplicate
    story.advance(days=1)
    assert bank.payments == [("A-7", 500)]
    assert types(story, effect)[-5:-1] == ["in_doubt", "look_up_began", "looked_up", "delivered"]
    assert woken(story, effect) == []


@both_ways
def test_a_payment_that_is_slow_to_show_is_not_made_again(story, bank, way):
    bank.indexed = False
    effect = in_doubt(start(story, way), PAID_SILENTLY)

    story.advance(minutes=10)
    assert story.now(effect).looking_up
    story.pay()
    bank.indexed = True
    story.advance(minutes=1)

    assert story.now(effect).state == "delivered"
    assert bank.payments == [("A-7", 500)]
    assert woken(story, effect) == []


def test_not_found_after_the_delay_is_failed_across_a_restart(gate, bank):
    effect = in_doubt(start(gate, BY_SEARCH), LOST)
    gate.advance(minutes=5)

    start(gate, BY_SEARCH).advance(minutes=5, seconds=14)  # the timeout and the lease's margin
    assert gate.now(effect).state == "in_doubt"
    gate.advance(seconds=1)

    assert gate.now(effect).state == "failed"
    assert "ask again if it is still needed" in gate.now(effect).message
    assert woken(gate, effect) == []
    assert gate.pay().key != effect.key
    gate.advance()
    assert bank.payments == [("A-7", 500)]


def test_the_example_in_the_docs_charges_and_finds_its_charge(story, bank, monkeypatch):
    monkeypatch.setenv("STRIPE_KEY", "sk_test_example")
    page = (Path(__file__).parents[2] / "docs/platform/destinations.md").read_text()
    stripe = yaml.safe_load(page.split("```")[1].removeprefix("yaml"))["destinations"]["stripe"]
    story.start(hold="0s", expire="2s", bank=stripe | {"url": bank.url})
    bank.will(Answer(500), Answer(500), Answer(500))
    effect = story.pay(cents=500, customer="cus_1", card="pm_1")
    charge = {"status": "succeeded", "metadata": {"gate_key": effect.key}}
    bank.says = (200, {"data": [charge], "has_more": False})

    story.advance(seconds=2)

    [sent] = bank.ledger
    assert dict(parse_qsl(sent.raw.decode()))["metadata[gate_key]"] == effect.key
    assert unquote(*bank.look_ups) == f"/transfers/search?query=metadata['gate_key']:'{effect.key}'"
    assert story.now(effect).result == charge


def test_a_look_up_that_only_ends_after_the_delay_proves_nothing(story, bank):
    bank.indexed = False
    effect = in_doubt(start(story), PAID_SILENTLY)
    story.clock.elapsed_ms += ms(minutes=10, seconds=14)

    def slowly():
        story.clock.elapsed_ms += ms(seconds=2)
        bank.indexed = True

    bank.before_answering.append(slowly)
    story.advance()

    assert story.now(effect).state == "delivered"


def test_the_delay_runs_from_the_last_retry(story, bank):
    start(story, BY_STATUS | {"keeps_for": "1d"}, dedupes_for="1h")
    bank.indexed = False
    bank.will(refusal(503, Retry_After="3000"), Answer(503, headers={"Retry-After": "3000"}))
    effect = story.pay()

    story.advance(minutes=59)
    assert story.now(effect).state == "in_doubt"
    bank.indexed = True
    story.advance(minutes=2)

    assert story.now(effect).state == "delivered"


UNCLEAR = {
    "an error": (BY_STATUS, (500, {"error": "no_such_transfer"})),
    "a hang-up": (BY_STATUS, (None, "")),
    "a redirect": (BY_STATUS, (302, "")),
    "a wrong URL": (BY_STATUS, (404, "<h1>Not Found</h1>")),
    "a 404 with no proof": (BY_STATUS | {"not_found_if": {}}, (404, {})),
    "a page for any URL": (BY_STATUS, (200, "<h1>Welcome</h1>")),
    "another key": (BY_STATUS, (200, {"key": "other"})),
    "declined": (BY_STATUS | {"found_if": {"paid": True}}, lambda k: (200, {"key": k, "paid": 0})),
    "a search's 404": (BY_SEARCH, (404, {"has_more": False})),
    "no list": (BY_SEARCH, (200, {"has_more": False})),
    "a filter ignored": (BY_SEARCH, (200, {"data": [{"key": "other"}], "has_more": False})),
    "more pages": (BY_SEARCH, (200, {"data": [], "has_more": True})),
    "paid twice": (BY_SEARCH, lambda key: (200, {"data": [{"key": key}] * 2})),
}


@pytest.mark.parametrize("case", UNCLEAR)
def test_an_unclear_answer_settles_nothing_and_people_are_told(story, bank, case):
    way, bank.says = UNCLEAR[case]
    effect = in_doubt(start(story, way | {"delay": "0s"}), PAID_SILENTLY)

    story.advance(minutes=1)
    assert woken(story, effect) == []
    story.advance(minutes=1)

    assert story.now(effect).state == "in_doubt"
    assert woken(story, effect) == ["dana", "lee"]


def test_look_ups_end_and_people_are_told_once(story, bank):
    bank.says = (503, "")
    effect = in_doubt(start(story), LOST)

    story.advance(days=3)

    assert len(bank.look_ups) == read_back.MOST_UNCLEAR
    assert not story.now(effect).looking_up
    assert woken(story, effect) == ["dana", "lee"]
    assert story.dana.resolve(effect.id, "failed", note="Rang the bank").state == "failed"


@pytest.mark.parametrize("change", ["moved", "templates", "forgotten", "removed"])
def test_not_found_proves_nothing_once_things_have_changed(story, bank, change):
    bank.indexed = False
    effect = in_doubt(start(story), PAID_SILENTLY)
    keys = {
        "moved": {"url": f"{bank.url}/v2"},
        "templates": {"body": {"reference": "{key}"}},
        "removed": {"read_back": None},
    }

    story.down_for(hours=24 if change == "forgotten" else 0)
    start(story, **keys.get(change, {})).advance(hours=1)

    assert story.now(effect).state == "in_doubt"
    assert not story.now(effect).looking_up
    assert woken(story, effect) == ["dana", "lee"]


def test_a_key_that_was_used_for_another_body_is_not_looked_up(story, bank):
    effect = in_doubt(start(story), Answer(422, body='"Idempotency-Key is already used"'))

    assert bank.look_ups == []
    assert woken(story, effect) == ["dana", "lee"]


def test_a_find_overrules_a_person_who_has_just_said_failed(story, bank):
    bank.indexed = False
    effect = in_doubt(start(story), PAID_SILENTLY)
    again = []

    def meanwhile():
        story.dana.resolve(effect.id, "failed", note="I cannot see it")
        story.call("freeze", reason="so that the second try is still here")
        again.append(story.pay())

    bank.indexed = True
    bank.before_answering.append(meanwhile)
    story.advance(minutes=2)
    story.call("unfreeze", id=story.call("freezes")["items"][0]["id"])
    story.advance(hours=1)

    assert story.now(effect).state == "delivered"
    assert "approval" in story.now(again[0]).waiting_for
    assert woken(story, effect, "contradicted") == ["dana", "lee"]
    assert bank.payments == [("A-7", 500)]


def test_not_found_does_not_overrule_a_person_who_has_just_said_delivered(story, bank):
    bank.indexed = False
    effect = in_doubt(start(story), PAID_SILENTLY)
    story.clock.elapsed_ms += ms(minutes=11)

    bank.before_answering.append(lambda: story.dana.resolve(effect.id, "delivered", note="Seen"))
    story.advance(hours=1)

    assert story.now(effect).state == "delivered"
    assert woken(story, effect, "contradicted") == ["dana", "lee"]


def test_a_late_receipt_overrules_not_found(story):
    effect = died_sending(start(story))
    story.advance(minutes=11)
    assert story.now(effect).state == "failed"

    paid = Receipt(Outcome.DELIVERED)
    step(story, effect, lambda e, world: attempts.complete(e, world, lease="L", receipt=paid))

    assert story.now(effect).state == "delivered"
    assert woken(story, effect, "contradicted") == ["dana", "lee"]


def test_doubt_that_is_heard_of_after_not_found_holds_the_second_try(story, bank):
    effect = died_sending(start(story))
    story.advance(minutes=11)
    story.pay()

    doubt = Receipt(Outcome.IN_DOUBT)
    step(story, effect, lambda e, world: attempts.complete(e, world, lease="L", receipt=doubt))
    story.advance(hours=1)

    assert bank.payments == []
    assert woken(story, effect, "contradicted") == ["dana", "lee"]


def test_late_word_of_an_attempt_starts_the_delay_again(story):
    effect = died_sending(start(story))
    story.advance(minutes=9)

    doubt = Receipt(Outcome.IN_DOUBT)
    step(story, effect, lambda e, world: attempts.complete(e, world, lease="L", receipt=doubt))
    story.advance(minutes=9, seconds=59)
    assert story.now(effect).state == "in_doubt"
    story.advance(seconds=1)

    assert story.now(effect).state == "failed"


def test_an_old_look_ups_answer_is_not_taken_for_a_later_ones(story, bank):
    bank.says = (503, "")
    effect = in_doubt(start(story), PAID_SILENTLY)
    story.advance(minutes=20)

    late = Sighting(Seen.NOT_FOUND)
    step(story, effect, lambda e, world: attempts.looked_up(e, world, number=1, sighting=late))

    assert story.now(effect).state == "in_doubt"


def test_a_look_up_that_hangs_blocks_no_payment_and_is_taken_over(story, bank, tmp_path):
    effect = died_sending(start(story, concurrency=1))
    bank.before_answering.append(lambda: bank.go_on.wait(60))
    other = Story(tmp_path / "other", story.database, bank)
    other.clock = story.clock
    start(other, concurrency=1)
    story.clock.elapsed_ms += ms(minutes=11)

    async def in_the_background():
        return asyncio.ensure_future(story.rig.node.settle())

    async def finish(task):
        await task

    first = loop.block_on(in_the_background())
    try:
        bank.wait_until(lambda: bank.look_ups)
        story.pay("A-8")
        loop.block_on(story.sender().run_once())
        bank.wait_until(lambda: bank.ledger)
        other.advance()
        assert len(bank.look_ups) == 1
        other.advance(seconds=15)
        assert other.now(effect).state == "failed"
    finally:
        bank.go_on.set()
        loop.block_on(finish(first))
        other.close()

    assert types(story, effect).count("failed") == 1


@pytest.mark.parametrize("items", [[{"status": "processing"}], [{"status": "paid"}] * 2])
def test_what_a_look_up_has_once_shown_is_never_not_found(story, bank, items):
    bank.says = lambda key: (200, {"data": [item | {"key": key} for item in items]})
    effect = in_doubt(start(story, BY_SEARCH | {"found_if": {"status": "paid"}}), PAID_SILENTLY)

    bank.says, bank.indexed = None, False
    story.advance(hours=1)
    story.pay()
    story.advance()

    assert bank.payments == [("A-7", 500)]
    assert woken(story, effect) == ["dana", "lee"]


@pytest.mark.parametrize("where", ["headers", "url"])
@pytest.mark.parametrize(("same_account", "state"), [(False, "in_doubt"), (True, "delivered")])
def test_under_other_credentials_only_a_find_counts(story, bank, where, same_account, state):
    def account(name):
        return {where: {"Account": name} if where == "headers" else f"{bank.url}?account={name}"}

    bank.indexed = False
    effect = in_doubt(start(story, **account("eu")), PAID_SILENTLY)

    bank.indexed = same_account
    start(story, **account("us")).advance(hours=1)
    story.pay()
    story.advance()

    assert (story.now(effect).state, bank.payments) == (state, [("A-7", 500)])


def test_a_node_that_was_paused_while_sending_still_waits_out_the_delay(story, bank):
    effect = died_sending(start(story))
    story.clock.elapsed_ms += ms(minutes=11)  # with no other node to see its lease lapse

    doubt = Receipt(Outcome.IN_DOUBT)
    step(story, effect, lambda e, world: attempts.complete(e, world, lease="L", receipt=doubt))
    story.advance(minutes=9, seconds=59)
    assert story.now(effect).state == "in_doubt"
    story.advance(seconds=1)

    assert story.now(effect).state == "failed"


@pytest.mark.parametrize(
    ("late", "state"),
    [(Receipt(Outcome.DELIVERED), "delivered"), (Receipt(Outcome.IN_DOUBT), "in_doubt")],
)
def test_late_word_counts_from_a_retry_that_was_neither_first_nor_last(story, bank, late, state):
    start(story, BY_STATUS | {"keeps_for": "1d"}, dedupes_for="1m")
    bank.will(refusal(503), refusal(503, Retry_After="3000"))
    effect, address = story.pay(), story.sender().destination.address
    story.advance()
    story.clock.elapsed_ms += ms(seconds=1)
    step(story, effect, lambda e, world: life.release(e, world, lease="L", address=address))
    story.advance(minutes=9)
    assert (len(bank.attempts), story.now(effect).state) == (2, "in_doubt")

    step(story, effect, lambda e, world: attempts.complete(e, world, lease="L", receipt=late))
    story.advance(minutes=9)

    assert story.now(effect).state == state


def test_a_node_that_still_searches_the_old_way_settles_nothing(story, bank, tmp_path):
    wrong = BY_SEARCH | {"query": {"query": "key:'x{key}'"}}
    effect = in_doubt(start(story, wrong), PAID_SILENTLY)
    mended = Story(tmp_path / "other", story.database, bank)
    mended.clock = story.clock
    start(mended, BY_SEARCH).close()

    story.advance(hours=1)

    assert story.now(effect).state == "in_doubt"


def test_a_slow_search_s_answer_is_not_held_against_a_new_shorter_delay(story, bank, tmp_path):
    bank.indexed = False
    effect = in_doubt(start(story, BY_SEARCH), PAID_SILENTLY)
    newer = Story(tmp_path / "other", story.database, bank)
    newer.clock = story.clock
    bank.before_answering.append(lambda: start(newer, BY_STATUS | {"delay": "1s"}).close())

    story.advance(minutes=2)

    assert (len(bank.look_ups), story.now(effect).state) == (2, "in_doubt")


def test_under_the_same_credentials_not_found_counts_across_a_restart(story):
    headers = {"Authorization": "Bearer sesame-opens"}
    effect = in_doubt(start(story, headers=headers), LOST)

    start(story, headers=headers).advance(minutes=11)

    assert story.now(effect).state == "failed"


def test_a_read_back_that_is_taken_out_and_put_back_goes_on(story, bank):
    bank.indexed = False
    effect = in_doubt(start(story), PAID_SILENTLY)
    story.start(hold="0s").advance(minutes=5)
    bank.indexed = True

    start(story).advance()

    assert story.now(effect).state == "delivered"
