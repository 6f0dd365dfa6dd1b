"""Chat transcripts: OpenAI's and Anthropic's messages, and tau-bench's runs of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from gatekeeper.readers import calls, times
from gatekeeper.readers.native import Draft
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args
from gatekeeper.rules.text import quoted, visible

_WRAPPERS = ("traj", "messages", "conversation", "history", "input", "output", "items")
_NAMES = ("conversation_id", "session_id", "thread_id", "run", "id")
_ITEMS = ("function_call", "function_call_output", "reasoning")  # of OpenAI's Responses


@dataclass
class Call:
    """`args` is None if they could not be read, and `result` if none was recorded."""

    message: int
    tool: str
    args: Args | None
    result: str | None = None
    failed: bool = False

    @property
    def succeeded(self) -> bool:
        return self.result is not None and not self.failed


@dataclass
class _Answer:
    message: int
    id: str
    content: Any
    flagged: bool = False


@dataclass
class Conversation:
    """The calls in a list of messages, and what is wrong with which message."""

    calls: list[Call] = field(default_factory=list)
    problems: list[tuple[int, str]] = field(default_factory=list)
    # The calls that were made together, by id, and the results since. None is a nameless call.
    _asked: list[tuple[str, Call | None]] = field(default_factory=list)
    _ids: set[str] = field(default_factory=set)
    _answers: list[_Answer] = field(default_factory=list)

    @classmethod
    def of(cls, messages: list[Any]) -> "Conversation":
        conversation = cls()
        for index, message in enumerate(messages):
            conversation._read(index, message)
        conversation._pair()
        conversation.problems.sort(key=lambda problem: problem[0])
        return conversation

    def _read(self, index: int, message: Any) -> None:
        if not isinstance(message, dict) or not (_role(message) or message.get("type") in _ITEMS):
            self.problems.append((index, 'it is not an object with a "role".'))
        elif _role(message) in ("tool", "function"):
            id_, flagged = str(message.get("tool_call_id")), message.get("status") == "error"
            self._answers.append(_Answer(index, id_, message.get("content"), flagged))
        elif message.get("type") == "function_call_output":
            self._answers.append(_Answer(index, str(message.get("call_id")), message.get("output")))
        else:
            self._read_parts(index, message)

    def _read_parts(self, index: int, message: Args) -> None:
        content, listed = message.get("content"), message.get("tool_calls")
        parts = [p for p in content if isinstance(p, dict)] if isinstance(content, list) else []
        results = [p for p in parts if str(p.get("type")).endswith("tool_result")]
        asks = [p for p in parts if str(p.get("type")).endswith("tool_use")]
        # LangChain gives Anthropic's calls in both places.
        in_parts = {str(part.get("id")) for part in asks}
        for call in listed if isinstance(listed, list) else []:
            if not (isinstance(call, dict) and str(call.get("id")) in in_parts):
                asks.append(call)
        asks += [message["function_call"]] if message.get("function_call") else []
        asks += [message] if message.get("type") == "function_call" else []
        if asks:
            self._ask(index, asks)
        for part in results:
            id_, flagged = str(part.get("tool_use_id")), part.get("is_error") is True
            self._answers.append(_Answer(index, id_, part.get("content") or "", flagged))
        understood = {calls.name_of(call) or "?" for call in asks}
        if set(calls.asked_for(message)) - understood - {"tool_use", "function_call"}:
            self.problems.append((index, "it has calls in an unknown shape, which were skipped."))

    def _ask(self, index: int, asks: list[Any]) -> None:
        ids = [str(a.get("call_id") or a.get("id")) if isinstance(a, dict) else "" for a in asks]
        if self._answers or not self._ids.isdisjoint(ids):
            self._pair()
        self._ids.update(ids)
        self._asked += [(id_, self._call(index, ask)) for id_, ask in zip(ids, asks, strict=True)]

    def _call(self, index: int, ask: Any) -> Call | None:
        if not (tool := calls.name_of(ask)):
            self.problems.append((index, "a call has no name, so it was skipped."))
            return None
        call, inner = Call(index, tool, None), ask.get("function") or ask
        try:
            given = (inner[key] for key in ("arguments", "input", "args") if key in inner)
            call.args = calls.arguments(next(given, None))
        except BadInput as error:
            self.problems.append(
                (index, f"the arguments of {quoted(tool)} are bad. {error.message}")
            )
        self.calls.append(call)
        return call

    def _pair(self) -> None:
        """By position, as ids are reused. Ids only sort out calls that were made together."""
        asked, answers = self._asked, self._answers[: len(self._asked)]
        for stray in self._answers[len(asked) :]:
            self.problems.append((stray.message, "it is the result of no call."))
        by_id = {answer.id: answer for answer in answers}
        paired: list[_Answer | None] = [None] * len(asked)
        if (
            len(self._ids) == len(asked)
            and len(by_id) == len(answers)
            and by_id.keys() <= self._ids
        ):
            paired = [by_id.get(id_) for id_, _ in asked]
        elif len(answers) == len(asked):
            paired = [*answers]
        for (_, call), answer in zip(asked, paired, strict=True):
            if call and answer and (result := calls.text_of(answer.content)) is not None:
                call.result, call.failed = result, answer.flagged or calls.reports_failure(result)
            elif call:
                self.problems.append(
                    (call.message, f"no result is recorded for {quoted(call.tool)}.")
                )
        self._asked, self._ids, self._answers = [], set(), []


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    said = not value.keys().isdisjoint(("content", "tool_calls", "function_call"))
    return bool(said and _role(value)) or value.get("type") in _ITEMS


def matches(record: Args) -> bool:
    return isinstance(record.get("traj"), list) or bool(_lists(record))


def label(value: Any, default: int | str) -> int | str:
    """A task's or a trial's name, in one spelling."""
    if value is None:
        return default
    whole = re.fullmatch(r"([0-9]{1,18})(\.0+)?", str(value))
    return int(whole[1]) if whole else visible(str(value), 60)


def convert(record: Args) -> Iterator[Draft]:
    # A request's `input` and its response's `output` are one conversation.
    found = _lists(record)
    keys = found if found == ["input", "output"] else found[:1]
    messages = [message for key in keys for message in record[key]]
    if "traj" in record:
        name = f"task-{label(record.get('task_id'), 0)}-trial-{label(record.get('trial'), 0)}"
    else:
        name = str(label(next((record[key] for key in _NAMES if record.get(key)), None), "chat"))
    run = f"{name}@{calls.fingerprint(record)}"
    # Each of tau-bench's runs starts from a fresh copy of the business.
    shared = {"run": run, "scope": run if "traj" in record else None}
    conversation = Conversation.of(messages)
    for index, problem in conversation.problems:
        yield BadInput(f"Run {run}, message {index}: {problem}")
    if any(calls.asked_for([value for key, value in record.items() if key not in keys])):
        yield BadInput(f"Run {run} has calls outside its list of messages, which were skipped.")
    steps = [(index, _said(message)) for index, message in enumerate(messages)]
    for call in conversation.calls:
        failed = None if call.result is None else call.failed
        fields = calls.executed(call.tool, call.args, call.result, failed)
        steps.append((call.message, fields | {"agent": _speaker(messages[call.message])}))
    steps = sorted((step for step in steps if step[1]), key=lambda step: step[0])
    for order, (index, fields) in enumerate(steps):
        yield fields | shared | untimed(run, order) | {"message": index}


def untimed(run: str, order: int) -> Args:
    """A transcript has no times, so an event's place in its run stands in for one."""
    return {"id": f"{run}:{order}", "time": times.spelt(order), "run": run}


def _lists(record: Args) -> list[str]:
    lists = (key for key in _WRAPPERS if isinstance(record.get(key), list))
    return [key for key in lists if key == "traj" or any(map(is_message, record[key]))]


def _role(message: Args) -> str:
    role = message.get("role")
    return role.strip().lower() if isinstance(role, str) else ""


def _speaker(message: Args) -> str:
    name = _role(message) and message.get("name")
    return visible(name, 100) if name and isinstance(name, str) else _role(message) or "assistant"


def _said(message: Any) -> Args:
    if not isinstance(message, dict) or _role(message) in (
        "",
        "system",
        "developer",
        "tool",
        "function",
    ):
        return {}
    content = message.get("content")
    if isinstance(content, list):
        content = [part for part in content if isinstance(part, dict) and "text" in part]
    text = calls.excerpt(calls.text_of(content))
    return {"type": "message", "agent": _speaker(message), "text": text} if text else {}
