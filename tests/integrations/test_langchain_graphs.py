"""Plain graphs: guarded functions in nodes, a `ToolNode`, and every way of recovering."""

import asyncio
import contextlib
import os
import signal
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, RetryPolicy, interrupt

from gatekeeper import Client, InDoubt, Refused
from gatekeeper.integrations._calls import flush
from gatekeeper.integrations._langchain.pause import _shared_by
from gatekeeper.integrations.langchain import (
    GatekeeperMiddleware,
    UsageCallback,
    guard,
    held_effects,
    wait_for_decision,
)
from tests.conformance import elsewhere
from tests.conformance.driver import ACTION, Setting
from tests.conformance.front import Front
from tests.support.langchain import TOKENS, Scripted, asking

THREAD = {"configurable": {"thread_id": "wf-17"}}
ONCE = [("A-7", 500)]


@pytest.fixture
def transfer(story):
    return Setting("", "", story.bank.url, story.directory).pay


def graph_of(node, state=dict, **options):
    builder = StateGraph(state).add_node("only", node, **options)
    return builder.add_edge(START, "only").compile(InMemorySaver())


def on_another_worker(graph):
    _shared_by.cache_clear()
    return graph.invoke(None, THREAD)


def test_an_email_before_a_held_payment_goes_once_though_the_node_runs_again(story, transfer):
    mail = {"action": "mail.send", "kind": "send", "identity": ["args.to"], "remember": "1m"}
    gate, sent = story.start(mail, destination="caller").agent, []

    def node(_):
        guard(gate, "mail.send")(lambda to: sent.append(to))("bob")
        return {"receipt": guard(gate, ACTION)(transfer)("A-7", "bob", 500)}

    graph = graph_of(node)
    graph.invoke({}, THREAD)
    story.advance(minutes=5)  # by when the gate has forgotten the email's identity

    assert on_another_worker(graph) == {"receipt": "tr_A-7"}
    assert (sent, story.bank.payments) == (["bob"], ONCE)


def test_an_amount_that_is_computed_again_is_refused_and_the_approved_one_still_goes(
    story, transfer
):
    pay, amounts = (
        guard(story.start(destination="caller").agent, ACTION)(transfer),
        [500, 5000, 500],
    )
    graph = graph_of(lambda _: {"receipt": pay("A-7", "bob", amounts.pop(0))})
    assert wait_for_decision(story.agent, graph.invoke({}, THREAD))

    with pytest.raises(Refused, match="amount"):
        graph.invoke(None, THREAD)
    assert story.bank.payments == []

    graph.invoke(None, THREAD)
    assert story.bank.payments == ONCE


def test_a_node_s_retry_policy_does_not_pay_again_after_doubt(story, transfer):
    @guard(story.start(destination="caller", hold="0s").agent, ACTION)
    def pay(invoice, to, amount):
        transfer(invoice, to, amount)
        raise TimeoutError

    causes = []

    def note(error):
        return causes.append(type(error.__cause__)) or True

    retry = RetryPolicy(initial_interval=0, jitter=False, max_attempts=2, retry_on=note)
    with pytest.raises(InDoubt):
        graph_of(lambda _: pay("A-7", "bob", 500), retry_policy=retry).invoke({}, THREAD)

    assert (story.bank.payments, causes[0]) == (ONCE, TimeoutError)


def test_an_async_node_is_paused_and_then_told_of_a_stop(story, transfer):
    @guard(story.start(destination="caller").agent, ACTION)
    async def pay(invoice, to, amount):
        return transfer(invoice, to, amount)

    async def node(state):
        try:
            return {"said": await pay(state["invoice"], "bob", 500)}
        except Refused as refusal:
            return {"said": refusal.effect.decision_reason}

    def run(given):
        return asyncio.run(graph.ainvoke(given, THREAD))

    graph = graph_of(node)
    story.dana.stop(*held_effects(run({"invoice": "B-2"})), "Wrong account")
    assert run(None) == {"said": "Wrong account"}

    effect = story.dana.get(*held_effects(run({"invoice": "A-7"})))
    story.dana.approve(effect.id, digest=effect.digest)
    assert (run(None), story.bank.payments) == ({"said": "tr_A-7"}, ONCE)


