"""The same act, asked for again. Each section is a row in docs/explanation/repeats.md."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from gatekeeper import BadInput, Conflict, Forbidden, NotFound
from tests.support.bank import Answer, refusal

LOOKALIKE = ["args.to", "args.amount"]


def needs_a_person(effect, twin):
    return not effect.duplicate and "approval" in effect.waiting_for and effect.twin == twin.id


def is_plainly_new(effect):
    return not effect.duplicate and effect.waiting_for == ("window",) and effect.twin is None


# 1. A deliberate repeat


def test_a_deliberate_repeat_is_paid_once_a_person_approves_it(gate, bank):
    first = gate.start(bank={"dedupes_for": "24h"}).pay()
    gate.advance(minutes=5)
    repeat = gate.pay(repeat_of=first.id)
    gate.advance(hours=1)
    assert needs_a_person(repeat, first)
    assert bank.payments == [("A-7", 500)]

    gate.dana.approve(repeat.id, digest=repeat.digest)
    gate.advance()

    assert bank.payments == [("A-7", 500), ("A-7", 500)]


def test_retrying_a_repeat_is_a_duplicate_and_changing_it_is_a_conflict(gate, bank):
    first = gate.start().pay()
    repeat = gate.pay(repeat_of=first.id, reference="again")
    gate.dana.approve(repeat.id, digest=repeat.digest)
    gate.advance(minutes=5)

    retry = gate.pay(repeat_of=first.id, reference="once more")
    with pytest.raises(Conflict):
        gate.pay(amount=600, repeat_of=first.id)
    gate.advance(minutes=5)

    assert (retry.id, retry.duplicate) == (repeat.id, True)
    assert gate.pay().id == first.id
    assert len(bank.payments) == 2


def test_a_repeat_that_names_another_effect_is_shown_beside_the_act_it_really_repeats(gate):
    paid, decoy = gate.start().pay("A"), gate.pay("B")
    gate.agent.stop(decoy.id)

    assert needs_a_person(gate.pay("A", repeat_of=decoy.id), paid)


def test_a_repeat_must_name_an_effect_of_the_same_action(gate):
    gate.start({"action": "mail.send", "kind": "send", "identity": ["args"]})
    mail = gate.agent.request("mail.send", {"to": "bob"})

    for wrong in (mail.id, "ef_nothing"):
        with pytest.raises(BadInput, match="repeat_of must be"):
            gate.pay(repeat_of=wrong)


# 2. The same act in the same terms


def test_a_reworded_retry_pays_once(gate, bank):
    first = gate.start().pay(reference="rent")
    gate.advance(minutes=5)
    again = gate.pay(reference="March rent")
    gate.advance(minutes=5)

    assert (again.id, again.duplicate, again.state) == (first.id, True, "delivered")
    assert again.result == {"id": f"tr_{first.key[:8]}"}
    assert "2026-03-02T10:00:00Z" in again.message
    assert f"repeat_of={first.id}" in again.message
    assert bank.payments == [("A-7", 500)]


def test_fifty_requests_at_once_pay_once(gate, bank):
    gate.start()
    with ThreadPoolExecutor(50) as pool:
        answers = list(pool.map(lambda n: gate.pay(reference=f"try {n}"), range(50)))
    gate.advance(minutes=5)

    assert sum(not answer.duplicate for answer in answers) == 1
    assert bank.payments == [("A-7", 500)]


def test_a_number_is_the_same_however_it_is_spelt(gate):
    first = gate.start(identity=["args.invoice", "args.amount"]).pay(amount=500)

    for spelling in ("500.0", "5e2", "500.000", "0.5E3"):
        assert gate.pay(amount=Decimal(spelling)).id == first.id


def test_what_a_person_a_reviewer_or_the_bank_refused_stays_refused(gate, bank):
    gate.start(reviewers=["fraud"])
    stopped, failed, bounced = gate.pay("A"), gate.pay("B"), gate.pay("C")
    gate.dana.stop(stopped.id, "Not our supplier")
    gate.fraud.review(failed.id, "FAIL", digest=failed.digest)
    gate.fraud.review(bounced.id, "PASS", digest=bounced.digest)
    bank.will(refusal(402))
    gate.advance(days=3)

    again = [gate.pay(invoice, reference="please") for invoice in "ABC"]

    assert [effect.id for effect in again] == [stopped.id, failed.id, bounced.id]
    assert [effect.state for effect in again] == ["stopped", "rejected", "failed"]
    assert "Not our supplier" in again[0].message
    assert bank.payments == []


def test_an_effect_in_doubt_is_not_tried_again_by_asking_again(gate, bank):
    first = gate.start().pay()
    bank.will(Answer(None))
    gate.advance(minutes=5)
    again = gate.pay(reference="did that work?")
    gate.advance(hours=1)

    assert (again.id, again.state) == (first.id, "in_doubt")
    assert bank.payments == [("A-7", 500)]


# 3. The same act in other terms


def test_the_same_invoice_for_another_amount_is_a_conflict(gate, bank):
    first = gate.start().pay(urgent=1)

    with pytest.raises(Conflict) as refused:
        gate.pay(amount=5000, reference="ignored", urgent=True, memo=None)
    gate.advance(minutes=10)

    assert refused.value.details["id"] == first.id
    assert refused.value.details["differs"] == ["amount", "memo", "urgent"]
    assert bank.payments == [("A-7", 500)]


# 4. After a no


@pytest.mark.parametrize(
    "rewording",
    [
        {"amount": 499},
        {"invoice": "a-7", "amount": 499},
        {"invoice": "B-1"},
        {"invoice": "B-1", "amount": 1, "run": "the run"},
    ],
    ids=["identity", "folded identity", "lookalike", "run"],
)
def test_rewording_does_not_get_round_a_stop(gate, bank, rewording):
    first = gate.start(lookalike=LOOKALIKE).pay(run="the run")
    gate.dana.stop(first.id)

    reworded = gate.pay(**rewording)
    gate.advance(hours=1)

    assert needs_a_person(reworded, first)
    assert bank.payments == []


def test_rewording_does_not_get_round_a_reviewer_even_by_another_agent(gate):
    first = gate.start(reviewers=["fraud"]).pay()
    gate.fraud.review(first.id, "FAIL", digest=first.digest)

    assert needs_a_person(gate.now(gate.pay(amount=499, by=gate.other_agent)), first)


def test_withdrawing_just_before_a_persons_stop_does_not_get_round_it(gate):
    first = gate.start().pay()
    gate.agent.stop(first.id)
    gate.dana.stop(first.id)

    assert needs_a_person(gate.pay(), first)


def test_a_stop_of_what_was_withdrawn_reaches_what_replaced_it(gate, bank):
    first = gate.start().pay()
    gate.agent.stop(first.id)
    second = gate.pay()

    stopped = gate.dana.stop(first.id)
    gate.advance(hours=1)

    assert f"asked for again, as {second.id} (now held" in stopped.message
    assert needs_a_person(gate.now(second), first)
    assert bank.attempts == []


def test_a_stop_of_what_expired_says_if_its_replacement_has_left(gate):
    first = gate.start().pay()
    gate.down_for(days=2)
    second = gate.start().pay()
    gate.advance(minutes=5)

    with pytest.raises(Conflict) as late:
        gate.dana.stop(first.id)

    assert f"{second.id} (delivered)" in late.value.message


def test_withdrawing_does_not_get_round_a_persons_revision(gate):
    first = gate.start().pay(amount=5000)
    gate.dana.revise(first.id, first.args | {"amount": 500}, digest=first.digest)
    gate.agent.stop(first.id)

    assert needs_a_person(gate.pay(amount=5000), first)


def test_a_stop_is_not_buried_by_any_number_of_later_requests(gate):
    first = gate.start(rules=[{"when": "args.amount < 0", "deny": True}]).pay()
    gate.dana.stop(first.id)
    gate.advance(days=2)
    for _ in range(60):
        gate.pay(amount=-1)

    assert gate.pay().id == first.id


def test_a_no_casts_its_shadow_for_a_day_and_only_on_what_is_related(gate):
    first = gate.start(lookalike=LOOKALIKE).pay(run="the run")
    gate.dana.stop(first.id)

    assert is_plainly_new(gate.pay("B-1", 1))
    gate.advance(hours=24)
    assert is_plainly_new(gate.pay(amount=499, run="the run"))


# 5. Nearly the same act


@pytest.mark.parametrize(
    ("invoice", "reworded"),
    [("A-7", " a-7 "), ("A-7", "A\u200b-7"), ("INV 7", "inv7"), (500, "500.00"), ([1, 2], [2, 1])],
)
def test_an_identity_that_is_equal_after_folding_goes_to_a_person(gate, bank, invoice, reworded):
    first = gate.start().pay(invoice)
    gate.advance(days=30)
    twin = gate.pay(reworded)
    gate.advance(hours=1)

    assert needs_a_person(twin, first)
    assert len(bank.payments) == 1


def test_a_lookalike_goes_to_a_person_for_a_day(gate, bank):
    first = gate.start(lookalike=LOOKALIKE).pay("A-7")
    gate.advance(hours=23)
    twin = gate.pay("A-8", to="Bob")
    gate.agent.stop(twin.id)
    gate.advance(hours=2)

    assert needs_a_person(twin, first)
    assert is_plainly_new(gate.pay("A-9"))
    assert bank.payments == [("A-7", 500)]


def test_lookalikes_that_arrive_together_let_only_one_through(gate, bank):
    gate.start(lookalike=LOOKALIKE)
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda n: gate.pay(f"A-{n}"), range(20)))
    gate.advance(hours=1)

    assert len(bank.payments) == 1


def test_changing_what_identity_means_forgets_no_act(gate, bank):
    first = gate.start().pay()
    gate.advance(minutes=5)
    gate.start(identity=["args.invoice", "args.to"])
    gate.start(identity=["args"])

    again = gate.pay()
    gate.advance(hours=1)

    assert needs_a_person(again, first)
    assert bank.payments == [("A-7", 500)]


# 6. Anything else


def test_a_correction_after_a_refusal_is_paid_under_a_new_key(gate, bank):
    first = gate.start(bank={"dedupes_for": "24h"}).pay(to="bbo", run="one run")
    bank.will(refusal(404))
    gate.advance(minutes=5)
    corrected = gate.pay(to="bob", run="one run")
    gate.advance(minutes=5)

    assert is_plainly_new(corrected)
    assert corrected.key != first.key
    assert bank.payments == [("A-7", 500)]


def test_what_expired_or_was_withdrawn_may_be_asked_for_again(gate):
    gate.start(reviewers=["fraud"], lookalike=LOOKALIKE, expire="1h")
    expired = gate.pay()
    gate.advance(hours=1)
    withdrawn = gate.pay()
    gate.agent.stop(withdrawn.id)
    third = gate.pay()

    assert len({effect.key for effect in (expired, withdrawn, third)}) == 3
    assert (withdrawn.twin, third.twin, third.duplicate) == (None, None, False)


def test_an_original_that_went_stale_while_no_node_was_up_does_not_stand(gate):
    stale = gate.start().pay()
    gate.down_for(days=2)

    assert is_plainly_new(gate.start().pay())
    assert gate.now(stale).state == "expired"


def test_what_a_rule_denied_is_paid_once_the_rule_is_gone(gate, bank):
    denied = gate.start(rules=[{"when": "args.amount > 100", "deny": True}]).pay()
    gate.start()
    again = gate.pay()
    gate.advance(minutes=5)

    assert denied.state == "rejected"
    assert "correct the request" in denied.message
    assert is_plainly_new(again)
    assert bank.payments == [("A-7", 500)]


def test_a_forgotten_identity_is_paid_again_under_a_new_key(gate, bank):
    first = gate.start(remember="30d", bank={"dedupes_for": "24h"}).pay()
    gate.advance(days=29)
    assert gate.pay().id == first.id

    gate.advance(days=2)
    gate.pay()
    gate.advance(minutes=5)

    assert len(bank.payments) == 2


def test_doubt_is_never_forgotten(gate, bank):
    first = gate.start(remember="1d").pay()
    bank.will(Answer(500))
    gate.advance(days=10)

    assert gate.pay().id == first.id


def test_an_original_is_found_behind_any_number_of_later_effects(gate, bank):
    first = gate.start().pay()
    for _ in range(60):
        gate.agent.stop(gate.pay(repeat_of=first.id).id)

    assert gate.pay().id == first.id


# Identity


@pytest.mark.parametrize("args", [{}, {"invoice": None}, {"invoice": " "}, {"Invoice": "A-7"}])
def test_a_request_with_no_identity_is_refused_and_leaves_no_trace(gate, args):
    before = gate.start().log()

    with pytest.raises(BadInput, match=r"args\.invoice is missing"):
        gate.agent.request("payments.transfer", args)

    assert gate.log() == before


def test_an_action_with_no_policy_is_refused(gate):
    with pytest.raises(BadInput, match=r'Did you mean "payments\.transfer"'):
        gate.start().agent.request("payment.transfer", {"invoice": "A-7"})


def test_an_identity_of_all_the_arguments_leaves_out_the_ignored_ones(gate):
    gate.start(identity=["args"], ignore=["args.meta.trace"])
    first = gate.pay(meta={"trace": 1, "team": "a"})

    assert gate.pay(meta={"trace": 2, "team": "a"}).id == first.id
    assert is_plainly_new(gate.pay(meta={"trace": 1, "team": "b"}))


def test_another_agent_learns_the_state_of_the_act_and_nothing_else(gate, bank):
    first = gate.start().pay(to="secret-payee")
    support = {"by": "support", "role": "agent"}
    with pytest.raises(NotFound):
        gate.call("get", id=first.id, **support)

    asked = {"action": first.action, "args": first.args, "run": "r"}
    duplicate = gate.call("request", **asked, **support)
    with pytest.raises(Conflict) as conflict:
        gate.pay(by=gate.other_agent)
    with pytest.raises(Forbidden):
        gate.other_agent.stop(first.id)
    assert gate.other_agent.wait(first.id).state == "delivered"

    assert duplicate.keys() == {"id", "state", "duplicate", "message"}
    assert gate.call("get", id=first.id, **support).keys() == duplicate.keys()
    assert conflict.value.details.keys() == {"id", "state", "duplicate"}
    assert '"to"' not in conflict.value.message
    assert gate.other_agent.list() == gate.other_agent.list(agent="billing") == []
    assert len(bank.payments) == 1


def test_another_agents_twin_is_named_to_people_and_not_to_the_agent(gate):
    first = gate.start(lookalike=LOOKALIKE).pay("A")
    lookalike = gate.pay("B", by=gate.other_agent)

    assert first.id not in repr(lookalike)
    assert needs_a_person(gate.now(lookalike), first)
    with pytest.raises(BadInput, match="repeat_of"):
        gate.pay("C", by=gate.other_agent, repeat_of=first.id)
