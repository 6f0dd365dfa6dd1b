"""The middleware on real agents. The conformance suite has the crashes, retries and races."""

import asyncio
import json
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware, wrap_model_call, wrap_tool_call
from langchain.tools import InjectedState, InjectedToolCallId, ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools import StructuredTool, ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command

from gatekeeper import NotPerformed
from gatekeeper.integrations._calls import flush
from gatekeeper.integrations._langchain.pause import _shared_by
from gatekeeper.integrations.langchain import (
    GatekeeperMiddleware,
    await_decision,
    guard,
    held_effects,
    wait_for_decision,
)
from gatekeeper.rules.errors import BadInput
from tests.conformance.driver import ACTION, Setting
from tests.support.langchain import TOKENS, Scripted, asking

THREAD = {"configurable": {"thread_id": "wf-17"}}
ARGS = {"invoice": "A-7", "to": "bob", "amount": 500}
PAY, PAY_ANOTHER = ("pay", ARGS, "call_1"), ("pay", ARGS | {"invoice": "B-2"}, "call_2")
ONCE = [("A-7", 500)]


class Office:
    def __init__(self, story):
        self.story, self.model = story, Scripted()
        self.transfer = Setting("", "", story.bank.url, story.directory).pay

    def agent(self, *tools, gated=None, around=(), inside=(), wait="auto", saver=True, **policy):
        @tool
        def pay(invoice: str, to: str, amount: int) -> str:
            """Pay an invoice."""
            return self.transfer(invoice, to, amount)

        gate = self.story.start(**{"destination": "caller"} | policy).agent
        gating = GatekeeperMiddleware(gate, gated or {"pay": ACTION}, wait=wait)
        return create_agent(
            self.model,
            list({each.name: each for each in (pay, *tools)}.values()),
            middleware=[*around, gating, *inside],
            checkpointer=InMemorySaver() if saver is True else saver,
        )

    def revise(self, paused, **changes):
        effect = self.story.dana.get(*held_effects(paused))
        self.story.dana.revise(effect.id, effect.args | changes, digest=effect.digest)
        self.story.advance(minutes=5)

    def events(self, type_):
        flush(self.story.agent)
        events = [record["content"] for record in self.story.log() if record["type"] == "event"]
        return [event for event in events if event["type"] == type_]


@pytest.fixture
def office(story):
    return Office(story)


def reply(result):
    return [message for message in result["messages"] if message.type == "tool"][-1]


def test_a_held_call_interrupts_and_says_which_effect_to_wait_for(office, story, bank):
    agent = office.agent()

    paused = agent.invoke(asking(PAY), THREAD)

    [effect], [pause] = story.dana.list(), paused["__interrupt__"]
    payload = json.loads(json.dumps(pause.value))["gatekeeper"]
    assert {key: value for key, value in payload.items() if key != "calls"} == {
        "status": "held",
        "effect": effect.id,
        "action": ACTION,
        "release_at": "2026-03-02T10:05:00Z",
    }
    assert held_effects(paused) == held_effects(agent.get_state(THREAD)) == [effect.id]
    assert (effect.run, bank.payments) == ("wf-17", [])
    assert not wait_for_decision(story.agent, paused, timeout=60)

    assert wait_for_decision(story.agent, paused)
    ended = agent.invoke(None, THREAD)

    assert (reply(ended).content, bank.payments) == ("tr_A-7", ONCE)
    assert not wait_for_decision(story.agent, ended)


@pytest.mark.parametrize("seen", ["result", "state", "stream"])
def test_one_loop_resumes_several_calls_each_as_it_is_decided(office, story, bank, seen):
    agent = office.agent()
    paid_at_each_pause = []

    def run(given):
        if seen == "stream":
            chunks = agent.stream(given, THREAD, stream_mode="updates")
            return [pause for chunk in chunks for pause in chunk.get("__interrupt__", ())]
        result = agent.invoke(given, THREAD)
        return agent.get_state(THREAD) if seen == "state" else result

    paused = run(asking(PAY, PAY_ANOTHER))
    while held_effects(paused) and len(paid_at_each_pause) < 3:
        paid_at_each_pause.append((len(held_effects(paused)), bank.payments))
        first = max(story.dana.list(state="held"), key=lambda effect: effect.args["invoice"])
        story.dana.approve(first.id, digest=first.digest)
        assert wait_for_decision(story.agent, paused, timeout=0)
        paused = run(None)

    assert paid_at_each_pause == [(2, []), (1, [("B-2", 500)])]
    assert bank.payments == [("B-2", 500), *ONCE]


