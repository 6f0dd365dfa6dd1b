"""What the adapters share of a function that they gate: its name, its JSON and its errors."""

import contextlib
import logging
import traceback
from collections.abc import Collection, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any

from gatekeeper.client.turn import NotPerformed
from gatekeeper.integrations._calls import REPEAT_OF, REPEAT_OF_SCHEMA
from gatekeeper.rules import exact
from gatekeeper.rules.errors import BadInput, did_you_mean
from gatekeeper.rules.exact import Args

logger = logging.getLogger("gatekeeper")

Tools = Mapping[str, str] | Iterable[str]


def actions_of(tools: Tools) -> dict[str, str]:
    """Each gated tool's action, by the tool's name."""
    if isinstance(tools, str):
        raise TypeError(f'tools is a mapping or a list: {{"{tools}": "ACTION"}} or ["{tools}"]')
    return dict(tools) if isinstance(tools, Mapping) else {name: name for name in tools}


def refuse_unmatched(gated: Iterable[str], known: Collection[str], advice: str) -> None:
    for name in gated:
        if name not in known:
            raise ValueError(
                f'There is no tool "{name}" to gate.{did_you_mean(name, known)} {advice}'
            )


def with_repeat_of(name: str, schema: Args) -> Args:
    properties = schema.get("properties", {})
    if REPEAT_OF in properties:
        raise ValueError(f'The tool "{name}" has a parameter {REPEAT_OF}. Rename it, to gate it.')
    return schema | {"properties": properties | {REPEAT_OF: dict(REPEAT_OF_SCHEMA)}}


def read_arguments(given: Any) -> tuple[Args, Args]:
    """From JSON or a dict: the tool's own arguments, and `repeat_of` if the model gave one."""
    args = exact.loads(given.strip() or "{}") if isinstance(given, str) else exact.clean(given)
    if not isinstance(args, dict):
        raise BadInput("The arguments must be a JSON object.")
    repeat_of = args.pop(REPEAT_OF, None)
    _refuse_rounding(args)
    return args, {REPEAT_OF: repeat_of} if repeat_of else {}


def as_json(args: Args) -> str:
    """For the framework to parse. Raises `BadInput` if it would change a number in doing so."""
    _refuse_rounding(args)
    return exact.dumps(args).decode()


@contextlib.contextmanager
def logging_errors(name: str) -> Iterator[None]:
    """The run goes on after a gated tool raises, so only the log can show where it did."""
    try:
        yield
    except NotPerformed:
        raise
    except Exception as error:
        # Not its text, which can hold a secret.
        logger.error(
            "The tool %s raised %s, so its effect is in doubt.\n%s",
            *(name, type(error).__name__, "".join(traceback.format_tb(error.__traceback__))),
        )
        raise


def _refuse_rounding(value: Any) -> None:
    """Both frameworks read a JSON fraction as a float, even for a parameter that is a Decimal."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _refuse_rounding(item)
    elif isinstance(value, Decimal) and Decimal(str(float(value))) != value:
        raise BadInput(
            f"The number {value} would be rounded on its way to the tool. "
            "Give fewer digits, or a string if the tool takes one."
        )
