"""Finds the agents that a run can reach, and gates their tools."""

import copy
import dataclasses
from collections.abc import Iterable
from typing import Any

from agents import Agent, FunctionTool, Handoff, RunContextWrapper, Tool
from agents.tool_context import ToolContext

from gatekeeper.integrations._calls import AnyClient
from gatekeeper.integrations._functions import refuse_unmatched
from gatekeeper.integrations._openai.hooks import Hooks
from gatekeeper.integrations._openai.run import PARENT
from gatekeeper.integrations._openai.tool import Gated

_USE_THE_PROXY = "Put `gatekeeper mcp` in front of an MCP server to gate its tools."


@dataclasses.dataclass(frozen=True)
class Installer:
    client: AnyClient
    actions: dict[str, str]
    wait: float | None

    def install(self, root: Agent[Any]) -> None:
        agents = _reachable(root)
        known = {name for agent in agents for tool in agent.tools for name in _names(tool)}
        refuse_unmatched(self.actions, known, _USE_THE_PROXY)
        self._change(agents)

    def _change(self, agents: list[Agent[Any]]) -> None:
        """In place, since handoffs and agents used as tools hold on to these very objects."""
        tools = [[self._tool(tool) for tool in agent.tools] for agent in agents]  # or it raises
        for agent, its_tools in zip(agents, tools, strict=True):
            if any(new is not old for new, old in zip(its_tools, agent.tools, strict=True)):
                agent.tools = its_tools
            if not isinstance(agent.hooks, Hooks):
                agent.hooks = Hooks(self.client, agent.hooks)
                agent.handoffs = [self._handoff(handoff) for handoff in agent.handoffs]

    def _tool(self, tool: Tool) -> Tool:
        action = next((self.actions[name] for name in _names(tool) if name in self.actions), None)
        if action is None:
            return _marking_its_calls(tool)
        if isinstance(tool, FunctionTool) and isinstance(gated := tool.on_invoke_tool, Gated):
            if (gated.client, gated.action, gated.wait) == (self.client, action, self.wait):
                return tool
            why = "is gated already, in another way. Guard a separate agent."
        elif not isinstance(tool, FunctionTool):
            why = "is no function tool, so its calls cannot be held. Offer a function in its place."
        elif tool._mcp_tool_binding:
            why = f"is an MCP server's, whose errors look like results here. {_USE_THE_PROXY}"
        elif tool._is_agent_tool:
            why = "is an agent. Name its own tools instead."
        elif tool.needs_approval is not False:
            why = "has its own needs_approval. Remove that, and put `approvals` in its policy."
        else:
            return Gated(tool, self.client, action, self.wait).tool()
        raise ValueError(f'The tool "{tool.name}" {why}')

    def _handoff(self, handoff: Agent[Any] | Handoff[Any, Any]) -> Agent[Any] | Handoff[Any, Any]:
        """One that chooses its agent as it runs has that agent guarded then."""
        if isinstance(handoff, Agent) or _target(handoff):
            return handoff

        async def on_invoke(context: RunContextWrapper[Any], arguments: str) -> Any:
            agent = await handoff.on_invoke_handoff(context, arguments)
            self._change(_reachable(agent))
            return agent

        return dataclasses.replace(handoff, on_invoke_handoff=on_invoke)


class _Subagent:
    """The `on_invoke_tool` of an agent used as a tool, so that its events name their parent."""

    def __init__(self, original: FunctionTool) -> None:
        self._original = original

    async def __call__(self, context: ToolContext[Any], arguments: str) -> Any:
        token = PARENT.set(context.tool_call_id)
        try:
            return await self._original.on_invoke_tool(context, arguments)
        finally:
            PARENT.reset(token)


def _marking_its_calls(tool: Tool) -> Tool:
    if not isinstance(tool, FunctionTool) or not tool._is_agent_tool:
        return tool
    if isinstance(tool.on_invoke_tool, _Subagent):
        return tool
    marking = copy.copy(tool)
    marking.on_invoke_tool = _Subagent(tool)
    return marking


def _reachable(root: Agent[Any]) -> list[Agent[Any]]:
    agents = [root]
    for agent in agents:
        as_tools = (getattr(tool, "_agent_instance", None) for tool in agent.tools)
        for other in (*map(_target, agent.handoffs), *as_tools):
            if other and not any(other is known for known in agents):
                agents.append(other)
    return agents


def _target(handoff: Agent[Any] | Handoff[Any, Any]) -> Any:
    if isinstance(handoff, Agent):
        return handoff
    return handoff._agent_ref() if handoff._agent_ref else None


def _names(tool: Tool) -> Iterable[str]:
    return getattr(tool, "qualified_name", tool.name), tool.name