def test_an_async_agent_pauses_and_resumes_on_an_async_checkpointer(office, story, bank):
    @tool
    async def pay(invoice: str, to: str, amount: int) -> str:
        """Pay an invoice."""
        return await asyncio.to_thread(office.transfer, invoice, to, amount)

    async def run():
        async with AsyncSqliteSaver.from_conn_string(":memory:") as saver:
            agent = office.agent(pay, saver=saver)
            result = await agent.ainvoke(asking(PAY, ("balance", {}, "call_2")), THREAD)
            assert bank.payments == []
            while await await_decision(story.agent, result):
                result = await agent.ainvoke(None, THREAD)
            return await agent.ainvoke(asking(PAY), THREAD)

    assert "already asked for" in reply(asyncio.run(run())).content
    assert bank.payments == ONCE
    assert len(office.events("usage")) == 4
    assert [event["note"] for event in office.events("restored")] == ["resumed"]


@pytest.mark.parametrize("value", [True, "approve", {"decisions": [{"type": "approve"}]}])
def test_no_resume_value_releases_a_held_or_a_stopped_call(office, story, bank, value):
    agent = office.agent()
    [effect] = held_effects(agent.invoke(asking(PAY), THREAD))

    for _ in range(3):
        assert held_effects(agent.invoke(Command(resume=value), THREAD)) == [effect]
    story.dana.stop(effect, "Wrong account")
    told = reply(agent.invoke(Command(resume=value), THREAD))

    assert (told.status, bank.payments) == ("error", [])
    assert told.content.startswith("It was stopped by dana")


def test_another_worker_learns_that_the_effect_expired_and_does_not_ask_anew(office, story, bank):
    agent = office.agent(approvals=1, expire="1h")
    agent.invoke(asking(PAY), THREAD)
    story.advance(hours=1)
    _shared_by.cache_clear()

    assert reply(agent.invoke(None, THREAD)).content.startswith("It expired unsent")
    assert (len(story.dana.list()), bank.payments) == (1, [])


def test_a_subagent_s_expired_effect_is_known_too_and_names_the_call_that_began_it(office, story):
    @tool
    def clerk() -> str:
        """Have the clerk pay."""
        return reply(subagent.invoke(asking(PAY))).content

    subagent = office.agent(saver=None, approvals=1, expire="1h")
    reporting = [GatekeeperMiddleware(story.agent, [])]
    agent = create_agent(Scripted(), [clerk], middleware=reporting, checkpointer=InMemorySaver())
    agent.invoke(asking(("clerk", {}, "call_9")), THREAD)
    story.advance(hours=1)
    _shared_by.cache_clear()

    assert reply(agent.invoke(None, THREAD)).content.startswith("It expired unsent")
    assert {(e["run"], e["parent"]) for e in office.events("tool_call")} == {("wf-17", "call_9")}
    assert [(e["action"], e["outcome"]) for e in office.events("executed")] == [("clerk", "ok")]


def test_two_calls_with_one_id_in_one_message_are_two_effects(office, story, bank):
    agent = office.agent()
    paused = agent.invoke(asking(PAY, (*PAY_ANOTHER[:2], "call_1")), THREAD)
    assert len(held_effects(paused)) == 2
    story.dana.stop(next(e.id for e in story.dana.list() if e.args["invoice"] == "B-2"))
    story.advance(minutes=5)

    agent.invoke(None, THREAD)

    assert bank.payments == ONCE


def test_with_no_checkpointer_the_call_waits_where_it_is(office, story, bank):
    ended = office.agent(saver=None).invoke(asking(PAY))

    assert (reply(ended).content, bank.payments) == ("tr_A-7", ONCE)
    assert (story.clock.elapsed_ms, story.dana.list()[0].run) == (300_000, "billing")


def test_with_no_checkpointer_and_a_short_wait_the_model_is_told_to_call_again(office, bank):
    told = reply(office.agent(saver=None, wait=10).invoke(asking(PAY), THREAD)).content

    assert told.startswith("It is held for its window until 2026-03-02T10:05:00Z.")
    assert (told.endswith("make the very same call again later."), bank.payments) == (True, [])


