"""What a live gate lets an event do. Payments are counted in the bank's own ledger."""

import json

import pytest

from gatekeeper.client import loop
from gatekeeper.gate import events
from gatekeeper.gate.senders import Sender
from gatekeeper.monitor import filing
from gatekeeper.monitor.checks import burst
from gatekeeper.rules.access import Actor, Role
from gatekeeper.rules.errors import Unauthenticated
from tests.monitor.logs import PUBLISH, entries, tell

KAFKA = {
    "brokers": ["127.0.0.1:1"],
    "topics": {
        "billing": {"agents": ["billing"]},
        "shared": {"agents": ["billing", "support"]},
        "fraud": {"reviewer": "fraud"},
        "logs": {"trust": ["reviewed", "contained"]},
    },
}


def request(log, invoice="A-7", amount=500, **fields):
    args = {"invoice": invoice, "to": "bob", "amount": amount}
    return log.add("requested", **{"action": "payments.transfer", "args": args, "at": 0} | fields)


def as_billing(gate, log):
    return tell(gate, log, "billing", "agent")


def published(gate, feed):
    rows = gate.sql("SELECT document FROM outbox WHERE channel = :feed ORDER BY id", feed=feed)
    return [json.loads(document) for (document,) in rows]


def test_a_requested_event_is_held_then_paid_once_however_it_is_repeated(gate, bank, log):
    request(log)
    [first] = as_billing(gate.start(), log).effects
    assert (first.state, bank.payments) == ("held", [])
    gate.advance(minutes=5)

    request(log, run="after-a-crash")
    again = as_billing(gate, log)
    gate.advance(minutes=5)

    assert (again.accepted, again.duplicates) == (1, 1)
    assert {(a.effect, a.state, a.duplicate) for a in again.effects} == {
        (first.effect, "delivered", True)
    }
    assert bank.payments == [("A-7", 500)]


def test_a_redelivered_request_pays_nobody_even_once_its_act_is_forgotten(gate, bank, log):
    request(log)
    as_billing(gate.start(remember="1m"), log)
    gate.advance(minutes=30)

    as_billing(gate, log)
    gate.advance(minutes=30)

    assert bank.payments == [("A-7", 500)]


def test_a_backfill_pays_nobody(gate, bank, log):
    request(log, "old", at=-24 * 3600 - 1)
    request(log, "just-in-time", at=-24 * 3600)

    result = as_billing(gate.start(), log)
    gate.advance(minutes=5)

    assert [answer.code for answer in result.effects] == ["too_old", None]
    assert (result.accepted, bank.payments) == (2, [("just-in-time", 500)])


def test_a_request_speaks_as_its_token_whatever_agent_it_names(gate, log):
    request(log, agent="support")

    [answer] = as_billing(gate.start(), log).effects

    assert gate.dana.get(answer.effect).agent == "billing"


def test_only_an_agents_token_or_a_topic_bound_to_the_agent_can_request(gate, bank, log):
    gate.start(settings={"kafka": KAFKA})
    refused = [
        tell(gate, [request(log, "by-an-operator", agent="billing")]),
        tell(gate, [request(log, "unbound", agent="billing")], topic="logs"),
        tell(gate, [request(log, "as-another", agent="support")], topic="billing"),
        tell(gate, [request(log, "as-nobody")], topic="shared"),
    ]
    tell(gate, [request(log, "implied")], topic="billing")
    tell(gate, [request(log, "named", agent="support")], topic="shared")
    gate.advance(minutes=5)

    assert [result.effects[0].code for result in refused] == ["forbidden"] * 4
    assert sorted(bank.payments) == [("implied", 500), ("named", 500)]


def test_a_bad_request_is_answered_and_blocks_no_other(gate, bank, log):
    request(log, action="no.such")
    request(log, invoice=None)
    request(log, args=None)
    request(log, "A-1")
    request(log, "A-1", amount=5)

    result = as_billing(gate.start(), log)
    gate.advance(minutes=5)

    codes = ["unknown_action", "missing_identity", "bad_input", None, "conflict"]
    assert [answer.code for answer in result.effects] == codes
    assert bank.payments == [("A-1", 500)]


