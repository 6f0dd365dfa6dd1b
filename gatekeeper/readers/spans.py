"""Spans, from OTLP or Langfuse: a tool's span is `executed`, and a model's is `usage`.

Spans arrive in any grouping, so an event's content depends on its own span alone.
"""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

from gatekeeper.readers import calls, native
from gatekeeper.readers.native import Draft
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args
from gatekeeper.rules.text import counted, quoted

_REMEMBERED = 100_000

# Attributes, best first: of the GenAI conventions, of OpenInference, and of single frameworks.
KIND = ("openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind")
TOOL = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
ARGS = (
    *("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "input.value"),
    *("tool_arguments", "ai.toolCall.args", "traceloop.entity.input"),
)
RESULT = (
    *("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "output.value"),
    *("tool_response", "ai.toolCall.result", "traceloop.entity.output"),
)
RUN = ("gen_ai.conversation.id", "session.id", "gcp.vertex.agent.session_id")
AGENT = ("gen_ai.agent.name", "agent.name", "service.name")
TOKENS = ("gen_ai.usage.total_tokens", "llm.token_count.total", "llm.usage.total_tokens")
_IN = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
_OUT = (
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
)
_REPLIES = ("gen_ai.output.messages", "gcp.vertex.agent.llm_response", "output.value")
_REPLY_PARTS = ("llm.output_messages.", "gen_ai.completion.")
_MODELS = {"llm", "chat", "text_completion", "generate_content"}
_STEPS = ("agent", "chain", "workflow", "task", "invoke_agent", "create_agent", "invoke_workflow")
# Google's ADK sums up calls that ran side by side, each of which has a span of its own.
_MERGED = ("(merged)", "(merged tools)")


class Kind(Enum):
    TOOL = auto()
    MODEL = auto()
    STEP = auto()  # an agent or a chain: its tokens are the sum of its children's
    OTHER = auto()


@dataclass
class Span:
    """`failure` is None unless the span says that it failed."""

    trace: str
    id: str
    parent: str | None
    name: str
    time: Any
    attributes: Args
    failure: str | None

    def first(self, names: tuple[str, ...]) -> Any:
        found = (self.attributes.get(name) for name in names)
        return next((value for value in found if value is not None and value != ""), None)

    @cached_property
    def kind(self) -> Kind:
        said = [str(self.attributes[name]).lower() for name in KIND if name in self.attributes]
        if "tool" in said or "execute_tool" in said:
            return Kind.OTHER if self.tool in _MERGED else Kind.TOOL
        if said and said[0] in _STEPS:
            return Kind.STEP
        if not _MODELS.isdisjoint(said):
            return Kind.MODEL
        if self.first(TOOL) is not None or self.name.startswith("execute_tool "):
            return Kind.OTHER if self.tool in _MERGED else Kind.TOOL
        return Kind.OTHER if self.first(TOKENS + _IN + _OUT) is None else Kind.MODEL

    @property
    def tool(self) -> str:
        name = self.first((*TOOL, "traceloop.entity.name"))
        return name if isinstance(name, str) else self.name.removeprefix("execute_tool ")

    @property
    def spends(self) -> bool:
        return self.kind is Kind.MODEL and self.first(TOKENS + _IN + _OUT) is not None

    def asks(self) -> set[str]:
        """The tools that this model call asked for."""
        names = {
            str(value)
            for key, value in self.attributes.items()
            if key.startswith(_REPLY_PARTS) and key.endswith(".name") and ".tool_calls." in key
        }
        return names or set(calls.asked_for(calls.held(self.first(_REPLIES))))


class Traces:
    """The spans of one file or request."""

    def __init__(self) -> None:
        self._wrappers: OrderedDict[tuple[str, str], None] = OrderedDict()
        self._asked: set[str] = set()
        self._called: set[str] = set()
        self._others = 0

    def convert(self, spans: list[Span]) -> Iterator[Draft]:
        self._find_wrappers(spans)
        for span in spans:
            try:
                if span.kind is Kind.MODEL and len(self._asked) < _REMEMBERED:
                    self._asked |= span.asks()
                if span.kind is Kind.TOOL:
                    if len(self._called) < _REMEMBERED:
                        self._called.add(span.tool)
                    yield from _executed(span)
                elif span.spends and (span.trace, span.id) not in self._wrappers:
                    yield _shared(span) | {"type": "usage", "tokens": _tokens(span)}
                else:
                    self._others += 1
            except BadInput as error:
                yield BadInput(f"Span {quoted(span.id)}: {error.message}")

    def account(self) -> Iterator[Draft]:
        """What is left over at the end of a file."""
        for tool in sorted(self._asked - self._called):
            yield BadInput(
                f"A model asked for the tool {quoted(tool)}, but no span shows it running, so "
                "its calls were not checked. Instrument the tool as well as the model."
            )
        if self._others:
            yield f"{counted(self._others, 'span')} held no tool call and no tokens of their own."

    def _find_wrappers(self, spans: list[Span]) -> None:
        """Layers of instrumentation each report one model call. Only the innermost counts."""
        by_id = {(span.trace, span.id): span for span in spans}
        for start in spans:
            span: Span | None = start
            if not (start.spends or (start.trace, start.id) in self._wrappers):
                continue
            # A model that is called by a tool or another agent spends tokens of its own.
            while span and span.parent and span.kind in (Kind.MODEL, Kind.OTHER):
                if (parent := (span.trace, span.parent)) in self._wrappers:
                    break
                self._wrappers[parent] = None
                span = by_id.get(parent)
        while len(self._wrappers) > max(_REMEMBERED, 2 * len(spans)):
            self._wrappers.popitem(last=False)


def _shared(span: Span) -> Args:
    agent = span.first(AGENT)
    return {
        "id": f"{span.trace}-{span.id}",
        "time": span.time,
        "run": span.first(RUN) or span.trace,
        "agent": None if str(agent).startswith("unknown_service") else agent,
        "parent": span.parent and f"{span.trace}-{span.parent}",
    }


def _executed(span: Span) -> Iterator[Draft]:
    args, given = None, span.first(ARGS)
    if given is not None:
        # A tool with one parameter is given bare text.
        whole = isinstance(given, dict) or (isinstance(given, str) and given.lstrip()[:1] == "{")
        try:
            args = calls.arguments(given if whole else {"input": given})
        except BadInput as error:
            where = f"Span {quoted(span.id)}: the arguments of {quoted(span.tool)}"
            yield BadInput(f"{where} are bad. {error.message}")
    result, error_type = calls.text_of(span.first(RESULT)), span.first(("error.type",))
    failed = span.failure is not None or bool(error_type) or calls.reports_failure(result or "")
    said = span.failure or result or calls.text_of(error_type)
    status = span.first(("http.response.status_code",))
    yield _shared(span) | calls.executed(span.tool, args, said, failed) | {"status": status}


def _tokens(span: Span) -> int:
    total = span.first(TOKENS)
    counts = [span.first(_IN), span.first(_OUT)] if total is None else [total]
    return sum(native.tokens(count) for count in counts if count is not None)
