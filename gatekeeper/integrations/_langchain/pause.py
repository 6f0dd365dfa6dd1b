"""A gated call inside a graph: it interrupts while its effect is held, and knows it on a resume.

The node runs again from its top on each resume. The ids of its effects are read back from the
interrupt that it last saved, so no resume value is needed, and none is believed.
"""

import asyncio
import contextlib
import functools
from collections.abc import Awaitable, Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NoReturn

from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.constants import CONFIG_KEY_CHECKPOINTER
from langgraph.runtime import get_runtime
from langgraph.types import Interrupt, interrupt

from gatekeeper.client.session import CONTEXT
from gatekeeper.client.turn import current_effect
from gatekeeper.client.values import to_json
from gatekeeper.integrations._calls import (
    Answer,
    AnyClient,
    Status,
    ToolCall,
    carry,
    carry_async,
    events_of,
)
from gatekeeper.integrations._events import Events
from gatekeeper.rules import exact
from gatekeeper.rules.effect import CALLER
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args

Wait = float | Literal["auto"] | None  # "auto" is 0 if the graph can be paused, and else None

_PAYLOAD = "gatekeeper"
_REPLAY = "__pregel_replay_state"  # private to LangGraph, so only an event depends on it
_WAITING = (Status.HELD, Status.UNREACHABLE)
_NOBODY_WAITS = "Nothing is waiting to run it: make the very same call again later."


def through_gate(
    client: AnyClient, call: ToolCall, perform: Callable[[Args], Any], wait: Wait
) -> Answer:
    """As `carry`, but where the graph can be paused, held or unreachable interrupts it."""
    task = _Task(client, call, wait)
    saved = task.saver.get_tuple(task.checkpoint) if task.saver else None
    answer = carry(client, task.recall(saved), perform, wait=task.wait)
    task.remember(answer)
    return task.settle(answer)


async def through_gate_async(
    client: AnyClient,
    call: ToolCall,
    perform: Callable[[Args], Awaitable[Any]],
    wait: Wait,
) -> Answer:
    task = _Task(client, call, wait)
    with task.under_way():
        saved = await task.saver.aget_tuple(task.checkpoint) if task.saver else None
        answer = await carry_async(client, task.recall(saved), perform, wait=task.wait)
        task.remember(answer)
    if answer.status in _WAITING:
        await task.others_ended()
    return task.settle(answer)


def payload_of(pause: object) -> Mapping[str, Any] | None:
    """None for an interrupt that is the application's own."""
    if isinstance(pause, Interrupt) and isinstance(pause.value, Mapping):
        return pause.value.get(_PAYLOAD)
    return None


def thread_events(client: AnyClient) -> Events:
    """The events of the thread that is running. The first use after a rewind reports that."""
    if replay := _configurable().get(_REPLAY):
        _report_rewind_once(client, replay)
    return events_of(client, _thread())


@dataclass(frozen=True)
class _Shared:
    """Among a task's calls. It saves only its last interrupt, so that must name all its effects."""

    effects: dict[str, str] = field(default_factory=dict)  # by the call's fingerprint
    under_way: set[asyncio.Future[None]] = field(default_factory=set)


class _Task:
    def __init__(self, client: AnyClient, call: ToolCall, wait: Wait) -> None:
        self._call, self._events = replace(call, run=_thread()), thread_events(client)
        self._fingerprint = _fingerprint(call)
        self._shared = _Shared()
        self.saver: BaseCheckpointSaver[Any] | None = None
        self.wait = None if wait == "auto" else wait
        saver = _configurable().get(CONFIG_KEY_CHECKPOINTER)
        pausable = isinstance(saver, BaseCheckpointSaver) and not _within_an_effect()
        if pausable and (info := get_runtime().execution_info):
            self.saver, self.wait, self._info = saver, 0 if wait == "auto" else wait, info
            self._shared = _shared_by(info.task_id)

    @property
    def checkpoint(self) -> RunnableConfig:
        given, id_ = _configurable(), self._info.checkpoint_id
        graph = next(graph for graph, at in given["checkpoint_map"].items() if at == id_)
        return {"configurable": given | {"checkpoint_ns": graph, "checkpoint_id": id_}}

    def recall(self, saved: CheckpointTuple | None) -> ToolCall:
        for task, _, value in (saved and saved.pending_writes) or ():
            pauses = value if task == self._info.task_id and isinstance(value, list | tuple) else ()
            for payload in filter(None, map(payload_of, pauses)):
                self._shared.effects.update(payload["calls"])
                self._events.restored("resumed", checkpoint=self._info.checkpoint_id)
        return replace(self._call, effect=self._shared.effects.get(self._fingerprint))

    def remember(self, answer: Answer) -> None:
        if answer.effect:
            self._shared.effects[self._fingerprint] = answer.effect.id

    @contextlib.contextmanager
    def under_way(self) -> Iterator[None]:
        self._shared.under_way.add(ended := asyncio.get_running_loop().create_future())
        try:
            yield
        finally:
            self._shared.under_way.remove(ended)
            ended.set_result(None)

    async def others_ended(self) -> None:
        """An interrupt abandons the calls gathered with this one, perhaps in the very act."""
        loop = asyncio.get_running_loop()
        if others := [call for call in list(self._shared.under_way) if call.get_loop() is loop]:
            await asyncio.wait(others)

    def settle(self, answer: Answer) -> Answer:
        if self.saver and answer.status in _WAITING:
            self._pause(answer)
        if answer.status is Status.HELD and answer.effect and answer.effect.destination == CALLER:
            return replace(answer, message=f"{answer.message} {_NOBODY_WAITS}")
        return answer

    def _pause(self, answer: Answer) -> NoReturn:
        release_at = answer.effect and answer.effect.release_at
        payload = {
            "status": answer.status.value,
            "effect": self._shared.effects.get(self._fingerprint),
            "action": self._call.action,
            "release_at": release_at.isoformat().replace("+00:00", "Z") if release_at else None,
            "calls": self._shared.effects,  # no copy, as another thread may yet add to it
        }
        while True:  # it returns each resume value that there is, and then raises
            interrupt({_PAYLOAD: payload})


@functools.lru_cache(maxsize=4096)
def _shared_by(task: str) -> _Shared:
    return _Shared()


def _within_an_effect() -> bool:
    """An interrupt from there would leave that effect in doubt."""
    try:
        return bool(current_effect())
    except RuntimeError:
        return False


@functools.lru_cache(maxsize=256)
def _report_rewind_once(client: AnyClient, replay: Hashable) -> None:
    checkpoint = getattr(replay, "checkpoint_id", None)
    events_of(client, _thread()).restored("rewound", checkpoint=checkpoint)


def _fingerprint(call: ToolCall) -> str:
    """A call whose arguments have changed since the pause is another call, and is asked anew."""
    try:
        args = exact.by_value(to_json(call.args))
    except BadInput:
        return ""  # it is about to be refused
    return exact.digest([call.action, args, (CONTEXT.get() or {}).get("repeat_of")])[:32]


def _thread() -> str | None:
    thread = _configurable().get("thread_id")
    return None if thread is None else str(thread)


def _configurable() -> dict[str, Any]:
    return ensure_config()["configurable"]
