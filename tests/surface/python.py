"""The `__all__` of each public module, with the signatures and fields of what it names."""

import dataclasses
import inspect
import pkgutil
import re
from enum import Enum
from functools import cache
from importlib import import_module

from gatekeeper import GatekeeperError, integrations
from tests.surface.markdown import code, first_paragraph, table

_ADAPTERS = [m.name for m in pkgutil.iter_modules(integrations.__path__) if m.name[0] != "_"]
MODULES = [
    *("gatekeeper", "gatekeeper.testing", "gatekeeper.plugins"),
    *(f"gatekeeper.integrations.{name}" for name in _ADAPTERS),
]
_BY_KEYWORD = inspect.Parameter.KEYWORD_ONLY
_PROTOCOLS = ("__enter__", "__aenter__", "__call__")


@cache
def _names(module):
    return {name: getattr(import_module(module), name) for name in import_module(module).__all__}


def _is_ours(thing):
    return getattr(thing, "__module__", "").startswith("gatekeeper")


def _members(class_):
    """Less what a framework defines and calls, which is the framework's to promise."""
    theirs = {name for base in class_.__mro__ if not _is_ours(base) for name in vars(base)}
    names = {name: None for base in class_.__mro__ if _is_ours(base) for name in vars(base)}
    for name in names:
        if name not in theirs and (name[0] != "_" or name in _PROTOCOLS):
            member = getattr(class_, name)
            if inspect.isroutine(member) or isinstance(member, property):
                yield name, member


def _fields(class_):
    if issubclass(class_, Enum):
        return list(class_.__members__)
    if issubclass(class_, Exception):  # each `self.NAME =` of its constructors
        sources = [inspect.getsource(base) for base in class_.__mro__ if _is_ours(base)]
        return sorted(set(re.findall(r"self\.([a-z]\w*)(?=[\w.,: ]* = )", "".join(sources))))
    if _is_a_value(class_):
        return list(getattr(class_, "__struct_fields__", None) or class_.__dataclass_fields__)
    return []


def _is_a_value(class_):
    has_methods = any(not _is_ours(base) for base in class_.__mro__[:-1])
    is_plain = dataclasses.is_dataclass(class_) and not has_methods
    return hasattr(class_, "__struct_fields__") or is_plain


def _callables(name, thing):
    """What a user calls. The gate makes its own values and errors, but for these."""
    if not inspect.isclass(thing):
        yield name, thing
        return
    made_by_the_gate = _fields(thing) and name != "Found"
    if not (made_by_the_gate or issubclass(thing, Exception) or vars(thing).get("_is_protocol")):
        yield name, thing
    yield from ((f"{name}.{member}", each) for member, each in _members(thing))


def _parameters(function):
    bare = inspect.Parameter.empty
    found = inspect.signature(function).parameters.values()
    return [p.replace(annotation=bare) for p in found if p.name != "self"]


def _call(name, function, parameters):
    waited = "await " if inspect.iscoroutinefunction(function) else ""
    return f"{waited}{name}{inspect.Signature(parameters)}"


def facts():
    for module in MODULES:
        for name, thing in _names(module).items():
            yield f"{module}.{name}"
            if inspect.isclass(thing):
                yield from (f"{module}.{name}.{field}" for field in _fields(thing))
                if issubclass(thing, GatekeeperError):
                    yield f"{module}.{name} has the code {thing.code}"
                bases = [base.__name__ for base in thing.__mro__[1:] if _is_ours(base)]
                yield from (f"{module}.{name} is a {b}" for b in bases if b in _names(module))
            for called, function in _callables(name, thing):
                yield from _signature(f"{module}.{called}", function)


def _signature(name, function):
    """An optional keyword has a line of its own, so that a new one is only an addition."""
    if isinstance(function, property):
        yield name
        return
    parameters = _parameters(function)
    optional = [p for p in parameters if p.kind is _BY_KEYWORD and p.default is not p.empty]
    waited = " is awaited" if inspect.iscoroutinefunction(function) else ""
    yield f"{name}{inspect.Signature([p for p in parameters if p not in optional])}{waited}"
    yield from (f"{name}(..., {parameter})" for parameter in optional)


def reference():
    return {"python": _modules()}


def _modules():
    for module in MODULES:
        yield from (f"## `{module}`", "")
        names = sorted(_names(module).items(), key=lambda item: _is_an_error(item[1]))
        yield from table(("Name", "Is"), [row for item in names for row in _rows(*item)])


def _is_an_error(thing):
    return inspect.isclass(thing) and issubclass(thing, Exception)


def _rows(name, thing):
    called = dict(_callables(name, thing))
    if name not in called:
        shared = _fields(GatekeeperError) if GatekeeperError in thing.__mro__[1:] else []
        own = [field for field in _fields(thing) if field not in shared]
        fields = f" It has {code(own)}." if own else ""
        if len(_fields(thing)) > 12:
            fields = " It has [an effect's fields](api.md#an-effect)."
        yield f"`{name}`", f"{_summary(thing)}{fields}".strip()
    for each, function in called.items():
        if "__" in each or each.startswith("AsyncClient."):  # the page says it is as Client
            continue
        is_property = isinstance(function, property)
        shown = each if is_property else _call(each, function, _parameters(function))
        yield f"`{shown}`", _summary(function)


def _summary(thing):
    own = vars(thing).get("__doc__") if inspect.isclass(thing) else thing.__doc__
    return first_paragraph(own)
