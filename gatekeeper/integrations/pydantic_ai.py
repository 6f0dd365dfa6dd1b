"""Gatekeeper for Pydantic AI. A held effect defers its call, and the run ends until resumed."""

from typing import Any

from gatekeeper.extras import needing

with needing("pydantic-ai"):
    from pydantic_ai import (
        AbstractToolset,
        ApprovalRequired,
        CallDeferred,
        CallToolsNode,
        DeferredToolRequests,
        ModelResponse,
        RunContext,
        ToolApproved,
        ToolCallPart,
        ToolDefinition,
    )
    from pydantic_ai.capabilities import (
        AbstractCapability,
        AgentNode,
        CapabilityOrdering,
        WrapToolExecuteHandler,
    )
    from pydantic_ai.models import ModelRequestContext

from gatekeeper.client import loop
from gatekeeper.client.clients import AsyncClient, Client
from gatekeeper.client.session import can_act
from gatekeeper.integrations._calls import events_of
from gatekeeper.integrations._functions import Tools, actions_of
from gatekeeper.integrations._pydantic.run import (
    FRAME,
    METADATA,
    OWN,
    Frame,
    Paused,
    explain_what_was_left,
    held_in,
    note,
    response_with,
)
from gatekeeper.integrations._pydantic.toolset import GatedToolset
from gatekeeper.rules.errors import GatekeeperError, Unavailable

__all__ = ["GatekeeperCapability", "held_effects"]


class GatekeeperCapability(AbstractCapability[Any]):
    """Gates `tools`, which maps a tool's name to its action, or lists names that are both.

    A held call waits for `wait` seconds, or with None until it is decided, before it is deferred.
    """

    def __init__(
        self, client: Client | AsyncClient, tools: Tools, *, wait: float | None = 0
    ) -> None:
        self._client, self._actions, self._wait = client, actions_of(tools), wait

    @classmethod
    def get_serialization_name(cls) -> None:
        """A client cannot be written in an agent's spec."""

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        if isinstance(toolset, GatedToolset):  # each would report the run's tokens
            raise ValueError("An agent takes one GatekeeperCapability. Name all its tools in that.")
        return GatedToolset(toolset, self._client, self._actions, self._wait, set())

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        explain_what_was_left(request_context.messages, self._actions)
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        events = events_of(self._client, _run(ctx))
        events.usage(response.usage.total_tokens, model=response.model_name)
        return response

    async def before_node_run(
        self, ctx: RunContext[Any], *, node: "AgentNode[Any]"
    ) -> "AgentNode[Any]":
        """On a resume, each held call is made again, whatever result was supplied for it."""
        if not isinstance(node, CallToolsNode) or node.model_response.run_id in (None, ctx.run_id):
            return node
        events = events_of(self._client, _run(ctx))
        events.restored("resumed", checkpoint=node.model_response.run_id)
        if (results := node.tool_call_results) is not None:
            for call_id in held_in(node.model_response):
                if results.get(call_id) != "skip":  # which marks a call that has its answer
                    results[call_id] = ToolApproved()
        return node

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        outer, id_ = FRAME.get(), call.tool_call_id
        held = outer.held if outer else dict(held_in(response_with(ctx, id_)).get(id_, {}))
        frame = Frame(_run(ctx), id_, outer.call if outer else None, held)
        token, ok = FRAME.set(frame), None
        try:
            if outer is None:
                await self._pause_while_subagents_are_held(frame)
            result, ok = await handler(args), True
        except (CallDeferred, ApprovalRequired) as deferral:
            if outer is None and isinstance(deferral, Paused):
                note(ctx, frame)
            raise
        except Exception:
            ok = False
            raise
        finally:
            FRAME.reset(token)
            if ok is not None and call.tool_name not in self._actions:
                events = events_of(self._client, frame.run)
                events.tool(call.tool_name, id_, ok=ok, parent=frame.parent)
        return result

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> None:
        """In a subagent, a held call defers the call that ran the subagent."""
        if FRAME.get() and (held := _held(requests)):
            raise Paused(held_effects(requests), " ".join(about["message"] for about in held))

    async def _pause_while_subagents_are_held(self, frame: Frame) -> None:
        """A subagent starts again from its prompt, so it is not run only to be held again."""
        ids = [id_ for key, id_ in frame.held.items() if key != OWN]
        for index, id_ in enumerate(ids):
            try:
                effect = await loop.wait_for(self._client._session.wait(id_, self._wait))
            except Unavailable as error:
                raise Paused(ids[index:], error.message) from None
            except GatekeeperError:  # the subagent has a token of its own, and must ask for itself
                continue
            if not can_act(effect):
                raise Paused(ids[index:], effect.message)


def held_effects(paused: Any) -> list[str]:
    """The ids of the effects that a run waits for. `paused` is its result, or its output."""
    requests = getattr(paused, "output", paused)
    held = _held(requests) if isinstance(requests, DeferredToolRequests) else ()
    return list(dict.fromkeys(id_ for about in held for id_ in about["effects"]))


def _held(requests: DeferredToolRequests) -> list[dict[str, Any]]:
    return [about[METADATA] for about in requests.metadata.values() if METADATA in about]


def _run(ctx: RunContext[Any]) -> str | None:
    return outer.run if (outer := FRAME.get()) else ctx.conversation_id
