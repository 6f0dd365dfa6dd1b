"""One call of a guarded function, as the arguments of an effect, and back again."""

import contextlib
import inspect
import typing
from collections.abc import Callable, Collection, Iterator
from typing import Any

from gatekeeper.client.values import from_json, to_json
from gatekeeper.rules import exact
from gatekeeper.rules.errors import BadInput, NotPerformed
from gatekeeper.rules.exact import Args


@contextlib.contextmanager
def before_performing() -> Iterator[None]:
    """A person's revision may not fit the function, and that is a failure, not a doubt."""
    try:
        yield
    except BadInput as error:
        raise NotPerformed(f"it cannot be performed as it was cleared: {error}") from None


class Shape:
    """A function's parameters: which are the effect's arguments, and of what types."""

    def __init__(self, function: Callable[..., Any], skip: Collection[str]) -> None:
        self.function = function
        self.signature = inspect.signature(function)
        parameters = self.signature.parameters
        if unknown := sorted(set(skip) - parameters.keys()):
            raise TypeError(f"skip names {unknown}, which the function does not take")
        inner = inspect.unwrap(function)
        if inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
            raise TypeError("a generator cannot be guarded: it would act after it has returned")
        self.skip = {*skip, *({"self", "cls"} & set(list(parameters)[:1]))}
        self.extra = next((p.name for p in parameters.values() if p.kind is p.VAR_KEYWORD), None)

    def hint(self, name: str) -> Any:
        parameter = self.signature.parameters.get(name)
        if parameter and parameter.kind is parameter.VAR_POSITIONAL:
            return tuple
        try:
            return typing.get_type_hints(self.function, include_extras=True).get(name)
        except (NameError, TypeError):
            return None

    def result_from(self, stored: Any) -> Any:
        """A stored result, as the type that the function returns if it fits that."""
        try:
            return from_json(stored, self.hint("return") or Any)
        except ValueError:
            return stored


class Call:
    def __init__(self, shape: Shape, positional: tuple[Any, ...], named: Args) -> None:
        self._shape = shape
        self._bound = shape.signature.bind(*positional, **named)
        self._bound.apply_defaults()
        self._given = {k: v for k, v in self._bound.arguments.items() if k not in shape.skip}
        if shape.extra in self._given:
            self._given |= self._given.pop(shape.extra)
        try:
            self.args: Args = to_json(self._given, whole=True)
        except BadInput as error:
            hint = " Leave out what is not part of the act, with guard(..., skip=[NAME])."
            raise BadInput(error.message + hint * (error.code != "bad_json")) from None

    @before_performing()
    def with_arguments(self, cleared: Args) -> Callable[[], Any]:
        """The call, with exactly the arguments that were cleared. Raises `NotPerformed`.

        They differ from the caller's after a revision, or when a retry has reworded one.
        """
        shape, arguments = self._shape, self._bound.arguments
        values = {name: self._value(name, value) for name, value in cleared.items()}
        for name in arguments.keys() - shape.skip - {shape.extra}:
            if name not in values:
                raise BadInput(f"it lacks the argument {name}")
            arguments[name] = values.pop(name)
        if shape.extra and shape.extra not in shape.skip:
            arguments[shape.extra] = values
        elif values:
            raise BadInput(f"the function takes no argument {next(iter(values))}")
        return lambda: shape.function(*self._bound.args, **self._bound.kwargs)

    def _value(self, name: str, cleared: Any) -> Any:
        given = self._given.get(name)
        # Compared afresh: the caller's object may have been changed while the effect was held.
        if name in self._given and exact.same(to_json(given), cleared):
            return given
        for type_ in [hint] if (hint := self._shape.hint(name)) else [type(given), Any]:
            try:
                value = from_json(cleared, type_)
            except ValueError:
                continue
            if exact.same(to_json(value), cleared):
                return value
        raise BadInput(f"its {name} does not fit the function's type for it")
