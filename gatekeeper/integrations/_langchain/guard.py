"""`Client.guard` for a plain node: where that would wait, this interrupts the graph."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any, ParamSpec, TypeVar

from gatekeeper.client.call import Call, Shape
from gatekeeper.client.turn import Held, InDoubt, Refused
from gatekeeper.integrations._calls import REPEAT_OF, Answer, AnyClient, Status, ToolCall
from gatekeeper.integrations._langchain.pause import Wait, through_gate, through_gate_async
from gatekeeper.rules.errors import Unavailable
from gatekeeper.rules.exact import Args

P = ParamSpec("P")
T = TypeVar("T")

_ERRORS = {Status.HELD: Held, Status.REFUSED: Refused, Status.IN_DOUBT: InDoubt}


def guard(
    client: AnyClient, action: str, *, wait: Wait = "auto", skip: Collection[str] = ()
) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Gate a function, sync or async, that a node calls. Its parameters are the effect's arguments.

    While the effect is held, the node is interrupted. A call that has been made before returns
    the first result. One that did not or may not have happened raises `Refused` or `InDoubt`.
    """
    if not isinstance(action, str):
        raise TypeError('guard needs a client and an action: @guard(gate, "payments.transfer")')

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        shape = Shape(function, skip)
        if REPEAT_OF in shape.signature.parameters.keys() - shape.skip:
            raise TypeError(f"the gate keeps the name {REPEAT_OF} for itself: rename the parameter")

        def blocking(*positional: Any, **named: Any) -> Any:
            act = _Act(shape, action, Call(shape, positional, named))
            return act.result(through_gate(client, act.asked, act.perform, wait))

        async def awaiting(*positional: Any, **named: Any) -> Any:
            act = _Act(shape, action, Call(shape, positional, named))
            return act.result(await through_gate_async(client, act.asked, act.aperform, wait))

        return functools.wraps(function)(
            awaiting if inspect.iscoroutinefunction(function) else blocking
        )

    return decorate


class _Act:
    def __init__(self, shape: Shape, action: str, call: Call) -> None:
        self._shape, self._call = shape, call
        self._cause: Exception | None = None
        self.asked = ToolCall(action=action, args=call.args)

    def perform(self, cleared: Args) -> Any:
        function = self._call.with_arguments(cleared)
        try:
            return function()
        except Exception as error:
            self._cause = error
            raise

    async def aperform(self, cleared: Args) -> Any:
        try:
            return await self.perform(cleared)
        except Exception as error:
            self._cause = error
            raise

    def result(self, answer: Answer) -> Any:
        if answer.status is Status.PERFORMED:
            return answer.result
        if answer.status is Status.DELIVERED:
            return self._shape.result_from(answer.result)
        if answer.status is Status.UNREACHABLE:
            raise Unavailable(answer.message)
        raise _ERRORS[answer.status](answer.message, answer.effect) from self._cause
