"""What Claude Code sends a hook on stdin."""

import re
import sys
from typing import Any

import msgspec
from msgspec import Struct

from gatekeeper.client.values import to_json
from gatekeeper.integrations._events import label
from gatekeeper.rules import exact, limits
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args

CWD = "_cwd"
# A built-in tool takes no argument of ours, but a shell command can end in a comment.
_REPEAT = re.compile(r"# *repeat_of=(ef_\w+)$")


class Input(Struct, frozen=True):
    hook_event_name: str
    session_id: str
    cwd: str = ""
    source: str = ""
    agent_id: str | None = None
    tool_name: str = ""
    tool_input: dict[str, Any] | None = None
    tool_use_id: str = ""
    tool_response: Any = None

    @property
    def run(self) -> str:
        return label(self.session_id)

    @property
    def is_shell(self) -> bool:
        return self.tool_name in ("Bash", "PowerShell")

    @property
    def args(self) -> Args:
        """The same command in another directory is another act, so people are shown both."""
        args: Args = to_json(self.tool_input)
        return args | {CWD: self.cwd} if self.is_shell else args

    @property
    def repeat_of(self) -> str | None:
        command = str((self.tool_input or {}).get("command")).rstrip()
        return found[1] if self.is_shell and (found := _REPEAT.search(command)) else None

    @property
    def interrupted(self) -> bool:
        return isinstance(self.tool_response, dict) and bool(self.tool_response.get("interrupted"))


def read() -> Input:
    if sys.stdin is None or sys.stdin.isatty():
        raise BadInput("A coding agent runs this command, and sends it the call on stdin.")
    raw = sys.stdin.buffer.read(limits.EVENTS_BODY_BYTES + 1)
    exact.refuse_past_limit(len(raw), limits.EVENTS_BODY_BYTES)
    try:
        given = msgspec.convert(exact.parse(raw), Input)
    except msgspec.ValidationError as error:
        raise BadInput(f"Its input is not that of a Claude Code hook: {error}.") from None
    about_a_tool = given.tool_name and given.tool_use_id and given.tool_input is not None
    if not (given.session_id and (about_a_tool or given.hook_event_name == "SessionStart")):
        raise BadInput("Its input needs session_id, tool_name, tool_input and tool_use_id.")
    return given
