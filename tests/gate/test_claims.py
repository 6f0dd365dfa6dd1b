"""Release to the caller: claim, heartbeat, complete."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from gatekeeper import Conflict, Forbidden, NotFound


@pytest.fixture
def ready(gate):
    return gate.start(destination="caller", hold="0s").pay()


def test_of_many_replicas_one_wins_the_claim(gate, ready):
    def claim(_):
        try:
            return gate.agent.claim(ready.id)
        except Conflict:
            return None

    with ThreadPoolExecutor(20) as pool:
        [won] = filter(None, pool.map(claim, range(20)))

    assert won.lease not in repr((gate.agent.get(ready.id), gate.log()))
    done = gate.agent.complete(ready.id, "delivered", lease=won.lease, result={"id": 7})
    assert (done.state, gate.pay().result) == ("delivered", {"id": 7})


def test_nothing_is_claimed_while_held_stopped_or_frozen(gate):
    gate.start(destination="caller")
    stopped, frozen = gate.pay("A"), gate.pay("B", run="frozen")
    gate.advance(minutes=5)
    held = gate.pay("C")
    gate.dana.stop(stopped.id)
    gate.dana.freeze("Wait", run="frozen")

    for effect in (held, stopped, frozen):
        with pytest.raises(Conflict, match="do not act"):
            gate.agent.claim(effect.id)


def test_only_its_own_agent_claims_it(gate, ready):
    with pytest.raises(NotFound):
        gate.other_agent.claim(ready.id)
    gate.pay(by=gate.other_agent)
    with pytest.raises(Forbidden):
        gate.other_agent.claim(ready.id)


def test_what_the_gate_sends_cannot_be_claimed(gate):
    effect = gate.start(hold="0s").pay()

    with pytest.raises(Conflict, match="itself"):
        gate.agent.claim(effect.id)


def test_what_is_never_claimed_expires(gate, ready):
    gate.advance(hours=24)

    assert gate.now(ready).state == "expired"


def test_heartbeats_keep_a_lease_and_silence_ends_in_doubt(gate, ready):
    lease = gate.agent.claim(ready.id).lease
    for _ in range(5):
        gate.advance(seconds=20)
        assert gate.agent.heartbeat(ready.id, lease=lease).state == "sending"

    gate.advance(seconds=30)

    assert gate.now(ready).state == "in_doubt"
    with pytest.raises(Conflict):
        gate.agent.heartbeat(ready.id, lease=lease)
    with pytest.raises(Conflict):
        gate.agent.claim(ready.id)


@pytest.mark.parametrize("outcome", ["delivered", "failed"])
def test_a_late_receipt_settles_a_lapsed_lease(gate, ready, outcome):
    lease = gate.agent.claim(ready.id).lease
    gate.advance(hours=1)

    assert gate.agent.complete(ready.id, outcome, lease=lease).state == outcome


def test_a_receipt_needs_the_lease_and_can_be_repeated_but_not_changed(gate, ready):
    lease = gate.agent.claim(ready.id).lease

    with pytest.raises(Conflict, match="lease"):
        gate.agent.complete(ready.id, "failed", lease="a guess")
    for _ in range(2):
        assert gate.agent.complete(ready.id, "delivered", lease=lease).state == "delivered"
    with pytest.raises(Conflict, match="another outcome"):
        gate.agent.complete(ready.id, "failed", lease=lease)


def test_an_agent_cannot_talk_its_own_doubt_into_a_failure(gate, ready):
    lease = gate.agent.claim(ready.id).lease
    gate.agent.complete(ready.id, "in_doubt", lease=lease)

    with pytest.raises(Conflict):
        gate.agent.complete(ready.id, "failed", lease=lease)


def test_a_receipt_corrects_a_person_who_resolved_it_wrongly(gate, ready):
    lease = gate.agent.claim(ready.id).lease
    gate.advance(hours=1)
    gate.dana.resolve(ready.id, "failed", "Not on the statement yet")

    gate.agent.complete(ready.id, "delivered", lease=lease)

    assert gate.pay().duplicate
    assert "says the other" in gate.log(ready)[-2]["content"]["headline"]


@pytest.mark.parametrize("invoice", ["A-7", "a-7"])
def test_a_second_try_that_is_still_waiting_is_held_back_by_such_a_receipt(gate, ready, invoice):
    lease = gate.agent.claim(ready.id).lease
    gate.advance(hours=1)
    gate.dana.resolve(ready.id, "failed", "Not on the statement yet")
    second = gate.pay(invoice)

    gate.agent.complete(ready.id, "delivered", lease=lease)

    with pytest.raises(Conflict, match="do not act"):
        gate.agent.claim(second.id)
    assert gate.now(second).twin == ready.id


def test_people_are_told_when_a_receipt_says_that_what_they_took_for_done_failed(gate, ready):
    lease = gate.agent.claim(ready.id).lease
    gate.advance(hours=1)
    gate.dana.resolve(ready.id, "delivered", "It usually works")

    assert gate.agent.complete(ready.id, "failed", lease=lease).state == "delivered"
    assert "says the other" in gate.log(ready)[-1]["content"]["headline"]


def test_a_claim_that_is_handed_back_can_be_won_again(gate, ready):
    first = gate.agent.claim(ready.id)

    assert gate.agent.complete(ready.id, "unsent", lease=first.lease).state == "ready"
    assert gate.agent.claim(ready.id).key == first.key
    with pytest.raises(Conflict, match="lease"):
        gate.agent.complete(ready.id, "delivered", lease=first.lease)


def test_a_function_that_hangs_reaches_a_person_whatever_its_heartbeats(gate, ready):
    lease = gate.agent.claim(ready.id).lease
    for _ in range(124):
        gate.clock.elapsed_ms += 29_000
        gate.agent.heartbeat(ready.id, lease=lease)

    gate.advance(seconds=4)

    assert gate.now(ready).state == "in_doubt"


def test_doubt_about_an_action_that_has_lost_its_policy_goes_to_the_fallback(gate, ready):
    gate.agent.claim(ready.id)
    gate.start(action="payments.other").advance(minutes=1)

    assert gate.log(ready)[-1]["data"]["person"] == "dana"
