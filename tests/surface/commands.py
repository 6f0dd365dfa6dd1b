"""The commands, their arguments and their options. What is hidden is not promised."""

import re
import tomllib
from enum import Enum
from functools import cache
from pathlib import Path
from typing import NamedTuple, get_args

import typer

from gatekeeper.cli import app
from gatekeeper.cli.commands import SECTIONS
from gatekeeper.integrations._hook.guard import command_line

_PYPROJECT = Path(__file__).parents[2] / "pyproject.toml"
# The page explains these once.
_SHARED = {"--config", "--json", "--yes", "--as", "--since", "--until"}
_PLAIN = re.compile(r"Only this (action|agent|run)\.|The effect's id\.")


class Parameter(NamedTuple):
    flags: list[str]  # none, for an argument
    value: str  # empty, for a switch
    help: str
    required: bool = False
    repeats: bool = False
    default: object = None
    choices: tuple[str, ...] = ()


@cache
def _commands():
    """Each one's help and parameters, by its words."""

    def walk(words, command):
        shown = [p for p in command.params if not getattr(p, "hidden", False)]
        yield words, (command.help, [_parameter(each) for each in shown])
        for name, inner in getattr(command, "commands", {}).items():
            yield from walk(f"{words} {name}", inner)

    found = dict(walk("gatekeeper", typer.main.get_command(app)))
    hook = command_line()
    options = [action for action in hook._actions if action.dest != "help"]
    found["gatekeeper hook"] = (
        hook.description,
        [
            Parameter(o.option_strings, o.metavar, _sentence(o.help), default=o.default)
            for o in options
        ],
    )
    return found


def _sentence(text):
    return f"{text[0].upper()}{text[1:]}."


def _parameter(given):
    is_option = given.param_type_name == "option"
    annotation = given.type_descriptor.annotation
    return Parameter(
        flags=[*given.opts, *given.secondary_opts] if is_option else [],
        value=""
        if getattr(given, "is_flag", False)
        else given.metavar or given.name.strip("_").upper(),
        help=given.help or "",
        required=given.required,
        repeats=given.multiple or given.nargs == -1,
        default=given.default or None,
        choices=tuple(_choices(annotation)),
    )


def _choices(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        yield from (member.value for member in annotation)
    for inner in get_args(annotation):
        yield from _choices(inner)


def facts():
    for words, (_, parameters) in _commands().items():
        arguments = [parameter for parameter in parameters if not parameter.flags]
        names = {p: f"argument {n}" for n, p in enumerate(map(id, arguments), 1)}
        needed = [names.get(id(p)) or p.flags[0] for p in parameters if p.required]
        yield f"{words}: requires {', '.join(needed) or 'nothing'}"
        for each in parameters:
            for name in each.flags or [names[id(each)]]:
                yield f"{words}: {name}{' takes a value' * bool(each.value and each.flags)}"
                yield from [f"{words}: {name} repeats"] * each.repeats
                yield from (f"{words}: {name} takes {choice}" for choice in each.choices)
                if each.default is not None:
                    yield f"{words}: {name} defaults to {each.default}"
    project = tomllib.loads(_PYPROJECT.read_text())["project"]
    extras = project["optional-dependencies"].keys() - {"dev"}
    yield from (f"pip install {project['name']}[{extra}]" for extra in extras)


def reference():
    return {"commands": _sections()}


def _sections():
    for title, section in SECTIONS.items():
        yield from (f"## {title}", "")
        for words, (help_, parameters) in _commands().items():
            if words.partition(" ")[2].partition(" ")[0] in section and parameters:
                yield from _command(words, help_, parameters)


def _command(words, help_, parameters):
    own = [p for p in parameters if not (p.flags and _goes_without_saying(p))]
    usage = [
        _usage(p) for p in sorted(own, key=lambda p: bool(p.flags)) if p.required or not p.flags
    ]
    shared = [f"[{p.flags[0]}{p.value and ' '}{p.value}]" for p in parameters if p not in own]
    options = ["[OPTIONS]"] * any(p.flags and not p.required for p in own)
    yield from (f"### {words.partition(' ')[2]}", "")
    yield from (f"`{' '.join([words, *usage, *options, *shared])}`", "")
    for paragraph in help_.strip().split("\n\n"):
        as_it_is = paragraph.lstrip(" ").startswith("\b")
        yield (
            f"```text{paragraph.lstrip(' ')[1:]}\n```" if as_it_is else " ".join(paragraph.split())
        )
        yield ""
    if explained := [p for p in own if not _goes_without_saying(p)]:
        yield from (f"- `{_usage(p)}`: {_meaning(p)}" for p in explained)
        yield ""


def _goes_without_saying(parameter):
    return _SHARED & set(parameter.flags) or _PLAIN.fullmatch(parameter.help)


def _usage(parameter):
    return " ".join(filter(None, [", ".join(parameter.flags), parameter.value]))


def _meaning(parameter):
    said = re.sub(r"\[default: (.*)\]", r"Default: \1.", parameter.help)
    if parameter.flags and parameter.choices:
        said = f"{said} One of {', '.join(parameter.choices)}."
    if parameter.default is not None and "default" not in said.lower():
        said = f"{said} Default: `{parameter.default}`."
    return said.strip()
