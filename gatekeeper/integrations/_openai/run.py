"""What the adapter knows of a run of the OpenAI Agents SDK, which has no place for it."""

from contextvars import ContextVar
from typing import Any
from weakref import WeakKeyDictionary

from agents import Agent, RunContextWrapper, get_current_trace
from msgspec import Struct
from openai.types.responses import ResponseFunctionToolCall

from gatekeeper.client.session import CONTEXT
from gatekeeper.rules import exact

# The call of an agent as a tool, inside which this code runs.
PARENT: ContextVar[str | None] = ContextVar("gatekeeper_parent", default=None)

# The model's latest calls, by id. `needs_approval` is given only rounded arguments, and no agent.
LATEST_CALLS: WeakKeyDictionary[
    RunContextWrapper[Any], dict[str, tuple[Agent[Any], ResponseFunctionToolCall]]
] = WeakKeyDictionary()


class Asked(Struct, kw_only=True):
    """A call that the gate has been asked about, and whose tool has not been invoked yet."""

    effect: str
    call: str
    parent: str | None = None


class Notes(Struct, kw_only=True):
    """Users store these with a paused run, so they only ever gain fields with defaults."""

    run: str | None = None
    asked: dict[str, Asked] = {}  # by `key_of`


def notes_of(context: RunContextWrapper[Any]) -> Notes:
    # Usage is the one object that a run shares with its tools, its subagents and its RunState.
    kept = vars(context.usage)
    if "_gatekeeper" not in kept:
        run = (CONTEXT.get() or {}).get("run") or getattr(get_current_trace(), "group_id", None)
        kept["_gatekeeper"] = Notes(run=run)
    notes: Notes = kept["_gatekeeper"]
    return notes


def keep(notes: Notes, context: RunContextWrapper[Any]) -> None:
    vars(context.usage)["_gatekeeper"] = notes


def key_of(name: str, call_id: str, arguments: str) -> str:
    """Subagents may reuse each other's call ids."""
    return exact.digest([name, call_id, ascii(arguments)])
