"""A gated function tool: `needs_approval` asks the gate, and `on_invoke_tool` claims and acts."""

import asyncio
import copy
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    ItemHelpers,
    ModelBehaviorError,
    RunContextWrapper,
    ToolInputGuardrailData,
    ToolOutputText,
)
from agents.tool import set_function_tool_failure_error_function
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall
from pydantic_core import to_json

from gatekeeper.client.call import before_performing
from gatekeeper.integrations._calls import (
    REPEAT_OF,
    Answer,
    AnyClient,
    Status,
    ToolCall,
    ask_async,
    carry_async,
    events_of,
)
from gatekeeper.integrations._functions import (
    as_json,
    logging_errors,
    read_arguments,
    with_repeat_of,
)
from gatekeeper.integrations._openai.run import LATEST_CALLS, PARENT, Asked, Notes, key_of, notes_of
from gatekeeper.rules.errors import BadInput, GatekeeperError
from gatekeeper.rules.exact import Args
from gatekeeper.rules.states import State
from gatekeeper.rules.text import quoted

_CANCELLED = "It was cancelled, and it is unknown whether it happened. Do not try it again."


class Gated:
    """The `on_invoke_tool` of a gated copy of `original`."""

    def __init__(
        self, original: FunctionTool, client: AnyClient, action: str, wait: float | None
    ) -> None:
        self.original, self.client, self.action, self.wait = original, client, action, wait
        # Left to itself, the SDK would turn an exception into text, which looks like a result.
        self._raising = set_function_tool_failure_error_function(copy.copy(original), None)

    def tool(self) -> FunctionTool:
        tool = set_function_tool_failure_error_function(
            copy.copy(self.original), lambda *_: _CANCELLED
        )
        tool.params_json_schema = schema = with_repeat_of(tool.name, tool.params_json_schema)
        if tool.strict_json_schema:  # which has no optional parameters, but allows null
            schema["required"] = list(schema["properties"])
            schema["properties"][REPEAT_OF]["description"] += " To leave it out, give null."
        tool.on_invoke_tool, tool.needs_approval = self, self.pauses
        tool.timeout_seconds = None  # it times the function alone, in `_perform`
        tool.output_json_schema = tool._output_type_adapter = None  # the gate answers in words
        return tool

    async def is_held(
        self, notes: Notes, raw: ResponseFunctionToolCall, wait: float | None
    ) -> bool:
        """Ask the gate, and note the effect. If it refuses to be asked, invoking will say why."""
        key = key_of(raw.name, raw.call_id, raw.arguments)
        try:
            call = self._call(notes, raw.call_id, raw.arguments, notes.asked.get(key))
            answer = await ask_async(self.client, call, wait=wait)
        except GatekeeperError:
            return False
        effect = answer.effect if isinstance(answer, Answer) else answer
        # A finished act is better asked for again, so that the model hears that it is a duplicate.
        if effect and (
            isinstance(answer, Answer) or effect.state is State.READY or not effect.duplicate
        ):
            notes.asked[key] = Asked(effect=effect.id, call=raw.call_id, parent=call.parent)
        return isinstance(answer, Answer)

    async def passes_guardrails(
        self, context: RunContextWrapper[Any], agent: Agent[Any], raw: ResponseFunctionToolCall
    ) -> bool:
        """The SDK runs them after approval, by when the gate may have sent the effect itself."""
        for guardrail in self.original.tool_input_guardrails or ():
            its_context = ToolContext.from_agent_context(context, raw.call_id, raw, agent)
            verdict = await guardrail.run(ToolInputGuardrailData(its_context, agent))
            if verdict.behavior["type"] != "allow":
                return False
        return True

    async def __call__(self, context: ToolContext[Any], arguments: str) -> Any:
        notes, call_id = notes_of(context), context.tool_call_id
        asked = notes.asked.pop(key_of(context.tool_name, call_id, arguments), None)
        try:
            call = self._call(notes, call_id, arguments, asked)
        except BadInput as error:
            events = events_of(self.client, notes.run)
            events.asked(self.action, call_id, None, Status.REFUSED, PARENT.get())
            return f"This call was not run. {error.message}"
        answer = await carry_async(self.client, call, lambda args: self._perform(context, args))
        if answer.status is Status.HELD:  # and a call that the SDK has approved cannot pause
            return f"{answer.message} To wait for it, make the very same call again."
        if answer.status is not Status.PERFORMED:
            return answer.message
        if not answer.message:
            return answer.result
        if isinstance(ItemHelpers._convert_tool_output(answer.result), str):
            return f"{answer.message} Its result was: {answer.result}"
        parts = answer.result if isinstance(answer.result, list | tuple) else [answer.result]
        return [ToolOutputText(text=answer.message), *parts]

    async def pauses(self, context: RunContextWrapper[Any], _: Args, call_id: str) -> bool:
        if (latest := LATEST_CALLS.get(context, {}).get(call_id)) is None:
            return True  # the agent's hooks were replaced, so it is for `restore` to ask
        agent, raw = latest
        return await self.passes_guardrails(context, agent, raw) and await self.is_held(
            notes_of(context), raw, self.wait
        )

    def _call(self, notes: Notes, call_id: str, arguments: str, asked: Asked | None) -> ToolCall:
        args, repeat_of = read_arguments(arguments)
        self._check(args)
        return ToolCall(
            action=self.action,
            args=args | repeat_of,
            run=notes.run,
            id=call_id,
            parent=asked.parent if asked else PARENT.get(),
            effect=asked.effect if asked else None,
        )

    def _check(self, args: Args) -> str:
        """`args` as JSON that the tool will take whole. Raises `BadInput` if it would not."""
        tool, text = self._raising, as_json(args)
        schema = tool.params_json_schema
        # The SDK would drop it unseen, after a person had been shown it.
        if schema.get("additionalProperties") is False:
            for name in args.keys() - schema.get("properties", {}).keys():
                raise BadInput(f"The tool has no parameter {quoted(name)}.")
        prepare = getattr(tool.on_invoke_tool, "prepare_arguments", None)
        if prepare and (prepared := prepare(text, tool.name)):
            try:
                prepared.owner(text, tool.name)  # the SDK's own validation, without the call
            except ModelBehaviorError:
                raise BadInput("The arguments do not fit the tool's parameters.") from None
        return text

    async def _perform(self, context: ToolContext[Any], cleared: Args) -> Any:
        with before_performing():
            context.tool_arguments = self._check(cleared)
        with logging_errors(self.original.name):
            async with asyncio.timeout(self.original.timeout_seconds):
                result = await self._raising.on_invoke_tool(context, context.tool_arguments)
        if self.original.output_json_schema is None or isinstance(result, str):
            return result
        return to_json(result, serialize_unknown=True).decode()


def gated_tool(agent: Agent[Any], raw: object) -> Gated | None:
    """What gates this item of a model's output, if it is a call of a gated tool."""
    if isinstance(raw, ResponseFunctionToolCall):
        name = ".".join(filter(None, (raw.namespace, raw.name)))
        for tool in agent.tools:
            if not isinstance(tool, FunctionTool) or not isinstance(tool.on_invoke_tool, Gated):
                continue
            # A tool that is loaded late is called in a namespace of its own name.
            if name in (tool.qualified_name, f"{tool.name}.{tool.name}"):
                return tool.on_invoke_tool
    return None
