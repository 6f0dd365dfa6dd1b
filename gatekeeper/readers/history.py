"""The history of a team of agents, as in the Who&When logs: turns of free text, and an answer."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from gatekeeper.readers import calls, chat
from gatekeeper.readers.native import Draft
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args
from gatekeeper.rules.text import visible

_ANSWER = re.compile(r"^[ \t*]*FINAL ANSWER:[ \t*]*(.*)", re.MULTILINE)
_TRACEBACK = "Traceback (most recent call last):"
_PEOPLE = ("human", "user", "system")


def matches(record: Args) -> bool:
    """With tool calls in it, a history is a chat transcript."""
    turns = record.get("history")
    return (
        isinstance(turns, list)
        and any(map(chat.is_message, turns))
        and not any(calls.asked_for(record))
    )


def convert(record: Args, source: str) -> Iterator[Draft]:
    stem = visible(PurePath(source.removesuffix(".gz")).stem, 60)
    run, turns = f"{stem}@{calls.fingerprint(record)}", record["history"]
    output = None
    for index, turn in enumerate(turns):
        if not chat.is_message(turn):
            yield BadInput(f'Run {run}, turn {index}: it has no "role" and "content".')
            continue
        # As in "Orchestrator (thought)".
        agent = str(turn.get("name") or turn.get("role")).partition(" (")[0]
        text = calls.text_of(turn.get("content")) or ""
        fields = {"type": "message", "agent": agent, "text": calls.excerpt(text)}
        yield fields | chat.untimed(run, index)
        if agent.lower() not in _PEOPLE:
            output = _output(text, agent) or output
    if output:
        yield output | chat.untimed(run, len(turns))


def _output(text: str, agent: str) -> Args | None:
    if not (answers := list(_ANSWER.finditer(text))):
        return None
    answer = calls.excerpt(answers[-1][1].strip())
    _, traceback, since = text[: answers[-1].start()].rpartition(_TRACEBACK)
    # A crash ends the turn, and what follows is the harness's. An agent quotes one in a fence.
    if traceback and "\n```" not in since:
        return {"type": "output", "text": answer, "note": f"After a traceback: {answer}"}
    return {"type": "output", "text": answer, "agent": agent}