def test_a_pause_does_not_abandon_a_payment_that_was_gathered_with_it(story, transfer):
    rules = [{"when": "args.amount > 500", "approvals": 1}]

    @guard(story.start(destination="caller", hold="0s", rules=rules).agent, ACTION)
    async def pay(invoice, to, amount):
        await asyncio.sleep(0.2)  # a bank that is slower than the other call's pause
        return transfer(invoice, to, amount)

    async def node(_):
        return {"receipts": await asyncio.gather(pay("B-2", "bob", 900), pay("A-7", "bob", 500))}

    assert held_effects(asyncio.run(graph_of(node).ainvoke({}, THREAD)))

    assert sorted(effect.state for effect in story.dana.list()) == ["delivered", "held"]
    assert story.bank.payments == ONCE


def test_a_guarded_call_within_another_waits_and_leaves_nothing_in_doubt(story, transfer):
    order = {"action": "order.place", "kind": "write", "identity": ["args.invoice"]}
    gate = story.start(order, destination="caller").agent

    @guard(gate, "order.place")
    def place(invoice):
        return guard(gate, ACTION)(transfer)(invoice, "bob", 500)

    assert graph_of(lambda _: {"paid": place("A-7")}).invoke({}, THREAD) == {"paid": "tr_A-7"}
    assert [effect.state for effect in story.dana.list()] == ["delivered", "delivered"]


def test_the_application_s_own_interrupt_is_left_to_it(story, transfer):
    pay = guard(story.start(destination="caller").agent, ACTION)(transfer)
    graph = graph_of(lambda _: {"receipt": pay("A-7", "bob", interrupt("How much?"))})

    assert not wait_for_decision(story.agent, graph.invoke({}, THREAD))
    assert wait_for_decision(story.agent, graph.invoke(Command(resume=500), THREAD))
    graph.invoke(None, THREAD)

    assert story.bank.payments == ONCE


def test_a_task_of_the_functional_api_is_paused_and_knows_its_effect(story, transfer):
    gate = story.start(destination="caller", approvals=1, expire="1h").agent

    @task
    def pay(invoice):
        return guard(gate, ACTION)(transfer)(invoice, "bob", 500)

    @entrypoint(checkpointer=InMemorySaver())
    def workflow(invoice):
        return pay(invoice).result()

    assert held_effects(workflow.invoke("A-7", THREAD))
    story.advance(hours=1)

    with pytest.raises(Refused, match="It expired unsent"):
        on_another_worker(workflow)


def test_outside_a_graph_a_guarded_function_waits(story, transfer):
    pay = guard(story.start(destination="caller").agent, ACTION)(transfer)

    assert (pay("A-7", "bob", 500), story.clock.elapsed_ms) == ("tr_A-7", 300_000)


def test_a_plain_tool_node_takes_the_middleware_s_hooks(story, transfer):
    @tool
    def pay(invoice: str, to: str, amount: int) -> str:
        """Pay an invoice."""
        return transfer(invoice, to, amount)

    gating = GatekeeperMiddleware(story.start(destination="caller").agent, {"pay": ACTION})
    tools = ToolNode([pay], wrap_tool_call=gating.wrap_tool_call, handle_tool_errors=True)
    calls = [
        {"name": "pay", "args": {"invoice": invoice, "to": "bob", "amount": 500}, "id": invoice}
        for invoice in ("A-7", "B-2")
    ]
    graph = graph_of(tools, MessagesState)

    result = graph.invoke({"messages": [AIMessage("", tool_calls=calls)]}, THREAD)
    assert story.bank.payments == []
    while wait_for_decision(story.agent, result):
        result = graph.invoke(None, THREAD)

    assert sorted(story.bank.payments) == [*ONCE, ("B-2", 500)]
    assert all(f"tr_{m.tool_call_id}" in m.content for m in result["messages"][1:])


