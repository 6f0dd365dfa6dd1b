"""Gatekeeper for the OpenAI Agents SDK. A held effect interrupts the run, as an approval does."""

import asyncio
import json
from typing import Any

import msgspec

from gatekeeper.extras import needing

with needing("openai-agents"):
    from agents import (
        Agent,
        ModelBehaviorError,
        RunResult,
        RunResultStreaming,
        RunState,
        ToolApprovalItem,
    )
    from openai.types.responses import ResponseFunctionToolCall

from gatekeeper.client.clients import AsyncClient, Client
from gatekeeper.integrations._calls import events_of
from gatekeeper.integrations._functions import Tools, actions_of
from gatekeeper.integrations._openai.installer import Installer
from gatekeeper.integrations._openai.run import Notes, keep, key_of, notes_of
from gatekeeper.integrations._openai.tool import gated_tool
from gatekeeper.rules.errors import BadInput

__all__ = ["Guard", "held_effects"]

_NOTES = "gatekeeper"  # their key in the saved RunState, which the SDK ignores


class Guard:
    """Gates `tools` in `agent`, and in the agents that it hands off to or uses as tools.

    `tools` maps a tool's name to its action, or lists names that are both. A held call waits for
    `wait` seconds, or with None until it is decided, before it interrupts the run.
    """

    def __init__(
        self,
        agent: Agent[Any],
        client: Client | AsyncClient,
        tools: Tools,
        *,
        wait: float | None = 0,
    ) -> None:
        self._agent, self._client = agent, client
        Installer(client, actions_of(tools), wait).install(agent)

    def save(self, result: RunResult | RunResultStreaming, **options: Any) -> str:
        """An interrupted run as JSON, with its effects. `options` are `RunState.to_json`'s."""
        notes = msgspec.to_builtins(notes_of(result.context_wrapper))
        return json.dumps(result.to_state().to_json(**options) | {_NOTES: notes})

    async def restore(
        self, saved: str, *, wait: float | None = 0, **options: Any
    ) -> RunState[Any, Agent[Any]]:
        """The state for `Runner` to go on from, once the gate has decided or `wait` has run out.

        What is still held interrupts the run again. `options` are `RunState.from_json`'s.
        """
        try:
            stored = json.loads(saved)
            notes = msgspec.convert(stored.pop(_NOTES, None), Notes | None)
        except (ValueError, TypeError, AttributeError):
            raise BadInput("This is no saved run. Give `restore` what `save` returned.") from None
        state = await RunState.from_json(self._agent, stored, **options)
        context = state._context
        assert context is not None
        keep(notes := notes or notes_of(context), context)
        events_of(self._client, notes.run).restored("resumed")

        async def approve_if_decided(item: ToolApprovalItem) -> None:
            """Approval only lets the tool be invoked. It acts if it then wins the gate's claim."""
            raw = item.raw_item
            gated = gated_tool(item.agent, raw)
            if gated is None or not isinstance(raw, ResponseFunctionToolCall):
                return
            may_ask = _key(raw) in notes.asked or await gated.passes_guardrails(
                context, item.agent, raw
            )
            if may_ask and await gated.is_held(notes, raw, wait):
                return
            try:
                state.approve(item)
            except ModelBehaviorError:
                raise BadInput(
                    "A call in this saved run has been changed since it was saved, so it was not "
                    "run. To change a held call, revise its effect at the gate."
                ) from None

        await asyncio.gather(*map(approve_if_decided, state.get_interruptions()))
        return state


def held_effects(paused: RunResult | RunResultStreaming) -> list[str]:
    """The ids of the effects that a run waits for."""
    asked = notes_of(paused.context_wrapper).asked
    calls = (item.raw_item for item in paused.interruptions)
    keys = (_key(call) for call in calls if isinstance(call, ResponseFunctionToolCall))
    return list(dict.fromkeys(asked[key].effect for key in keys if key in asked))


def _key(call: ResponseFunctionToolCall) -> str:
    return key_of(call.name, call.call_id, call.arguments)
