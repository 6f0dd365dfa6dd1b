"""A reviewer that the gate calls. Only its PASS on that digest lets the bank be paid."""

import contextlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from gatekeeper.client import loop
from gatekeeper.node import service
from gatekeeper.node.reviewers import ReviewerPoster
from gatekeeper.rules import reviews
from gatekeeper.rules.errors import Unavailable
from gatekeeper.rules.states import Verdict
from tests.support.bank import Answer, refusal
from tests.support.listener import PATH_TOKEN, Listener

PAID = [("A-7", 500)]
PASS = '{"outcome": "PASS", "digest": "DIGEST"}'


@pytest.fixture
def fraud():
    listener = Listener()
    yield listener
    listener.close()


def start(story, fraud, timeout="30s", **policy):
    called = {"reviewers": {"fraud": fraud.settings(timeout=timeout)}}
    return story.start(settings=called, **{"hold": "0s", "reviewers": ["fraud"]} | policy)


def verdict(outcome, effect, status=200, after=None, **more):
    body = json.dumps({"outcome": outcome, "digest": effect.digest, **more})
    return Answer(status, body=body, after=after)


def records(story, effect, type_):
    return [record for record in story.log(effect) if record["type"] == type_]


@contextlib.contextmanager
def while_it_thinks(story, fraud, outcome, effect):
    """The gate has called, and gets this answer only once the block has ended."""
    thought = threading.Event()
    fraud.will(verdict(outcome, effect, after=thought))
    with ThreadPoolExecutor(1) as node:
        running = node.submit(story.advance)
        try:
            fraud.wait_until(lambda: fraud.attempts)
            yield
        finally:
            thought.set()
    running.result()


def test_the_effect_is_posted_signed_and_whole_and_a_pass_releases_it(gate, fraud, bank):
    effect = start(gate, fraud, secret=["args.card"]).pay(card="4242424242424242")
    fraud.will(verdict("PASS", effect, note="A known payee"))
    gate.advance()

    [asked] = fraud.messages
    assert (asked["type"], asked["reviewer"]) == ("review.requested", "fraud")
    assert (asked["data"]["digest"], asked["data"]["args"]) == (effect.digest, effect.args)
    assert bank.payments == PAID
    [review] = records(gate, effect, "reviewed")
    assert (review["actor"], review["content"]["note"]) == ("fraud", "A known payee")


@pytest.mark.parametrize("status", [200, 202, 503])
def test_a_fail_rejects_it_under_any_status_and_is_never_asked_again(story, fraud, bank, status):
    effect = start(story, fraud).pay()
    fraud.will(verdict("FAIL", effect, status, note="A mule", score=9), verdict("PASS", effect))
    story.advance(hours=1)

    again = story.pay()
    story.advance(hours=1)

    assert (again.id, again.state, again.decision_reason) == (effect.id, "rejected", "A mule")
    assert (len(fraud.attempts), bank.payments) == (1, [])


NO_PASS = {
    "empty": (200, ""),
    "malformed": (200, PASS[:-1]),
    "bare": (200, "PASS"),
    "in a list": (200, f"[{PASS}]"),
    "followed by a no": (200, PASS + PASS.replace("PASS", "FAIL")),
    "lower-case": (200, PASS.replace("PASS", "pass")),
    "padded": (200, PASS.replace("PASS", "PASS ")),
    "true": (200, PASS.replace('"PASS"', "true")),
    "listed": (200, PASS.replace('"PASS"', '["PASS"]')),
    "duplicate key": (200, '{"outcome": "FAIL", ' + PASS[1:]),
    "with a condition": (200, '{"unless": "sanctioned", ' + PASS[1:]),
    "no digest": (200, '{"outcome": "PASS"}'),
    "another digest": (200, PASS.replace("DIGEST", "0" * 64)),
    "oversized": (200, PASS + " " * 270_000),
    "created": (201, PASS),
    "no content": (204, ""),
    "forbidden": (403, PASS),
}


def test_nothing_else_is_a_pass_and_what_may_be_a_no_is_not_asked_again(story, fraud, bank):
    start(story, fraud)
    effects = {}
    for name, (status, body) in NO_PASS.items():
        effects[name] = effect = story.pay(name)
        fraud.will(Answer(status, body=body.replace("DIGEST", effect.digest)))
        story.advance()
    story.advance(hours=1)

    assert (bank.payments, len(fraud.attempts)) == ([], len(NO_PASS))
    for name, effect in effects.items():
        [record] = records(story, effect, "review_unanswered")
        assert (story.now(effect).reviews, record["data"]["again"]) == (
            {"fraud": "ERROR"},
            False,
        ), name


def test_the_sound_answer_that_those_are_made_from_is_a_pass():
    assert reviews.read(200, PASS, "DIGEST") == reviews.Said(Verdict.PASS)


