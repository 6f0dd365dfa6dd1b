"""Gates calls at the toolset, which is inside every capability's hooks.

From `wrap_tool_execute`, a hook could still change the arguments after they were cleared, or turn
the tool's exception into a result.
"""

import dataclasses
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pydantic_ai import FunctionToolset, ModelRetry, RunContext, ToolReturn, WrapperToolset
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.toolsets import ToolsetTool

from gatekeeper.client.call import before_performing
from gatekeeper.client.values import to_json
from gatekeeper.integrations._calls import REPEAT_OF, AnyClient, Status, ToolCall, carry_async
from gatekeeper.integrations._functions import (
    as_json,
    logging_errors,
    read_arguments,
    refuse_unmatched,
    with_repeat_of,
)
from gatekeeper.integrations._pydantic.run import FRAME, OWN, Paused
from gatekeeper.rules import exact
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args

_ADVICE = "A subagent's tools need a GatekeeperCapability of its own. Native tools cannot be gated."


@dataclass
class GatedToolset(WrapperToolset[Any]):
    client: AnyClient
    actions: dict[str, str]
    wait: float | None
    seen: set[str]  # the names of the tools that have been on offer

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await super().get_tools(ctx)
        self.seen.update(tools)
        refuse_unmatched(self.actions, self.seen | _registered(ctx), _ADVICE)
        return {name: _gated(t) if name in self.actions else t for name, t in tools.items()}

    async def call_tool(
        self, name: str, tool_args: Args, ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if name not in self.actions:
            return await super().call_tool(name, tool_args, ctx, tool)
        frame, given, returned = FRAME.get(), dict(tool_args), []
        assert frame is not None
        repeat_of = {REPEAT_OF: given.pop(REPEAT_OF, None)}
        try:
            args = _as_effect(given, tool)
        except BadInput as error:
            raise ToolFailed(f"This call was not run. {error.message}") from None
        # Being resumed is no approval, whatever the tool itself may ask for.
        its_ctx = dataclasses.replace(ctx, tool_call_approved=False)

        async def perform(cleared: Args) -> Any:
            with before_performing():
                values = given if exact.same(cleared, args) else await _revised(cleared, ctx, tool)
            with logging_errors(name):
                result = await self.wrapped.call_tool(name, values, its_ctx, tool)
            returned.append(result if isinstance(result, ToolReturn) else ToolReturn(result))
            return returned[0].return_value  # the rest is not for the model, so a retry gets none

        # A subagent writes its calls anew on a resume, so they are known by their arguments.
        key = OWN if frame.parent is None else exact.digest([name, args, repeat_of])
        call = ToolCall(
            action=self.actions[name],
            args=args | repeat_of,
            run=frame.run,
            id=frame.call,
            parent=frame.parent,
            effect=frame.held.get(key),
        )
        answer = await carry_async(self.client, call, perform, wait=self.wait)
        if answer.status in (Status.HELD, Status.UNREACHABLE):
            if answer.effect:
                frame.held[key] = answer.effect.id
            raise Paused([frame.held[key]] if key in frame.held else [], answer.message)
        if not answer.happened:
            raise ToolFailed(answer.message)  # not ModelRetry, which tells the model to try again
        if answer.status is Status.DELIVERED:
            return answer.message
        return _prefaced(answer.message, returned[0])


@dataclass
class _Validator:
    """A tool's own validator, behind a strict reading of the JSON. `repeat_of` goes round it."""

    own: Any

    def validate_json(self, input: Any, **options: Any) -> Any:
        return self._validate(input, lambda args: self.own.validate_json(as_json(args), **options))

    def validate_python(self, input: Any, **options: Any) -> Any:
        return self._validate(
            input, lambda args: self.own.validate_python({k: input[k] for k in args}, **options)
        )

    def _validate(self, given: Any, validate: Callable[[Args], Any]) -> Any:
        try:
            args, repeat_of = read_arguments(given)
        except BadInput as error:
            raise ModelRetry(f"This call was not run. {error.message}") from None
        return validate(args) | repeat_of


def _gated(tool: ToolsetTool[Any]) -> ToolsetTool[Any]:
    definition, check = tool.tool_def, tool.args_validator_func
    if definition.kind == "external":
        raise ValueError(
            f'The tool "{definition.name}" is run outside the agent. Guard the code that runs it.'
        )

    def check_its_own(ctx: RunContext[Any], /, **args: Any) -> Any:
        args.pop(REPEAT_OF, None)
        return check(ctx, **args) if check else None

    schema = with_repeat_of(definition.name, definition.parameters_json_schema)
    return dataclasses.replace(
        tool,
        tool_def=dataclasses.replace(definition, parameters_json_schema=schema),
        args_validator=_Validator(tool.args_validator),
        args_validator_func=check_its_own,
    )


def _as_effect(values: Args, tool: ToolsetTool[Any]) -> Args:
    """Validated values as JSON. A lone model is laid flat, as it is in the tool's schema."""
    args: Args = to_json(values, whole=True)
    if len(args) == 1:
        [(name, only)] = args.items()
        properties = tool.tool_def.parameters_json_schema["properties"]
        if name not in properties and isinstance(only, dict):
            return only
    return args


async def _revised(cleared: Args, ctx: RunContext[Any], tool: ToolsetTool[Any]) -> Args:
    """The values for arguments that a person has revised, or that an earlier call worded."""
    try:
        values: Args = tool.args_validator.validate_json(
            as_json(cleared), context=ctx.validation_context
        )
        assert tool.args_validator_func is not None
        if inspect.isawaitable(checking := tool.args_validator_func(ctx, **values)):
            await checking
    except (ValidationError, ModelRetry, ToolFailed):
        raise BadInput("The arguments do not fit the tool's parameters.") from None
    if not exact.same(_as_effect(values, tool), cleared):
        raise BadInput("The tool's validation would change the arguments, or add to them.")
    return values


def _prefaced(message: str, returned: ToolReturn[Any]) -> ToolReturn[Any]:
    if not message:
        return returned
    value = returned.return_value
    both = f"{message} Its result was: {value}" if isinstance(value, str) else [message, value]
    return dataclasses.replace(returned, return_value=both)


def _registered(ctx: RunContext[Any]) -> set[str]:
    """The agent's own functions, which `prepare` may hide for now. A wrapper could rename one."""
    toolsets = ctx.agent.toolsets if ctx.agent else ()
    return {name for t in toolsets if isinstance(t, FunctionToolset) for name in t.tools}
