"""A coding agent's call, from the hook before it to the hook after it."""

import asyncio
import json

from gatekeeper import AsyncClient, State
from gatekeeper.integrations._hook.claims import ClaimFile, keep
from gatekeeper.rules import life
from tests.hook.conftest import PAY
from tests.support.served import eventually


def events(agent):
    return sorted(r["content"]["type"] for r in agent.story.log() if r["type"] == "event")


def findings(agent):
    return [finding["check"] for finding in agent.story.call("findings")["items"]]


def test_a_call_is_blocked_while_held_then_runs_once(agent):
    assert "until 2026-03-02T10:05:00Z" in agent.attempt(agent.call())
    agent.story.advance(minutes=5)

    assert agent.attempt(agent.call()) is None
    again = agent.attempt(agent.call())

    assert agent.ran == [PAY]
    assert "already done" in again
    assert "tr_1" in again
    assert (agent.effect.state, agent.effect.run) == (State.DELIVERED, "session-1")
    assert ("executed" in events(agent), findings(agent)) == (True, [])
    assert list(agent.claims.iterdir()) == []


def test_a_hook_that_waits_hears_of_an_approval_or_a_stop(agent):
    first = agent.waiting()
    agent.story.dana.approve(agent.effect.id, digest=agent.effect.digest)
    assert agent.end(first) is None

    second = agent.waiting("pay B-2 70")
    agent.story.dana.stop(agent.effect.id, "Wrong account")
    assert "stopped by dana at 2026-03-02T10:00:00Z (Wrong account)" in agent.end(second)


def test_of_two_agents_that_wait_for_the_same_call_one_goes_on(agent):
    hooks = [agent.waiting(), agent.waiting()]

    agent.story.advance(minutes=5)

    assert [agent.end(hook) for hook in hooks].count(None) == 1


def test_a_read_goes_on_to_the_agents_own_permissions_and_an_unnamed_tool_does_not(agent):
    assert agent.attempt(agent.call("look", tool="Read")) is None
    assert 'No policy names "Write"' in agent.attempt(agent.call("scribble", tool="Write"))
    assert agent.hook("SessionStart", {"session_id": "session-1"}, source="resume") is None

    assert agent.ran == ["look"]
    assert events(agent) == ["executed", "restored", "tool_call"]


def test_after_a_revision_only_the_revised_call_runs(agent):
    def call(amount):
        return agent.call(f"pay {amount}", tool="mcp__bank__pay", invoice="A-7")

    action = "--action=payments.transfer"
    agent.attempt(call(500), action)
    revised = {"command": "pay 50", "invoice": "A-7"}
    agent.story.dana.revise(agent.effect.id, revised, digest=agent.effect.digest)
    agent.story.advance(minutes=5)

    told = agent.attempt(call(500), action)
    agent.attempt(call(50), action)

    assert 'dana revised it first. Make it again with exactly {"command":"pay 50"}' in told
    assert agent.ran == ["pay 50"]


def test_a_revision_just_before_the_claim_blocks_the_call_that_was_looked_at(agent):
    call, action = agent.call(invoice="A-7"), "--action=payments.transfer"
    agent.attempt(call, action)
    agent.story.advance(minutes=5)

    def revise():
        effect = agent.effect
        agent.story.dana.revise(effect.id, effect.args | {"command": "pay 5"}, digest=effect.digest)
        agent.story.advance(minutes=5)

    agent.front.before_claim = revise

    assert "dana revised it first" in (agent.attempt(call, action) or "it was let through")
    assert (agent.ran, agent.effect.state) == ([], State.READY)


def test_a_release_in_one_directory_is_none_in_another(agent):
    agent.released()

    assert '"_cwd"' in agent.attempt(agent.call(cwd="/elsewhere"))
    assert agent.ran == []


def test_an_intended_repeat_goes_through_a_person(agent):
    agent.attempt(agent.released())
    assert "end the command with the comment" in agent.attempt(agent.call())
    repeat = f"{PAY} # repeat_of={agent.effect.id}"

    assert "deliberate repeat" in agent.attempt(agent.call(repeat))
    agent.story.dana.approve(agent.effect.id, digest=agent.effect.digest)
    agent.attempt(agent.call(repeat))

    assert agent.ran == [PAY, repeat]


def test_a_call_that_fails_is_in_doubt_and_is_not_let_through_again(agent):
    call = agent.released()
    assert agent.before(call) is None

    assert "unknown whether" in agent.hook("PostToolUseFailure", call, error="Exit code 1")
    assert "unknown whether" in agent.attempt(agent.call())
    assert agent.ran == []


def test_a_call_that_the_agent_itself_denies_is_handed_back(agent):
    call = agent.released()
    assert agent.before(call) is None

    agent.hook("PermissionDenied", call, reason="Too risky")

    assert agent.effect.state is State.READY


def test_with_no_report_it_falls_into_doubt_which_a_late_one_settles(agent):
    call = agent.released()
    assert agent.before(call) is None
    assert "let through earlier" in agent.attempt(agent.call())
    agent.story.advance(minutes=11)
    assert agent.effect.state is State.IN_DOUBT

    agent.hook("PostToolUse", call, tool_response="tr_1")

    assert (agent.effect.state, agent.effect.result) == (State.DELIVERED, "tr_1")


def test_a_tool_may_outlast_its_lease_but_not_for_ever(agent, monkeypatch):
    def lease_ends():
        [(document,)] = agent.story.sql("select document from effects")
        return json.loads(document)["attempt"]["lease_until_ms"]

    monkeypatch.setattr(life, "CALLER_LEASE_MS", 600)
    assert agent.before(agent.released()) is None
    for _ in range(3):
        before = lease_ends()
        agent.story.advance(milliseconds=400)
        eventually(lambda before=before: lease_ends() > before, "a heartbeat")
    assert agent.effect.state is State.SENDING

    [claim] = agent.claims.iterdir()
    with_a_limit = keep(AsyncClient(agent.front.url, agent.front.token), ClaimFile(claim), 0.1)
    asyncio.run(asyncio.wait_for(with_a_limit, 30))


def test_a_gated_call_that_ran_uncleared_is_a_finding(agent):
    call = agent.released()
    assert agent.before(call) is None

    agent.hook("PostToolUse", call | {"tool_input": {"command": "pay A-7 5000"}})

    assert findings(agent) == ["bypass"]
    assert agent.effect.state is State.SENDING
