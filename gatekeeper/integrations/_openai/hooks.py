"""A guarded agent's hooks. They report the run's events, and call the hooks that it had before."""

from typing import Any, cast

from agents import (
    Agent,
    AgentHookContext,
    AgentHooks,
    FunctionTool,
    ModelResponse,
    RunContextWrapper,
    Tool,
    ToolApprovalItem,
    TResponseInputItem,
    default_tool_error_function,
)
from openai.types.responses import ResponseFunctionToolCall

from gatekeeper.client import loop
from gatekeeper.integrations._calls import AnyClient, events_of
from gatekeeper.integrations._functions import read_arguments
from gatekeeper.integrations._openai.run import LATEST_CALLS, PARENT, notes_of
from gatekeeper.integrations._openai.tool import Gated, gated_tool
from gatekeeper.rules.errors import BadInput, GatekeeperError

_Context = RunContextWrapper[Any]


class Hooks(AgentHooks[Any]):
    def __init__(self, client: AnyClient, before: AgentHooks[Any] | None) -> None:
        self._client, self._before = client, before or AgentHooks[Any]()

    async def on_llm_start(
        self,
        context: _Context,
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[TResponseInputItem],
    ) -> None:
        await self._withdraw_what_was_rejected(context, cast("list[dict[str, Any]]", input_items))
        await self._before.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(
        self, context: _Context, agent: Agent[Any], response: ModelResponse
    ) -> None:
        model = agent.model if isinstance(agent.model, str) else getattr(agent.model, "model", None)
        events = events_of(self._client, notes_of(context).run)
        events.usage(response.usage.total_tokens, model=model if isinstance(model, str) else None)
        await self._before.on_llm_end(context, agent, response)
        latest = LATEST_CALLS[context] = {}
        for raw in response.output:
            if isinstance(raw, ResponseFunctionToolCall) and (gated := gated_tool(agent, raw)):
                latest[raw.call_id] = agent, raw
                # On JSON that it cannot read, the SDK would pause without asking `needs_approval`.
                if not (
                    _is_readable(raw.arguments) or await gated.pauses(context, {}, raw.call_id)
                ):
                    context.approve_tool(ToolApprovalItem(agent, raw, tool_name=raw.name))

    async def on_tool_end(
        self, context: _Context, agent: Agent[Any], tool: Tool, result: object
    ) -> None:
        if not (isinstance(tool, FunctionTool) and isinstance(tool.on_invoke_tool, Gated)):
            failure = default_tool_error_function(context, Exception())
            events_of(self._client, notes_of(context).run).tool(
                tool.name,
                getattr(context, "tool_call_id", None),
                ok=not (isinstance(result, str) and result == failure),
                parent=PARENT.get(),
            )
        await self._before.on_tool_end(context, agent, tool, result)

    async def on_start(self, context: AgentHookContext[Any], agent: Agent[Any]) -> None:
        await self._before.on_start(context, agent)

    async def on_end(self, context: AgentHookContext[Any], agent: Agent[Any], output: Any) -> None:
        await self._before.on_end(context, agent, output)

    async def on_handoff(self, context: _Context, agent: Agent[Any], source: Agent[Any]) -> None:
        await self._before.on_handoff(context, agent, source)

    async def on_tool_start(self, context: _Context, agent: Agent[Any], tool: Tool) -> None:
        await self._before.on_tool_start(context, agent, tool)

    async def _withdraw_what_was_rejected(
        self, context: _Context, items: list[dict[str, Any]]
    ) -> None:
        """The model is about to hear that the application rejected a call. Make that true."""
        notes, session = notes_of(context), self._client._session
        outputs = {
            item.get("call_id"): index
            for index, item in enumerate(items)
            if item.get("type") == "function_call_output"
        }
        for key, asked in list(notes.asked.items()):
            if asked.parent != PARENT.get() or (index := outputs.get(asked.call)) is None:
                continue
            try:
                await loop.wait_for(session.stop(asked.effect, "The application rejected it"))
            except GatekeeperError as error:
                truth = f"The application rejected this call, but could not withdraw it. {error}"
                items[index] = items[index] | {"output": f"{truth} Do not ask again."}
            else:
                notes.asked.pop(key, None)


def _is_readable(arguments: str) -> bool:
    try:
        read_arguments(arguments)
    except BadInput:
        return False
    return bool(arguments.strip())
