"""What traces and transcripts share: a tool call's arguments, its result, and how it went."""

import ast
import json
import re
from collections.abc import Iterator
from decimal import Decimal
from hashlib import sha256
from typing import Any

from gatekeeper.readers import decode
from gatekeeper.rules import exact, limits
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args

# The rest of an event, with its result cut to `limits.TEXT_CHARS`, fits in what this leaves.
_ARGS_BYTES = limits.EVENT_BYTES - 10 * limits.TEXT_CHARS
_LITERAL_CHARS = 100_000
_ERROR = re.compile(r"\s*(?:Error|ERROR|error:|An error occurred)(?![a-zS])")
_CALL_TYPE = re.compile(r"(?:\w+_)?(?:tool_use|call)|tool-call")
_CALL_KEY = re.compile(r"(?:tool|function)_?(?:call|use|invocation)s?", re.IGNORECASE)


def arguments(given: Any) -> Args:
    """From an object, or from text that holds one as JSON or as a Python literal."""
    if isinstance(given, str):
        text = given.strip() or "{}"
        try:
            given = decode.loads(text)
        except BadInput as error:
            given = _literal(text, error)
    args = exact.clean(given, 1)
    if not isinstance(args, dict):
        raise BadInput("Give a JSON object.")
    if len(exact.dumps(args)) > _ARGS_BYTES:
        raise BadInput(f"They are past the limit of {_ARGS_BYTES:,} bytes.")
    return args


def held(value: Any) -> Any:
    """The JSON that `value` holds if it is such text, or else `value`."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
        found = decode.quickly(value.encode(errors="replace"))
        return value if found is None else found
    return value


def text_of(content: Any) -> str | None:
    """A message's or a result's content: text, a list of parts, or any other JSON."""
    if isinstance(content, list) and all(
        isinstance(part, dict) and isinstance(part.get("text"), str) for part in content
    ):
        return "".join(part["text"] for part in content)
    if content is None or isinstance(content, str):
        return content
    return json.dumps(content, default=_plain, ensure_ascii=False)


def excerpt(text: str | None) -> str | None:
    """As much of a long text as an event keeps. A log may have cut a character in half."""
    return text and text[: limits.TEXT_CHARS].encode(errors="replace").decode()


def reports_failure(result: str) -> bool:
    """Most tools return their errors as results, under a span or message that says nothing."""
    if _ERROR.match(result):
        return True
    said = held(result)
    if not isinstance(said, dict):
        return False
    flagged = said.get("isError") is True or said.get("is_error") is True
    denied = said.get("success") is False or said.get("ok") is False
    failed = str(said.get("status")).lower() in ("error", "failed", "failure")
    return flagged or denied or failed or bool(said.get("error"))


def executed(tool: str, args: Args | None, result: str | None, failed: bool | None) -> Args:
    """`failed` is None if nothing says how the call went."""
    return {
        "type": "executed",
        "action": tool,
        "args": args,
        "outcome": None if failed is None else "error" if failed else "ok",
        "error" if failed else "result": excerpt(result),
    }


def asked_for(value: Any) -> Iterator[str]:
    """The tools that a model asks for anywhere in `value`, in any vendor's shape."""
    stack = [value]
    while stack:
        value = stack.pop()
        if isinstance(value, list):
            stack += value
        elif isinstance(value, dict):
            if isinstance(kind := value.get("type"), str) and _CALL_TYPE.fullmatch(kind):
                yield name_of(value) or kind
                continue
            for key, item in value.items():
                if key == "tool_calls" or (
                    isinstance(item, dict | list) and _CALL_KEY.fullmatch(key)
                ):
                    each = item if isinstance(item, list) else [item] if item else []
                    yield from (name_of(call) or "?" for call in each)
                else:
                    stack.append(item)


def name_of(call: Any) -> str | None:
    inner = (call.get("function") or call) if isinstance(call, dict) else None
    name = inner.get("name") if isinstance(inner, dict) else None
    return name if isinstance(name, str) and name.strip() else None


def fingerprint(value: Any) -> str:
    """Names a recording that has no id of its own, alike in whatever file it is found."""
    return sha256(json.dumps(value, default=_plain, sort_keys=True).encode()).hexdigest()[:12]


def _plain(value: Any) -> Any:
    return float(value) if isinstance(value, Decimal) else str(value)


def _literal(text: str, not_json: BadInput) -> Any:
    """Parsed, never run. Not `ast.literal_eval`, which rounds numbers and hides a repeated key."""
    if len(text) > _LITERAL_CHARS:
        raise not_json
    try:
        return _value(ast.parse(text, mode="eval").body, text.encode().splitlines())
    except (SyntaxError, ValueError, ArithmeticError, RecursionError, MemoryError):
        raise not_json from None


def _value(node: ast.expr | None, lines: list[bytes]) -> Any:
    match node:
        case ast.Constant(value=float()):
            return Decimal(lines[node.lineno - 1][node.col_offset : node.end_col_offset].decode())
        case ast.Constant(value=str() | int() | None as value):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float())):
            number = _value(node.operand, lines)
            return number.copy_negate() if isinstance(number, Decimal) else -number
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item, lines) for item in items]
        case ast.Dict(keys=keys, values=values):
            names = [_value(key, lines) for key in keys]
            if all(isinstance(name, str) for name in names) and len(set(names)) == len(names):
                return {name: _value(item, lines) for name, item in zip(names, values, strict=True)}
    raise ValueError