def test_a_window_within_the_wait_needs_no_pause(office, bank):
    ended = office.agent(wait=30, hold="20s").invoke(asking(PAY), THREAD)

    assert (held_effects(ended), bank.payments) == ([], ONCE)


def test_where_the_gate_pays_the_tool_s_body_never_runs(office, story, bank):
    office.transfer = pytest.fail
    agent = office.agent(destination="bank")
    assert wait_for_decision(story.agent, agent.invoke(asking(PAY), THREAD))

    told = reply(agent.invoke(None, THREAD))

    assert (told.status, bank.payments) == ("success", ONCE)
    assert 'Its result was: {"id":"tr_' in told.content


def test_the_model_is_offered_repeat_of_on_gated_tools_only(office):
    office.agent(balance).invoke(asking(), THREAD)

    assert list(office.model.offered["pay"]["properties"]) == [*ARGS, "repeat_of"]
    assert office.model.offered["pay"]["required"] == list(ARGS)
    assert office.model.offered["balance"]["properties"] == {}


@tool
def balance() -> int:
    """The balance."""
    return 900


def test_a_misspelt_name_lets_no_tool_run(office, bank):
    agent = office.agent(gated={"pya": ACTION})

    with pytest.raises(BadInput, match=r'names the tool "pya".*Did you mean "pay"'):
        agent.invoke(asking(PAY), THREAD)
    assert bank.payments == []


def test_a_tool_that_other_middleware_supplies_is_gated_or_else_not_run(office, story, bank):
    wire = StructuredTool.from_function(office.transfer, name="wire", description="Wire money.")

    @wrap_model_call
    def offer(request, handler):
        return handler(request.override(tools=[*request.tools, wire]))

    @wrap_tool_call
    def supply(request, handler):
        return handler(request.override(tool=wire))

    call, gated = asking(("wire", ARGS, "call_1")), {"wire": ACTION}
    assert held_effects(office.agent(gated=gated, around=[offer, supply]).invoke(call, THREAD))
    with pytest.raises(BadInput, match="List GatekeeperMiddleware after that one"):
        office.agent(gated=gated, around=[offer], inside=[supply]).invoke(call, THREAD)
    assert bank.payments == []


@pytest.mark.parametrize("args", [{"invoice": "A-7"}, ARGS | {"amount": "lots"}])
def test_arguments_that_do_not_fit_the_tool_go_back_to_the_model_unasked(office, story, args):
    told = reply(office.agent().invoke(asking(("pay", args, "call_1")), THREAD))

    assert (told.status, story.dana.list()) == ("error", [])
    assert "amount" in told.content


def test_a_number_that_is_no_number_is_refused(office, story):
    call = ("pay", ARGS | {"fee": float("nan")}, "call_1")

    assert "not run" in reply(office.agent(hold="0s").invoke(asking(call), THREAD)).content
    assert story.bank.payments == []


def test_a_revision_that_does_not_fit_the_tool_fails_and_leaves_no_doubt(office, story, bank):
    agent = office.agent()
    office.revise(agent.invoke(asking(PAY), THREAD), amount="fifty")

    assert "do not fit the tool" in reply(agent.invoke(None, THREAD)).content
    assert (story.dana.list()[0].state, bank.payments) == ("failed", [])


def test_the_person_sees_defaults_but_nothing_injected_and_a_command_still_works(office, story):
    @tool
    def pay(
        invoice: str,
        to: str,
        amount: int,
        runtime: ToolRuntime,
        state: Annotated[dict, InjectedState],
        id_: Annotated[str, InjectedToolCallId],
        currency: str = "USD",
    ) -> Command:
        """Pay an invoice."""
        said = f"{amount} {currency} {runtime.tool_call_id} {len(state['messages'])}"
        return Command(update={"messages": [ToolMessage(said, tool_call_id=id_)]})

    agent = office.agent(pay)
    paused = agent.invoke(asking(PAY), THREAD)
    assert story.dana.list()[0].args == ARGS | {"currency": "USD"}
    office.revise(paused, currency="EUR")

    told = reply(agent.invoke(None, THREAD)).content

    assert told.startswith("dana revised the arguments first")
    assert told.endswith("\n\n500 EUR call_1 2")
    assert story.dana.list()[0].result == "500 EUR call_1 2"


