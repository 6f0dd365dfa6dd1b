"""The effects that a Pydantic AI call has been held for, kept in the run's own messages."""

from collections.abc import Collection
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from pydantic_ai import CallDeferred, ModelMessage, ModelResponse, RunContext, ToolReturnPart

METADATA = "gatekeeper"  # the key in a ModelResponse's metadata, which no model is sent
OWN = "own"  # the key of a call's own effect, beside those of its subagents

_STILL_HELD = (
    "The run ended while this call was held at the gate, so it may happen yet. To learn what came "
    "of it, make the very same call again: it runs only once. Do not ask in other words."
)


@dataclass(frozen=True)
class Frame:
    """A tool call that is under way. A subagent's calls share `held` with the call that ran it."""

    run: str | None
    call: str
    parent: str | None
    held: dict[str, str]  # effect ids


FRAME: ContextVar[Frame | None] = ContextVar("gatekeeper_frame", default=None)


class Paused(CallDeferred):
    def __init__(self, effects: list[str], message: str) -> None:
        super().__init__({METADATA: {"effects": effects, "message": message}})


def held_in(response: ModelResponse) -> dict[str, dict[str, str]]:
    """By call id. Users store this, so its shape stays as it is."""
    return dict((response.metadata or {}).get(METADATA, {}))


def response_with(ctx: RunContext[Any], call_id: str) -> ModelResponse:
    """The response in which this call awaits its answer. An earlier one may have used its id."""
    for message in reversed(ctx.messages):
        if isinstance(message, ModelResponse):
            return message
        if any(isinstance(p, ToolReturnPart) and p.tool_call_id == call_id for p in message.parts):
            break
    return ModelResponse(parts=[])  # `run_stream` keeps its last one out of the context


def note(ctx: RunContext[Any], frame: Frame) -> None:
    response = response_with(ctx, frame.call)
    held = held_in(response) | {frame.call: dict(frame.held)}
    response.metadata = (response.metadata or {}) | {METADATA: held}


def explain_what_was_left(messages: list[ModelMessage], gated: Collection[str]) -> None:
    """A final output beside a held call ends the run, and Pydantic AI marks the call skipped."""
    parts = (p for message in messages for p in message.parts if isinstance(p, ToolReturnPart))
    for part in parts:
        left = part.outcome == "skipped" and str(part.content).startswith("Tool call deferred")
        if left and part.tool_name in gated:
            part.content = _STILL_HELD
