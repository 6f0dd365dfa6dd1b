"""The decorator. `paid` is the receiver's own store."""

import asyncio
import dataclasses
import datetime
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pydantic
import pytest

import gatekeeper
from gatekeeper import BadInput, Client, Conflict, Held, InDoubt, NotPerformed, Refused, Unavailable
from gatekeeper.rules import life
from tests.support.postgres import free_port
from tests.support.served import eventually

ACTION = "payments.transfer"


@dataclasses.dataclass
class Transfer:
    id: str
    on: datetime.date


class Payee(pydantic.BaseModel):
    name: str


@pytest.fixture
def agent(test_gate):
    return test_gate.client("billing")


@pytest.fixture
def dana(test_gate):
    return test_gate.client("dana", "approver")


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    def pay(invoice: str, amount: Decimal, reference="") -> Transfer:
        paid.append((invoice, amount, reference))
        return Transfer("tr_1", datetime.date(2026, 3, 2))

    return pay


def held(call, *args, **kwargs):
    with pytest.raises(Held) as raised:
        call(*args, **kwargs)
    return raised.value.effect


def test_the_function_runs_once_its_window_has_passed(test_gate, agent, pay, paid):
    began = test_gate.now

    transfer = agent.guard(ACTION)(pay)("A-7", Decimal("0.10"))

    assert test_gate.now - began == datetime.timedelta(minutes=5)
    assert paid == [("A-7", Decimal("0.10"), "")]
    assert transfer.id == "tr_1"


def test_a_reworded_retry_gets_the_first_result_without_running(agent, pay, paid):
    pay = agent.guard(ACTION)(pay)

    assert pay("A-7", 500, "rent") == pay(amount=500.0, invoice="A-7", reference="March rent")
    with pytest.raises(Conflict, match="amount"):
        pay("A-7", 5000)
    assert paid == [("A-7", 500, "rent")]


def test_fifty_threads_make_one_payment_and_all_get_its_result(config, pay, paid):
    (config.parent / "policies/all.yaml").write_text(
        f"{{action: {ACTION}, kind: transfer, identity: [args.invoice], ignore: [args.reference]}}"
    )
    with Client.embedded(config, name="billing") as agent, ThreadPoolExecutor(50) as pool:
        pay = agent.guard(ACTION)(pay)
        transfers = list(pool.map(lambda n: pay("A-7", 500, f"try {n}"), range(50)))

    assert len(paid) == 1
    assert {transfer.id for transfer in transfers} == {"tr_1"}


def test_a_call_that_will_not_wait_is_picked_up_by_the_next(test_gate, agent, pay, paid):
    pay = agent.guard(ACTION, wait=0)(pay)
    with pytest.raises(Held, match="make the same call again later"):
        pay("A-7", 500, "as it was shown")
    assert paid == []

    test_gate.advance(minutes=5)
    pay("A-7", 500, "reworded since")

    assert paid == [("A-7", 500, "as it was shown")]


def test_a_stop_reaches_the_model_with_its_reason(agent, dana, pay, paid):
    effect = held(agent.guard(ACTION, wait=60)(pay), "A-7", 500)
    dana.stop(effect.id, "We paid this by cheque")

    with pytest.raises(Refused, match="We paid this by cheque") as raised:
        agent.guard(ACTION)(pay)("A-7", 500)

    assert pickle.loads(pickle.dumps(raised.value)).effect.state == "stopped"
    assert paid == []


def test_a_persons_revision_is_what_runs_in_the_functions_own_types(agent, dana, paid):
    def pay(invoice, amount: float, to: Payee, on, *notes, **more):
        paid.append((amount, to, on, notes, more))

    call = ("A-7", 500.0, Payee(name="bob"), datetime.date(2026, 3, 2), "a")
    effect = held(agent.guard(ACTION, wait=0)(pay), *call, fee=1.5)
    edits = {"amount": Decimal("450.5"), "to": {"name": "rob"}, "on": "2026-04-01", "notes": ["b"]}
    dana.revise(effect.id, effect.args | edits | {"fee": 0}, digest=effect.digest)

    agent.guard(ACTION)(pay)(*call, fee=1.5)

    assert paid == [(450.5, Payee(name="rob"), datetime.date(2026, 4, 1), ("b",), {"fee": 0})]


