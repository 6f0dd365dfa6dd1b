"""Reads recorded runs in tau-bench's format. What is wrong with one part spoils no other."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import takewhile
from pathlib import Path
from typing import Any

from gatekeeper.rules import exact, paths
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.text import quoted, visible

FILE_BYTES = 100 * 1024 * 1024

_SHAPE = 'Give a JSON array of runs, each with "task_id", "trial" and a list of messages in "traj".'
_SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class Call:
    """`args` is None if they could not be read, and `result` if none was recorded."""

    message: int
    tool: str
    args: exact.Args | None
    result: str | None

    @property
    def failed(self) -> bool:
        return self.result is not None and self.result.lstrip().startswith("Error")

    @property
    def succeeded(self) -> bool:
        return self.result is not None and not self.failed


@dataclass
class Run:
    """`expected` is the task's own list of right calls, if the recording has one."""

    task_id: int | str
    trial: int | str
    expected: list[tuple[str, Any]] | None
    calls: list[Call] = field(default_factory=list)


@dataclass
class Recording:
    runs: list[Run] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def read(path: Path) -> Recording:
    recording = Recording()
    for number, item in enumerate(_items(path), 1):
        if isinstance(paths.pick(item, "traj"), list):
            recording.runs.append(_run(item, number, recording.problems))
        else:
            recording.problems.append(f'Run {number} was skipped: it has no list called "traj".')
    if not recording.runs:
        raise BadInput(f"{path}: there is no recorded run in this file. {_SHAPE}")
    return recording


def _items(path: Path) -> Iterator[Any]:
    """The runs of an array, of a file with one on each line, or of a file that is one run."""
    text, end = _text(path), 0
    # Not the gate's strict reader: a NaN in one call or score must not hide the other runs.
    decoder = json.JSONDecoder(
        parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=_object
    )
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        try:
            value, end = decoder.raw_decode(text, space.end())
        except json.JSONDecodeError as error:
            where = f"{path}:{error.lineno}: this is not JSON, at column {error.colno}"
            raise BadInput(f"{where}: {error.msg.removesuffix(' at')}. {_SHAPE}") from None
        except BadInput as error:
            raise BadInput(f"{path}: {error.message}") from None
        except (ValueError, ArithmeticError, RecursionError):
            raise BadInput(f"{path}: a number is too long or nesting too deep. Cut it.") from None
        yield from value if isinstance(value, list) else [value]


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}. Give a file of recorded runs.") from None
    if len(raw) > FILE_BYTES:
        raise BadInput(f"{path}: it is past the limit of {FILE_BYTES:,} bytes. Split it.")
    try:
        return raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        raise BadInput(
            f"{path}: byte {error.start} is not Unicode text. Give uncompressed JSON, in UTF-8."
        ) from None


def _object(pairs: list[tuple[str, Any]]) -> exact.Args:
    found: exact.Args = {}
    for key, value in pairs:
        if key in found:
            raise BadInput(f"the key {quoted(key)} appears twice in one object. Remove one.")
        found[key] = value
    return found


def _run(item: exact.Args, number: int, problems: list[str]) -> Run:
    task_id, trial = _label(item.get("task_id"), f"#{number}"), _label(item.get("trial"), 0)
    run, messages, answered_to = Run(task_id, trial, _expected(item)), item["traj"], 0

    def problem(index: int, text: str) -> None:
        problems.append(f"Task {task_id}, trial {trial}, message {index}: {text}")

    for index, message in enumerate(messages):
        if not isinstance(paths.pick(message, "role"), str):
            problem(index, 'it is not an object with a "role".')
        elif _is_answer(message) and index >= answered_to:
            problem(index, "it is the result of no call.")
        elif message.get("function_call") or not isinstance(message.get("tool_calls") or [], list):
            problem(index, 'its calls are not a list in "tool_calls", so they were skipped.')
        elif calls := message.get("tool_calls"):
            answers = list(takewhile(_is_answer, messages[index + 1 : index + 1 + len(calls)]))
            answered_to = index + 1 + len(answers)
            for call, answer in zip(calls, _paired(calls, answers), strict=True):
                tool, args, result = paths.pick(call, "function.name"), None, _result(answer)
                if not (isinstance(tool, str) and tool):
                    problem(index, 'a call has no "function.name", so it was skipped.')
                    continue
                try:
                    args = _arguments(paths.pick(call, "function.arguments"))
                except BadInput as error:
                    problem(index, f"the arguments of {quoted(tool)} are bad. {error.message}")
                if result is None:
                    problem(index, f"no result is recorded for {quoted(tool)}.")
                run.calls.append(Call(index, visible(tool, 128), args, result))
    return run


def _is_answer(message: Any) -> bool:
    return str(paths.pick(message, "role")).lower() == "tool"


def _paired(calls: list[Any], answers: list[Any]) -> list[Any]:
    """By position, as ids are reused. Ids only sort out the calls of one message."""
    ids = [str(paths.pick(call, "id")) for call in calls]
    by_id = {str(answer.get("tool_call_id")): answer for answer in answers}
    if len(set(ids)) == len(ids) and len(by_id) == len(answers) and by_id.keys() <= set(ids):
        return [by_id.get(id_) for id_ in ids]
    return answers if len(answers) == len(calls) else [None] * len(calls)


def _arguments(given: Any) -> exact.Args:
    args = exact.loads(given.strip() or "{}") if isinstance(given, str) else exact.clean(given)
    if not isinstance(args, dict):
        raise BadInput("Give a JSON object.")
    return args


def _result(answer: Any) -> str | None:
    content = paths.pick(answer, "content")
    if isinstance(content, list) and all(paths.pick(part, "type") == "text" for part in content):
        return "".join(str(part.get("text")) for part in content)
    if content is None or isinstance(content, str):
        return content
    return json.dumps(content, default=str)


def _expected(item: exact.Args) -> list[tuple[str, Any]] | None:
    actions = paths.pick(item, "info.task.actions")
    if not isinstance(actions, list):
        return None
    try:
        return [(paths.pick(a, "name"), _arguments(paths.pick(a, "kwargs"))) for a in actions]
    except BadInput:
        return None


def _label(value: Any, default: int | str) -> int | str:
    if value is None:
        return default
    whole = re.fullmatch(r"([0-9]{1,18})(\.0+)?", str(value))
    return int(whole[1]) if whole else visible(str(value), 60)