def test_a_plain_graph_s_tokens_are_reported_under_its_thread(story):
    async def node(_):
        return {"said": (await Scripted().ainvoke(asking()["messages"])).content}

    config = THREAD | {"callbacks": [UsageCallback(story.start().agent)]}
    asyncio.run(graph_of(node).ainvoke({}, config))
    flush(story.agent)

    [event] = [record["content"] for record in story.log() if record["type"] == "event"]
    assert (event["type"], event["run"], event["tokens"]) == ("usage", "wf-17", TOKENS)


def test_the_wait_rides_out_an_outage_that_came_before_any_effect(story, transfer, monkeypatch):
    monkeypatch.setattr("gatekeeper.integrations._langchain.wait._AFTER_AN_OUTAGE_SECONDS", 0)
    front = Front(story.start(destination="caller", hold="0s"))
    with contextlib.closing(front), Client(front.url, front.token) as gate:
        graph = graph_of(lambda _: {"receipt": guard(gate, ACTION)(transfer)("A-7", "bob", 500)})
        front.down = True
        paused = graph.invoke({}, THREAD)
        assert (held_effects(paused), wait_for_decision(gate, paused, timeout=0.05)) == ([], False)

        with ThreadPoolExecutor(1) as pool:
            waiting = pool.submit(wait_for_decision, gate, paused)
            front.down = False
            assert waiting.result()
        assert graph.invoke(None, THREAD) == {"receipt": "tr_A-7"}


class Lagging(SqliteSaver):
    """The process dies before any checkpoint after the input's has been written."""

    def put(self, config, checkpoint, metadata, versions):
        return (
            super().put(config, checkpoint, metadata, versions) if metadata["step"] < 1 else config
        )

    def put_writes(self, *_, **__):
        """These lag too."""


@contextlib.contextmanager
def paying(setting, *, gated, way, dying=False):
    """A model that words its call anew each time, a payment, and a last step."""

    def transfer(invoice, to, amount, reference):
        return setting.pay(invoice, to, amount)

    def model(_):
        return {"invoice": "A-7", "to": "bob", "amount": 500, "reference": uuid.uuid4().hex}

    def pay(args):
        return {"receipt": (guard(gate, ACTION)(transfer) if gated else transfer)(**args)}

    def finish(state):
        return os.kill(os.getpid(), signal.SIGKILL) if dying else state

    def all_in_one(state):
        return finish(pay(model(state)))

    steps = [all_in_one] if way == "one node" else [model, pay, finish]
    builder = StateGraph(dict).add_sequence(steps).add_edge(START, steps[0].__name__)
    kind = Lagging if dying and way == "slow checkpoint" else SqliteSaver
    with (
        Client(setting.gate_url, setting.token) as gate,
        kind.from_conn_string(str(setting.directory / "graph.db")) as saver,
    ):
        yield builder.compile(saver)


def die_after_paying(setting, gated, way):
    durability = {"slow checkpoint": "async", "exit durability": "exit", "one node": "sync"}[way]
    with paying(setting, gated=gated, way=way, dying=True) as graph:
        graph.invoke({}, THREAD, durability=durability)


@pytest.mark.parametrize(("gated", "payments"), [(False, ONCE * 2), (True, ONCE)])
@pytest.mark.parametrize(
    "way", ["slow checkpoint", "exit durability", "one node", "input sent again", "rewind"]
)
def test_each_way_of_recovering_pays_twice_alone_and_once_behind_the_gate(
    story, way, gated, payments
):
    with contextlib.closing(Front(story.start(destination="caller", hold="0s"))) as front:
        setting = Setting(front.url, front.token, story.bank.url, story.directory)
        if way not in ("input sent again", "rewind"):
            elsewhere.run(die_after_paying, setting, gated, way)
        with paying(setting, gated=gated, way=way) as graph:
            if not story.bank.payments:
                graph.invoke({}, THREAD)
            assert story.bank.payments == ONCE

            if way == "rewind":
                start = next(s for s in graph.get_state_history(THREAD) if s.next == ("model",))
                ended = graph.invoke(None, start.config)
            else:
                ended = graph.invoke(None if graph.get_state(THREAD).next else {}, THREAD)

    assert (ended, story.bank.payments) == ({"receipt": "tr_A-7"}, payments)