@pytest.mark.parametrize(
    "args",
    [
        {"amount": "lots"},
        {"amount": Decimal("0.1000000000000000000001")},
        {"amount": 1, "memo": "x"},
        {},
    ],
    ids=["wrong type", "would be rounded", "unknown argument", "missing argument"],
)
def test_a_revision_that_the_function_cannot_take_exactly_does_not_run(agent, dana, paid, args):
    def pay(invoice, amount: float = 1):
        paid.append(amount)

    effect = held(agent.guard(ACTION, wait=0)(pay), "A-7", 500)
    dana.revise(effect.id, {"invoice": "A-7", **args}, digest=effect.digest)

    with pytest.raises(Refused, match="as it was cleared"):
        agent.guard(ACTION)(pay)("A-7", 500)
    assert paid == []


def test_an_argument_that_is_changed_during_the_hold_runs_as_it_was_shown(agent, paid):
    lines, wait = [500], agent._session.wait

    async def meddle_then_wait(*args):
        lines.append(5000)
        return await wait(*args)

    agent._session.wait = meddle_then_wait
    agent.guard(ACTION)(lambda invoice, lines: paid.append(lines))("A-7", lines)

    assert paid == [[500]]


def test_if_the_function_raises_the_outcome_is_unknown(agent, dana, paid):
    @agent.guard(ACTION)
    def pay(invoice):
        paid.append(invoice)
        raise TimeoutError("https://bank.example.com/?key=sk_secret")

    with pytest.raises(InDoubt, match="Do not try it again") as raised:
        pay("A-7")
    with pytest.raises(InDoubt):
        pay("A-7")

    assert isinstance(raised.value.__cause__, TimeoutError)
    assert "sk_secret" not in repr(dana.list())
    assert paid == ["A-7"]


def test_an_interrupt_goes_on_up_and_leaves_doubt(agent):
    @agent.guard(ACTION)
    def pay(invoice):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pay("A-7")

    assert agent.list()[0].state == "in_doubt"


def test_not_performed_means_failed_so_a_correction_goes_through(agent, paid):
    @agent.guard(ACTION)
    def pay(invoice, to):
        if to != "bob":
            raise NotPerformed(f"No account for {to}")
        paid.append(to)

    with pytest.raises(Refused, match="No account for bbo"):
        pay("A-7", "bbo")
    pay("A-7", "bob")

    assert paid == ["bob"]


def test_if_the_gate_cannot_be_reached_the_function_does_not_run(pay, paid):
    with Client(f"http://127.0.0.1:{free_port()}", "gk_token") as agent:
        pay = agent.guard(ACTION)(pay)
        with pytest.raises(Unavailable, match="cannot be reached"):
            pay("A-7", 500)

    assert paid == []


def test_something_that_answers_200_but_is_no_gate_releases_nothing(bank, pay, paid):
    with Client(bank.url, "gk_token") as agent, agent.context(run="r"):
        pay = agent.guard(ACTION)(pay)
        with pytest.raises(Unavailable, match="not a gate"):
            pay("A-7", 500)

    assert paid == []


def test_a_claim_whose_answer_is_lost_is_never_acted_on(agent, pay, paid):
    claim = agent._session.claim

    async def lose_the_answer(id_):
        await claim(id_)
        raise Unavailable("The connection broke.")

    agent._session.claim = lose_the_answer
    with pytest.raises(InDoubt):
        agent.guard(ACTION)(pay)("A-7", 500)

    assert paid == []


def test_an_agent_that_was_paused_past_its_lease_does_not_act(test_gate, agent, pay, paid):
    claim = agent._session.claim

    async def claim_then_sleep(id_):
        won = await claim(id_)
        await test_gate._rig.advance(3_600_000)
        return won

    agent._session.claim = claim_then_sleep
    with pytest.raises(Refused, match=r"paused.*ask again"):
        agent.guard(ACTION)(pay)("A-7", 500)

    assert paid == []


def test_heartbeats_go_on_while_the_function_blocks(agent, monkeypatch):
    monkeypatch.setattr(life, "CALLER_LEASE_MS", 60)
    heartbeat, beats = agent._session.heartbeat, threading.Semaphore(0)

    async def count(*args, **kwargs):
        await heartbeat(*args, **kwargs)
        beats.release()

    agent._session.heartbeat = count

    assert agent.guard(ACTION)(lambda invoice: all(beats.acquire(timeout=30) for _ in "123"))("A")


@pytest.mark.parametrize(
    "result", [object(), float("nan"), "x" * 300_000], ids=["object", "nan", "huge"]
)
def test_a_result_that_cannot_be_kept_is_still_a_delivery(agent, result):
    pay = agent.guard(ACTION)(lambda invoice: result)

    assert pay("A-7") is result
    assert pay("A-7") is None


@pytest.mark.parametrize("amount", [float("nan"), Decimal("Infinity"), object()])
def test_arguments_that_json_cannot_hold_are_refused(agent, pay, paid, amount):
    with pytest.raises(BadInput):
        agent.guard(ACTION)(pay)("A-7", amount)

    assert (paid, agent.list()) == ([], [])


