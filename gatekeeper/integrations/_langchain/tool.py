"""A LangChain tool behind the gate: as the model sees it, and as the tool node runs it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.types import Command

from gatekeeper.client.turn import NotPerformed
from gatekeeper.integrations._calls import REPEAT_OF, Answer, AnyClient, Status, ToolCall
from gatekeeper.integrations._functions import logging_errors, with_repeat_of
from gatekeeper.integrations._langchain.pause import Wait, through_gate, through_gate_async
from gatekeeper.rules.exact import Args


def offered(tool: BaseTool) -> BaseTool:
    """Only for the model to read: the tool, with `repeat_of` among its parameters."""
    schema = with_repeat_of(tool.name, convert_to_openai_function(tool)["parameters"])
    return tool.model_copy(update={"args_schema": schema})


def gated(tool: BaseTool, client: AnyClient, asked: ToolCall, wait: Wait) -> BaseTool:
    """A copy that goes through the gate, for one call.

    With the gate inside the tool, any other middleware, wherever it is listed, changes the
    arguments before they are cleared, and retries the question and not the act.
    """

    def invoke(call: Args, config: RunnableConfig | None = None) -> Any:
        run = _Run(tool, asked, call, config)
        return run.reply(through_gate(client, run.asked, run.perform, wait))

    async def ainvoke(call: Args, config: RunnableConfig | None = None) -> Any:
        run = _Run(tool, asked, call, config)
        return run.reply(await through_gate_async(client, run.asked, run.aperform, wait))

    return tool.model_copy(update={"invoke": invoke, "ainvoke": ainvoke})


class _Run:
    def __init__(
        self, tool: BaseTool, asked: ToolCall, call: Args, config: RunnableConfig | None
    ) -> None:
        self._tool, self._call, self._config = tool, call, config
        self._output: Any = None
        # The rest was injected by the tool node: the state, the store or the runtime.
        schema, written = tool.args, asked.args
        own = {k: v for k, v in call["args"].items() if k in schema or (k, v) in written.items()}
        self._injected = {k: v for k, v in call["args"].items() if k not in own}
        self._validate({k: v for k, v in own.items() if k != REPEAT_OF})
        self.asked = replace(asked, args=_defaults(schema) | own)

    def perform(self, cleared: Args) -> Any:
        with logging_errors(self._tool.name):
            return self._keep(self._tool.invoke(self._cleared_call(cleared), self._config))

    async def aperform(self, cleared: Args) -> Any:
        with logging_errors(self._tool.name):
            return self._keep(await self._tool.ainvoke(self._cleared_call(cleared), self._config))

    def reply(self, answer: Answer) -> Any:
        if answer.status is not Status.PERFORMED:
            return ToolMessage(
                answer.message,
                tool_call_id=self._call["id"],
                name=self._tool.name,
                status="success" if answer.happened else "error",
            )
        if answer.message and (message := self._message()):
            note, content = answer.message, message.content
            if isinstance(content, str):
                message.content = f"{note}\n\n{content}"
            else:
                message.content = [{"type": "text", "text": note}, *content]
        return self._output

    def _validate(self, args: Args) -> None:
        """Raises as the tool would, but before anyone is asked and before any claim is in doubt."""
        self._tool._parse_input(args | self._injected, self._call["id"])

    def _cleared_call(self, cleared: Args) -> Args:
        try:
            self._validate(cleared)
        except Exception:
            raise NotPerformed("the arguments that were cleared do not fit the tool") from None
        return self._call | {"args": cleared | self._injected}

    def _keep(self, output: Any) -> Any:
        """Return what the gate stores for a retry."""
        self._output = output
        message = self._message()
        if message and message.status == "error":  # `handle_tool_error` caught an exception
            raise ToolException
        return message and message.content

    def _message(self) -> ToolMessage | None:
        for part in _listed(self._output):
            update = part.update if isinstance(part, Command) else part
            for message in _listed(update.get("messages") if isinstance(update, dict) else update):
                if isinstance(message, ToolMessage) and message.tool_call_id == self._call["id"]:
                    return message
        return None


def _defaults(schema: Mapping[str, Any]) -> Args:
    """So that the rules and the person see what the model left to the tool."""
    described = ((k, v) for k, v in schema.items() if isinstance(v, Mapping))
    return {name: about["default"] for name, about in described if about.get("default") is not None}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