def test_a_reviewed_event_releases_nothing_unless_its_topic_is_that_reviewers(gate, bank, log):
    effect = gate.start(settings={"kafka": KAFKA}, reviewers=["fraud"], hold="0s").pay()

    def verdict(**fields):
        said = {"agent": "fraud", "outcome": "PASS", "effect": effect.id, "digest": effect.digest}
        return [log.add("reviewed", **said | fields)]

    as_billing(gate, verdict())
    tell(gate, verdict())
    tell(gate, verdict(), "fraud", "reviewer")
    tell(gate, verdict(), topic="logs")
    gate.advance(minutes=5)
    for wrong in ({"digest": "old"}, {"digest": None}, {"outcome": "PASSED?"}, {"agent": "legal"}):
        tell(gate, verdict(**wrong), topic="fraud")
    gate.advance(minutes=5)
    assert bank.payments == []

    tell(gate, verdict(outcome="pass"), topic="fraud")
    gate.advance(seconds=1)
    assert bank.payments == [("A-7", 500)]


@pytest.mark.parametrize(
    ("sender", "counts"),
    [
        ({"by": "billing", "role": "agent"}, False),
        ({"by": "security", "role": "agent"}, False),
        ({"by": "quality", "role": "reviewer"}, False),
        ({"topic": "billing"}, False),
        ({"by": "security", "role": "reviewer"}, True),
        ({"by": "pipeline", "role": "agent"}, True),
        ({"topic": "logs"}, True),
    ],
)
def test_a_review_counts_only_from_a_source_that_is_trusted_for_it(gate, log, sender, counts):
    gate.start(PUBLISH, settings={"kafka": KAFKA, "sources": {"pipeline": {"trust": "reviewed"}}})
    tell(gate, [log.review("quality", "PASS")])

    result = tell(gate, [log.review("security", "PASS"), log.approve()], **sender)

    reasons = [finding["reason"] for finding in gate.call("findings")["items"]]
    assert reasons == ([] if counts else ["untrusted"])
    assert bool(result.unchecked) != counts


def test_a_review_that_did_not_count_does_once_it_is_trusted_and_sent_again(gate, log):
    log.approve_after("PASS")
    as_billing(gate.start(PUBLISH), log)

    gate.start(PUBLISH, settings={"sources": {"billing": {"trust": "reviewed"}}})
    again = as_billing(gate, log)

    assert (again.accepted, again.duplicates, gate.call("findings")["items"]) == (2, 2, [])


def test_a_token_that_is_author_and_reviewer_cannot_pass_its_work_by_leaving_its_name_out(
    gate, log
):
    tell(gate.start(PUBLISH), [log.review("quality", "PASS")])
    own = [log.suite("produced", None), log.review(None, "PASS"), log.approve()]

    tell(gate, own, "security", "agent reviewer")

    assert [finding["reason"] for finding in gate.call("findings")["items"]] == ["own"]


def test_an_untrusted_timeout_does_not_move_an_exposure_window(gate, log):
    as_billing(gate.start(PUBLISH), [log.review("security", "TIMEOUT", "another")])
    tell(gate, [approval := log.approve()])

    assert gate.call("incidents")["items"][0]["opened_at"] == approval["time"]


def test_a_token_that_another_node_has_revoked_reports_nothing(gate, log):
    sender = Sender.of_token(Actor("billing", frozenset({Role.AGENT}), "tk_revoked"))

    with pytest.raises(Unauthenticated):
        loop.block_on(gate.start().rig.node.gate.ingest(sender, entries([log.add("message")])))


def test_an_agent_cannot_close_its_own_incident(gate, log):
    tell(gate.start(PUBLISH), [log.approve()])
    contained = [log.add("contained", action="suite.publish")]

    as_billing(gate, contained)
    assert gate.call("incidents", state="closed")["items"] == []

    tell(gate, contained)
    assert gate.call("incidents", state="open")["items"] == []


def test_an_id_is_its_sources_own_and_is_never_quietly_reused(gate, log):
    first = log.add("message", text="one")
    as_billing(gate.start(), [first])

    reused = as_billing(gate, [first | {"text": "two"}, first | {"source": "/another/service"}])
    another_token = tell(gate, [first, first | {"source": "/another/service"}], "support", "agent")

    assert [note.index for note in reused.rejected] == [0]
    assert (reused.accepted, another_token.accepted) == (1, 2)


