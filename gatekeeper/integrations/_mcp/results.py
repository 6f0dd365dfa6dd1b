"""Between the gate's answers and MCP's tool results."""

import contextlib
import json

from mcp import types

from gatekeeper.client.values import as_result
from gatekeeper.integrations._calls import Answer, Status, its_result
from gatekeeper.rules import exact
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args

_KEPT_CHARS = 20_000


def text_of(result: types.CallToolResult) -> str:
    return "\n".join(block.text for block in result.content if block.type == "text")


def to_keep(result: types.CallToolResult) -> Args:
    """What the gate stores, from which any proxy can give the result later."""
    whole = result.model_dump(
        mode="json", by_alias=True, exclude_none=True, include={"content", "structured_content"}
    )
    with contextlib.suppress(BadInput):
        as_result(whole)
        return whole
    text = f"The result could not be kept whole. Its text began: {text_of(result)[:_KEPT_CHARS]}"
    return {"content": [{"type": "text", "text": text}]}


def of_answer(
    answer: Answer, note: str = "", own: types.CallToolResult | None = None
) -> types.CallToolResult:
    """The gate's words, then the tool's result if there is one: `own`, or the stored copy."""
    effect, message = answer.effect, answer.message
    result = own or _kept(answer)
    if result and effect:
        message = message.removesuffix(its_result(effect))
    said = types.TextContent(text=f"{message.strip()} {note}".strip())
    about = {"gatekeeper/status": answer.status.value}
    about |= {"gatekeeper/effect": effect.id} if effect else {}
    reply = types.CallToolResult(
        content=[said, *(result.content if result else ())],
        is_error=not (answer.happened or answer.status is Status.HELD),
        _meta=about,
    )
    if result and result.structured_content is not None:
        reply.structured_content = result.structured_content
    return reply


def _kept(answer: Answer) -> types.CallToolResult | None:
    try:
        stored = json.loads(exact.dumps(answer.result))
        return types.CallToolResult.model_validate(stored, by_name=False)
    except ValueError:
        return None  # there is none, or a destination or another adapter stored it