@pytest.mark.parametrize("outcome", ["TIMEOUT", "ERROR"])
def test_a_reviewers_own_word_is_not_asked_again_but_it_may_call_in(story, fraud, bank, outcome):
    effect = start(story, fraud).pay()
    fraud.will(verdict(outcome, effect), verdict("PASS", effect))
    story.advance(hours=1)
    assert (len(fraud.attempts), story.now(effect).reviews) == (1, {"fraud": outcome})
    assert bank.payments == []

    story.fraud.review(effect.id, "PASS", digest=effect.digest)
    story.advance()

    assert bank.payments == PAID


def test_transport_is_retried_under_one_id_across_a_restart(story, fraud, bank):
    elsewhere = Listener()
    effect = start(story, fraud).pay()
    elsewhere.will(verdict("PASS", effect))
    moved = refusal(307, Location=elsewhere.url)
    fraud.will(Answer(None), verdict("PASS", effect, 500), moved, refusal(401), refusal(429))
    fraud.will(verdict("PASS", effect))
    story.advance(seconds=10)
    elsewhere.close()
    assert (bank.payments, story.now(effect).reviews) == ([], {"fraud": "ERROR"})

    start(story, fraud).advance(minutes=1)

    assert (len(fraud.ids), len(set(fraud.ids)), elsewhere.attempts) == (6, 1, [])
    assert (bank.payments, story.now(effect).reviews) == (PAID, {"fraud": "PASS"})


def test_a_pass_that_comes_after_the_timeout_is_a_timeout(story, fraud, bank):
    effect, late = start(story, fraud, timeout="100ms").pay(), threading.Event()
    fraud.will(verdict("PASS", effect, after=late))
    story.advance()
    late.set()
    story.advance()

    [record] = records(story, effect, "review_unanswered")
    assert (record["data"]["outcome"], record["data"]["again"]) == ("TIMEOUT", True)
    assert (story.now(effect).reviews, bank.payments) == ({"fraud": "TIMEOUT"}, [])


@pytest.mark.parametrize(("said", "state"), [("PASS", "held"), ("FAIL", "rejected")])
def test_of_an_answer_that_stalls_before_its_end_only_a_fail_counts(story, fraud, said, state):
    effect = start(story, fraud, timeout="500ms").pay()
    fraud.will(replace(verdict(said, effect), headers={"Content-Length": 1000}))
    story.advance()

    assert story.now(effect).state == state


def test_an_outage_is_no_flood_and_ends_in_expiry(story, fraud, bank, caplog):
    fraud.close()
    effect = start(story, fraud, expire="1h").pay()
    story.advance(hours=2)

    failures = records(story, effect, "review_unanswered")
    assert [record["data"]["attempt"] for record in failures] == [1, 2, 4, 8, 16]
    assert failures[0]["content"]["reason"] == "fraud gave no verdict: connection refused"
    assert caplog.text.count("The reviewer fraud") == 5
    assert (story.now(effect).state, bank.payments) == ("expired", [])
    assert story.sql("SELECT id FROM outbox") == []
    assert PATH_TOKEN not in caplog.text + str(story.log())


def test_a_note_that_echoes_the_url_or_the_secret_is_blanked(story, fraud):
    effect = start(story, fraud).pay()
    fraud.will(verdict("FAIL", effect, note=f"At {fraud.url} with {fraud.secret}"))
    story.advance()

    assert story.now(effect).decision_reason.endswith("/[secret] with [secret]")


def test_a_slow_reviewer_answers_202_and_calls_in(story, fraud, bank):
    effect = start(story, fraud).pay()
    fraud.will(refusal(503), verdict("PASS", effect, 202))
    story.advance(hours=1)
    assert (len(fraud.attempts), story.now(effect).reviews, bank.payments) == (2, {}, [])
    assert len(records(story, effect, "review_deferred")) == 1

    story.fraud.review(effect.id, "PASS", digest=effect.digest)
    story.advance()

    assert bank.payments == PAID


@pytest.mark.parametrize("late", ["PASS", "FAIL"])
def test_a_revision_asks_anew_and_the_late_answer_counts_for_nothing(story, fraud, bank, late):
    effect = start(story, fraud).pay()
    with while_it_thinks(story, fraud, late, effect):
        revised = story.agent.revise(
            effect.id, effect.args | {"amount": 5000}, digest=effect.digest
        )
        fraud.will(Answer(202))

    assert [m["data"]["digest"] for m in fraud.messages] == [effect.digest, revised.digest]
    assert len(set(fraud.ids)) == 2
    assert (story.now(effect).state, story.now(effect).reviews, bank.payments) == ("held", {}, [])