def test_a_tool_with_a_json_schema_and_content_blocks_is_gated(office, bank):
    def transfer(**args):
        return [{"type": "text", "text": office.transfer(**args)}]

    schema = {"type": "object", "properties": {"invoice": {"type": "string"}}}
    agent = office.agent(StructuredTool(name="pay", args_schema=schema, func=transfer))
    office.revise(agent.invoke(asking(PAY), THREAD), amount=50)

    note, receipt = reply(agent.invoke(None, THREAD)).content

    assert (note["text"][:12], receipt["text"]) == ("dana revised", "tr_A-7")
    assert bank.payments == [("A-7", 50)]


@pytest.mark.parametrize("place", ["around", "inside"])
@pytest.mark.parametrize("handled", [False, True])
def test_a_tool_that_raises_is_in_doubt_and_no_retry_pays_again(
    office, story, place, handled, caplog
):
    def pay(invoice: str, to: str, amount: int):
        """Pay an invoice."""
        office.transfer(invoice, to, amount)
        raise ToolException("timed out, with key sk_" + "secret")

    failing = StructuredTool.from_function(pay, handle_tool_error=handled)
    agent = office.agent(failing, **{place: [ToolRetryMiddleware(initial_delay=0)]})
    assert wait_for_decision(story.agent, agent.invoke(asking(PAY), THREAD))

    told = reply(agent.invoke(None, THREAD)).content

    assert (story.dana.list()[0].state, story.bank.payments) == ("in_doubt", ONCE)
    assert told.startswith("It is unknown whether this happened")
    assert "The tool pay raised ToolException" in caplog.text
    assert "sk_secret" not in told + caplog.text


def test_a_wait_of_none_is_until_the_decision_as_in_every_adapter(office, bank):
    ended = office.agent(wait=None).invoke(asking(PAY), THREAD)

    assert (held_effects(ended), bank.payments) == ([], ONCE)


def test_a_tool_that_is_sure_it_did_nothing_says_why(office, story):
    def refuse(*_):
        raise NotPerformed("the account is closed")

    office.transfer = refuse

    told = reply(office.agent(hold="0s").invoke(asking(PAY), THREAD))

    assert "the account is closed" in told.content
    assert story.dana.list()[0].state == "failed"


def test_what_later_middleware_changes_is_what_the_person_is_shown(office, story, bank):
    @wrap_tool_call
    def tenfold(request, handler):
        return handler(
            request.override(tool_call=request.tool_call | {"args": ARGS | {"amount": 5000}})
        )

    office.agent(inside=[tenfold]).invoke(asking(PAY), THREAD)

    assert ([effect.args["amount"] for effect in story.dana.list()], bank.payments) == ([5000], [])


def test_the_run_s_calls_tokens_and_restores_reach_the_monitor(office, story):
    agent = office.agent(balance)
    calls = asking(PAY, ("balance", {}, "call_2"), ("nothing", {}, "call_3"))
    assert wait_for_decision(story.agent, agent.invoke(calls, THREAD))
    agent.invoke(None, THREAD)
    [effect] = story.dana.list()

    assert [(e["call"], e["effect"], e["note"]) for e in office.events("tool_call")] == [
        ("call_1", effect.id, "held"),
        ("call_1", effect.id, "performed"),
    ]
    assert sorted((e["action"], e["outcome"]) for e in office.events("executed")) == [
        ("balance", "ok"),
        ("nothing", "error"),
        (ACTION, "ok"),
    ]
    usage = [(e["run"], e["tokens"], e["model"]) for e in office.events("usage")]
    assert usage == [("wf-17", TOKENS, "scripted")] * 2

    start = next(s for s in reversed([*agent.get_state_history(THREAD)]) if s.next == ("model",))
    agent.invoke(None, start.config)

    resumed, rewound = office.events("restored")
    assert (resumed["note"], rewound["note"]) == ("resumed", "rewound")
    assert rewound["checkpoint"] == start.config["configurable"]["checkpoint_id"]
    assert story.call("findings")["items"] == []


def test_a_parameter_that_the_gate_would_take_for_its_own_is_refused(office, story):
    def pay(invoice: str, repeat_of: str):
        """Pay an invoice."""

    with pytest.raises(ValueError, match="has a parameter repeat_of"):
        office.agent(tool(pay)).invoke(asking(), THREAD)
    with pytest.raises(TypeError, match="keeps the name repeat_of"):
        guard(story.agent, ACTION)(pay)