def test_self_and_skipped_parameters_are_no_part_of_the_act(agent):
    class Books:
        @agent.guard(ACTION, skip=["connection"])
        def pay(self, connection, invoice):
            return connection, gatekeeper.current_effect()

    connection, effect = Books().pay(mine := object(), "A-7")

    assert connection is mine
    assert (effect.args, effect.key) == ({"invoice": "A-7"}, agent.list()[0].key)
    with pytest.raises(RuntimeError):
        gatekeeper.current_effect()


def test_the_context_names_the_run_the_reason_and_a_repeat(agent, dana, pay, paid):
    pay = agent.guard(ACTION, wait=600)(pay)
    pay("A-7", 500)
    [first] = agent.list()

    with agent.context(run="wf-17"), agent.context(repeat_of=first.id, reason="Paid in halves"):
        repeat = held(pay, "A-7", 500)
        dana.approve(repeat.id, digest=repeat.digest)
        pay("A-7", 500)

    assert (first.run, repeat.run, repeat.reason) == ("billing", "wf-17", "Paid in halves")
    assert len(paid) == 2


def test_an_async_function_is_guarded_on_any_event_loop(agent, paid):
    @agent.guard(ACTION)
    async def pay(invoice):
        paid.append(gatekeeper.current_effect().args["invoice"])
        return len(paid)

    assert [asyncio.run(pay(invoice)) for invoice in "ABA"] == [1, 2, 1]
    assert paid == ["A", "B"]


def test_cancelling_an_async_function_mid_act_leaves_doubt(agent):
    async def main():
        acting = asyncio.Event()

        @agent.guard(ACTION)
        async def pay(invoice):
            acting.set()
            await asyncio.Event().wait()

        call = asyncio.create_task(pay("A-7"))
        await acting.wait()
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call

    asyncio.run(main())

    assert agent.list()[0].state == "in_doubt"


def test_what_would_act_after_it_has_returned_cannot_be_guarded(agent):
    def stream(invoice):
        yield invoice

    with pytest.raises(TypeError, match="generator"):
        agent.guard(ACTION)(stream)
    with pytest.raises(TypeError, match="name of an action"):
        agent.guard(stream)


def test_a_plain_function_that_returns_a_coroutine_is_not_taken_for_done(agent, paid):
    async def pay(invoice):
        paid.append(invoice)

    with pytest.raises(InDoubt) as raised:
        agent.guard(ACTION)(lambda invoice: pay(invoice))("A-7")

    assert "async def" in str(raised.value.__cause__)
    assert paid == []


def test_a_claim_that_is_won_as_the_call_is_cancelled_is_handed_back(agent, paid):
    claim, won, cancelled = agent._session.claim, threading.Event(), threading.Event()

    async def slow_answer(id_):
        answer = await claim(id_)
        won.set()
        await asyncio.to_thread(cancelled.wait, 30)
        return answer

    @agent.guard(ACTION)
    async def pay(invoice):
        paid.append(invoice)

    async def main():
        call = asyncio.create_task(pay("A-7"))
        await asyncio.to_thread(won.wait, 30)
        call.cancel()
        await asyncio.wait([call])
        cancelled.set()

    agent._session.claim = slow_answer
    asyncio.run(main())
    eventually(lambda: agent.list()[0].state == "ready")
    assert paid == []

    asyncio.run(pay("A-7"))
    assert paid == ["A-7"]


def test_a_model_that_hides_a_field_from_the_approver_is_refused(agent, paid):
    class Order(pydantic.BaseModel):
        amount: int
        to: str = pydantic.Field("bob", exclude=True)

    with pytest.raises(BadInput, match="Order hides"):
        agent.guard(ACTION)(lambda invoice, order: paid.append(order))(
            "A", Order(amount=5, to="eve")
        )

    assert paid == []


def test_what_a_repeated_function_asks_for_in_its_turn_is_no_repeat(agent, dana):
    def pay(invoice):
        return agent.request(ACTION, {"invoice": f"fee {gatekeeper.current_effect().id}"}).id

    agent.guard(ACTION)(pay)("A-7")
    with agent.context(run="wf-17", repeat_of=agent.list()[0].id):
        repeat = held(agent.guard(ACTION, wait=0)(pay), "A-7")
        dana.approve(repeat.id, digest=repeat.digest)
        fee = agent.get(agent.guard(ACTION)(pay)("A-7"))

    assert (fee.run, fee.repeat_of) == ("wf-17", None)
