"""A rule's `when`, in CEL. Only a real boolean is an answer."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_strings

from gatekeeper.rules.exact import Args
from gatekeeper.rules.text import visible

_ENVIRONMENT = cel.NewEnv(
    variables={
        "args": cel.Type.Map(cel.Type.STRING, cel.Type.DYN),
        "agent": cel.Type.STRING,
        "run": cel.Type.STRING,
    },
    extensions=[ext_strings.ExtStrings()],
)
_USE_OF_ARGS = re.compile(r"\bargs\b(?:\s*\.\s*(\w+)\b(?!\s*\())?")
_STATUS_NOISE = re.compile(r"^[A-Z_]+: (ERROR: <input>:\d+:)?| \[[A-Z_]+\]$| \(in container ''\)")


class Unanswerable(Exception):
    """The condition is neither true nor false for this request."""


class Condition:
    def __init__(self, source: str) -> None:
        try:
            self._program = _ENVIRONMENT.compile(source)
        except RuntimeError as error:
            raise ValueError(f"this CEL does not compile, at column {_plain(error)}") from None
        if self._program.return_type() not in (cel.Type.BOOL, cel.Type.DYN):
            raise ValueError("this CEL must give true or false, as `args.amount > 1000` does")
        # Only the arguments that it reads are converted, so another's odd value cannot spoil it.
        uses = _USE_OF_ARGS.findall(source)
        self._reads = set(uses) if all(uses) else None

    def holds(self, args: Args, *, agent: str, run: str) -> bool:
        if self._reads is not None:
            args = {name: args[name] for name in self._reads if name in args}
        try:
            answer = self._program.eval(data={"args": _for_cel(args), "agent": agent, "run": run})
        except RuntimeError as error:
            raise Unanswerable(_plain(error)) from None
        if answer.type() == cel.Type.BOOL:
            return answer.value() is True
        if answer.type() == cel.Type.ERROR:
            raise Unanswerable(_plain(answer.value()))
        raise Unanswerable("it gave neither true nor false")


@lru_cache(maxsize=4096)
def compiled(source: str) -> Condition:
    return Condition(source)


def _for_cel(value: Any) -> Any:
    """CEL has 64-bit integers and doubles. A value that they would alter is refused."""
    if isinstance(value, dict):
        return {_for_cel(key): _for_cel(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_for_cel(item) for item in value]
    if isinstance(value, str) and "\0" in value:
        # The library cuts text at a NUL, which would make "USD\0x" equal "USD".
        raise Unanswerable("a string holds a NUL character")
    if isinstance(value, bool) or not isinstance(value, int | Decimal):
        return value
    if -(2**63) <= value < 2**63 and value == int(value):
        return int(value)
    if Decimal(repr(float(value))) == value:
        return float(value)
    raise Unanswerable("a number has more digits than a rule can hold exactly")


def _plain(error: object) -> str:
    return visible(_STATUS_NOISE.sub("", str(error).partition("\n")[0]), 200)