def test_an_event_that_breaks_the_gate_is_rejected_alone(gate, log, monkeypatch):
    file = filing.Filer.file
    monkeypatch.setattr(
        filing.Filer,
        "file",
        lambda self, e, *how: 1 / 0 if e.event.id == "e5" else file(self, e, *how),
    )
    monkeypatch.setattr(events, "_AT_ONCE", 4)
    for n in range(10):
        log.approve(f"s{n}")

    result = tell(gate.start(PUBLISH), log)

    assert (result.accepted, [note.index for note in result.rejected]) == (9, [4])
    assert len(gate.call("findings")["items"]) == 9


def test_an_event_its_effect_and_its_findings_commit_together(gate, bank, log, monkeypatch):
    gate.start(mode="observe")
    log.pay("A-1")
    monkeypatch.setattr(burst.Pace, "judge", lambda *_: 1 / 0)
    monkeypatch.setattr(
        events, "_commit", lambda s, *given: s.write(lambda tx: events.take(*given, tx))
    )
    request(log)

    with pytest.raises(ZeroDivisionError):
        as_billing(gate, log)
    gate.advance(minutes=5)

    assert (bank.payments, gate.sql("SELECT count(*) FROM events")) == ([], [(0,)])


def test_a_late_event_withdraws_a_finding_and_the_log_and_the_feed_show_both_steps(gate, log):
    gate.start(PUBLISH, settings={"kafka": KAFKA})
    log.approve_after("PASS")
    late = log.pop(2)
    tell(gate, log)
    [finding] = gate.call("findings")["items"]

    gate.start(PUBLISH, settings={"kafka": KAFKA})
    tell(gate, [late])

    assert gate.call("findings")["items"] == gate.call("incidents")["items"] == []
    assert gate.call("get_finding", id=finding["id"]) == finding | {"withdrawn": True}
    steps = [(r["type"], r["data"].get("finding")) for r in gate.log() if r["actor"] == "monitor"]
    assert steps == [("finding_found", finding["id"]), ("finding_withdrawn", finding["id"])]
    assert [(m["type"], m["id"]) for m in published(gate, "findings")] == [
        ("found", finding["id"]),
        ("withdrawn", finding["id"]),
    ]


def test_a_new_policy_neither_withdraws_nor_invents_findings_on_what_came_before(gate, log):
    tell(gate.start(PUBLISH), [log.approve("under-the-old")])

    gate.start(PUBLISH | {"reviewers": []})
    tell(gate, [log.suite("produced", "bot", "under-the-old"), log.approve("under-the-new")])

    assert [finding["subject"] for finding in gate.call("findings")["items"]] == ["under-the-old"]


def test_each_event_is_kept_whole_in_the_log(gate, log):
    event = log.add("deployed", release="2.4", nested={"nul": "\0", "n": [1, None]}, run="a\0b")

    tell(gate.start(), log)

    [record] = [record for record in gate.log() if record["type"] == "event"]
    assert record["content"] == event | {"run": "a\\x00b"}
    assert (record["actor"], record["data"]) == ("token:root", {"type": "other"})


def test_decisions_are_published_in_order_whoever_made_them(gate, log):
    gate.start(settings={"kafka": KAFKA})
    request(log, "paid")
    request(log, "stopped")
    paid, stopped = tell(gate, log, topic="billing").effects
    gate.dana.stop(stopped.effect, "No")
    gate.advance(minutes=5)

    messages = published(gate, "decisions")

    assert [(m["type"], m.get("id") or m["effect"], m["state"]) for m in messages] == [
        *[("effect", paid.effect, "held"), ("answer", paid.effect, "held")],
        *[("effect", stopped.effect, "held"), ("answer", stopped.effect, "held")],
        ("effect", stopped.effect, "stopped"),
        *[("effect", paid.effect, "ready"), ("effect", paid.effect, "delivered")],
    ]
    assert [m["seq"] for m in messages] == sorted(m["seq"] for m in messages)


def test_a_decision_too_large_for_a_topic_goes_without_its_arguments(gate):
    gate.start(settings={"kafka": KAFKA}).pay(memo="x" * 950_000)

    [message] = published(gate, "decisions")

    assert (message["args"], message["truncated"], message["state"]) == (None, True, "held")