def test_a_late_failure_is_not_noted_against_a_revision(story, fraud):
    effect = start(story, fraud).pay()
    with while_it_thinks(story, fraud, "garbled", effect):
        story.agent.revise(effect.id, effect.args | {"amount": 5000}, digest=effect.digest)
        fraud.will(Answer(202))

    assert records(story, effect, "review_unanswered") == []


@pytest.mark.parametrize(("newer", "late"), [("ERROR", "PASS"), ("PASS", "ERROR"), ("PASS", "?")])
def test_a_late_answer_does_not_overwrite_a_newer_verdict(story, fraud, bank, newer, late):
    effect = start(story, fraud, hold="5m").pay()
    with while_it_thinks(story, fraud, late, effect):
        story.fraud.review(effect.id, newer, digest=effect.digest)
    story.advance(minutes=5)

    assert story.now(effect).reviews == {"fraud": newer}
    assert bank.payments == (PAID if newer == "PASS" else [])


def test_a_node_that_still_holds_an_answer_does_not_ask_again(story, fraud, bank):
    effect = start(story, fraud).pay()
    [poster] = [each for each in story.rig.node._services if isinstance(each, ReviewerPoster)]
    with while_it_thinks(story, fraud, "FAIL", effect):
        story.clock.elapsed_ms += 60_000  # past its lease
        loop.block_on(poster.run_once())
        assert len(poster.jobs) == 1

    assert (len(fraud.attempts), story.now(effect).state) == (1, "rejected")


def test_calling_in_or_a_stop_ends_the_retries(story, fraud):
    fraud.will(refusal(503), refusal(503))
    one, other = start(story, fraud).pay(), story.pay("B-2")
    story.advance()

    story.fraud.review(one.id, "ERROR", digest=one.digest)
    story.dana.stop(other.id)
    story.advance(hours=1)

    assert len(fraud.attempts) == 2


def test_a_policy_that_adds_the_reviewer_asks_about_what_waits(story, fraud, bank):
    effect = start(story, fraud, reviewers=[], hold="5m").pay()
    story.advance(minutes=1)
    assert fraud.attempts == []
    fraud.will(Answer(202))

    start(story, fraud, hold="5m").advance(minutes=10)
    start(story, fraud, hold="6m").advance(minutes=10)  # a further change does not ask again

    assert [message["data"]["id"] for message in fraud.messages] == [effect.id]
    assert bank.payments == []


def test_a_reviewer_that_is_newly_called_is_asked_about_what_waits(gate, fraud, bank):
    effect = gate.start(hold="0s", reviewers=["fraud"]).pay()
    fraud.will(verdict("PASS", effect))

    start(gate, fraud).advance()

    assert (len(fraud.attempts), bank.payments) == (1, PAID)


def test_a_damaged_effect_does_not_keep_a_reviewer_from_being_newly_called(story, fraud, bank):
    damaged = story.start(hold="0s", reviewers=["fraud"]).pay("A-6")
    fraud.will(verdict("PASS", story.pay()))
    story.sql("UPDATE effects SET document = '{' WHERE id = :id", id=damaged.id)

    start(story, fraud).advance()

    assert bank.payments == PAID


def test_one_pass_does_not_stand_in_for_another_and_nobody_reviews_their_own(story, fraud, bank):
    effect = start(story, fraud, reviewers=["fraud", "legal"]).pay()
    story.pay("B-2", by=story.client("fraud", "agent"))
    fraud.will(verdict("PASS", effect))
    story.advance(hours=1)

    assert (story.now(effect).waiting_for, bank.payments) == (("review:legal",), [])
    assert len(fraud.attempts) == 1


def test_a_fail_outlasts_a_blip_of_the_database(story, fraud, bank, monkeypatch):
    effect = start(story, fraud).pay()
    fraud.will(verdict("FAIL", effect), verdict("PASS", effect))
    store, blips = story.rig.node.gate.store, [Unavailable("The database is down.")]
    write = store.write

    async def blip_once(command, **how):
        if how.get("about") == effect.id and blips:
            raise blips.pop()
        return await write(command, **how)

    monkeypatch.setattr(store, "write", blip_once)
    monkeypatch.setattr(service, "backoff_ms", lambda _: 0)
    story.advance(hours=1)

    assert (blips, story.now(effect).state, bank.payments) == ([], "rejected", [])


@pytest.mark.parametrize("first", ["PASS", "ERROR"])
def test_a_fail_counts_though_another_verdict_got_there_first(story, fraud, bank, first):
    effect = start(story, fraud, hold="5m").pay()
    with while_it_thinks(story, fraud, "FAIL", effect):
        story.fraud.review(effect.id, first, digest=effect.digest)
    story.advance(minutes=5)

    assert (story.now(effect).state, bank.payments) == ("rejected", [])
