"""LangChain and LangGraph: a held effect interrupts the graph. See docs/agents/langchain.md."""

import contextlib
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any

from gatekeeper.extras import needing

with needing("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.messages import AIMessage, ToolMessage
    from langchain_core.outputs import LLMResult
    from langchain_core.tools import BaseTool
    from langgraph.errors import GraphBubbleUp
    from langgraph.prebuilt.tool_node import ToolCallRequest

from gatekeeper.integrations._calls import AnyClient, ToolCall
from gatekeeper.integrations._functions import Tools, actions_of
from gatekeeper.integrations._langchain.guard import guard
from gatekeeper.integrations._langchain.pause import Wait, thread_events
from gatekeeper.integrations._langchain.tool import gated, offered
from gatekeeper.integrations._langchain.wait import await_decision, held_effects, wait_for_decision
from gatekeeper.rules.errors import BadInput, did_you_mean

__all__ = [
    "GatekeeperMiddleware",
    "UsageCallback",
    "await_decision",
    "guard",
    "held_effects",
    "wait_for_decision",
]

_PARENT: ContextVar[str | None] = ContextVar("gatekeeper_parent_call", default=None)


class GatekeeperMiddleware(AgentMiddleware[Any, Any, Any]):
    """Gates an agent's tools, and reports its tool calls, token usage and restores.

    `tools` is `{"tool name": "action"}`, or a list where the two are the same. A held call waits
    `wait` seconds, or with None until it is decided, before it interrupts the graph.
    "auto" is 0 where there is a checkpointer, and None where there is none.
    """

    def __init__(
        self,
        client: AnyClient,
        tools: Tools,
        *,
        wait: Wait = "auto",
    ) -> None:
        self._actions = actions_of(tools)
        self._client, self._wait = client, wait
        self._offered: set[str] = set()  # other middleware can add tools as the agent runs

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return self._count_tokens(handler(self._offer(request)))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return self._count_tokens(await handler(self._offer(request)))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> Any:
        if behind_gate := self._gate(request):
            return handler(behind_gate)
        with self._reporting(request) as outputs:
            outputs.append(handler(request))
        return outputs[0]

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        if behind_gate := self._gate(request):
            return await handler(behind_gate)
        with self._reporting(request) as outputs:
            outputs.append(await handler(request))
        return outputs[0]

    def _offer(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        tools = list(request.tools)
        for place, tool in enumerate(tools):
            if isinstance(tool, BaseTool) and tool.name in self._actions:
                self._offered.add(tool.name)
                tools[place] = offered(tool)
        return request.override(tools=tools)

    def _count_tokens(self, response: ModelResponse[Any]) -> ModelResponse[Any]:
        _report_usage(self._client, response.result)
        return response

    def _gate(self, request: ToolCallRequest) -> ToolCallRequest | None:
        """The request with its tool behind the gate, or None if the tool is not gated."""
        self._check_names(request)
        call = request.tool_call
        if call["name"] not in self._actions:
            return None
        if request.tool is None:
            raise BadInput(
                f'The tool "{call["name"]}" is supplied by other middleware, so it was not run. '
                "List GatekeeperMiddleware after that one."
            )
        action = self._actions[call["name"]]
        asked = ToolCall(action=action, args=call["args"], id=call["id"], parent=_PARENT.get())
        return request.override(tool=gated(request.tool, self._client, asked, self._wait))

    def _check_names(self, request: ToolCallRequest) -> None:
        """A misspelt name would leave its tool ungated, so then no tool runs at all."""
        known = {tool.name for tool in (*request.runtime.tools, request.tool) if tool}
        for name in sorted(self._actions.keys() - known - self._offered):
            raise BadInput(
                f'GatekeeperMiddleware names the tool "{name}", which this agent does not have, '
                f"so no tool was run.{did_you_mean(name, known)}"
            )

    @contextlib.contextmanager
    def _reporting(self, request: ToolCallRequest) -> Iterator[list[Any]]:
        call, parent, events = request.tool_call, _PARENT.get(), thread_events(self._client)
        outputs: list[Any] = []
        inside = _PARENT.set(call["id"])
        try:
            yield outputs
        except GraphBubbleUp:  # a pause, perhaps a subagent's: the tool has not ended
            raise
        except Exception:
            events.tool(call["name"], call["id"], ok=False, parent=parent)
            raise
        finally:
            _PARENT.reset(inside)
        failed = isinstance(outputs[0], ToolMessage) and outputs[0].status == "error"
        events.tool(call["name"], call["id"], ok=not failed, parent=parent)


class UsageCallback(BaseCallbackHandler):
    """Reports the token usage of a plain graph. An agent's middleware reports its own."""

    run_inline = True  # it never blocks, and needs the node's context to know the thread

    def __init__(self, client: AnyClient) -> None:
        self._client = client

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        # Each of a prompt's candidates carries the usage of them all.
        firsts = (candidates[0] for candidates in response.generations if candidates)
        _report_usage(self._client, (getattr(first, "message", None) for first in firsts))


def _report_usage(client: AnyClient, messages: Iterable[object]) -> None:
    events = thread_events(client)
    for message in messages:
        if isinstance(message, AIMessage) and message.usage_metadata:
            model = message.response_metadata.get("model_name")
            events.usage(message.usage_metadata["total_tokens"], model=model)
