"""Recorded runs in tau-bench's format, with what the demo needs to judge each call."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gatekeeper.readers import calls, chat, documents, lines
from gatekeeper.readers.chat import Call
from gatekeeper.rules import exact, paths
from gatekeeper.rules.errors import BadInput, TooLarge
from gatekeeper.rules.text import visible

FILE_BYTES = 100 * 1024 * 1024

_SHAPE = 'Give a JSON array of runs, each with "task_id", "trial" and a list of messages in "traj".'


@dataclass
class Run:
    """`expected` is the task's own list of right calls, if the recording has one."""

    task_id: int | str
    trial: int | str
    expected: list[tuple[str, Any]] | None
    calls: list[Call]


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
    try:
        with path.open("rb") as file:
            for line, _, item in documents.records(lines.read(file, FILE_BYTES), {}):
                if isinstance(item, BadInput):
                    raise BadInput(f"{path}:{line}: {item.message} {_SHAPE}")
                if item is not documents.END:
                    yield item
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}. Give a file of recorded runs.") from None
    except (lines.Damaged, TooLarge) as error:
        raise BadInput(f"{path}: {error.message}") from None


def _run(item: exact.Args, number: int, problems: list[str]) -> Run:
    task_id = chat.label(item.get("task_id"), f"#{number}")
    trial = chat.label(item.get("trial"), 0)
    conversation = chat.Conversation.of(item["traj"])
    for index, problem in conversation.problems:
        problems.append(f"Task {task_id}, trial {trial}, message {index}: {problem}")
    shown = [replace(call, tool=visible(call.tool, 128)) for call in conversation.calls]
    return Run(task_id, trial, _expected(item), shown)


def _expected(item: exact.Args) -> list[tuple[str, Any]] | None:
    actions = paths.pick(item, "info.task.actions")
    if not isinstance(actions, list):
        return None
    try:
        return [(paths.pick(a, "name"), calls.arguments(paths.pick(a, "kwargs"))) for a in actions]
    except BadInput:
        return None
