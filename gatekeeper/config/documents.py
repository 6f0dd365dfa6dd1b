"""YAML documents that remember their lines.

Every scalar is read as text, and the model says what it is. So `no` stays a name, and `1:30`
does not turn into 90.
"""

import codecs
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from gatekeeper.rules import limits
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.schema import Model, Place, explain
from gatekeeper.rules.text import quoted, visible

M = TypeVar("M", bound=Model)

_VARIABLE = re.compile(r"\$\{([^{}]*)\}")
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
_TOO_DEEP = f"this is nested deeper than the limit of {limits.NESTING} levels."
_HINTS = {
    "'\\t'": "Indent with spaces, not tabs.",
    "mapping values": 'Check the indentation, and quote any text that holds ": ".',
    "flow mapping": 'Quote text that holds one of , : ? [ ] { }, as in "${NAME}".',
    "block mapping": "Check the indentation, and quote any text that begins with { or a quote.",
}


class Mistakes(BadInput):
    """All that is wrong with some files, a line each."""

    code = "bad_configuration"

    def __init__(self, mistakes: list[str]) -> None:
        super().__init__("\n".join(mistakes))
        self.mistakes = mistakes


@dataclass
class Document:
    path: Path
    value: Any = None
    lines: dict[Place, int] = field(default_factory=dict)

    def at(self, place: Place, message: str) -> str:
        """`file:line: message`, at `place` or the nearest thing around it that has a line."""
        known = place
        while known and known not in self.lines and _lowered(known) not in self.lines:
            known = known[:-1]
        line = self.lines.get(known) or self.lines.get(_lowered(known), 1)
        return f"{self.path}:{line}: {message}"

    def as_(self, model: type[M]) -> M:
        try:
            return model.model_validate(self.value)
        except ValidationError as error:
            raise Mistakes([self.at(*mistake) for mistake in explain(error)]) from None

    def keep_only(self, keys: Collection[str]) -> None:
        if isinstance(self.value, dict):
            self.value = {key: item for key, item in self.value.items() if key.lower() in keys}

    def read_environment(self) -> None:
        """Replace each `${NAME}`. This is done after parsing, so a value cannot add a key."""
        missing: list[str] = []

        def fill(value: Any, place: Place) -> Any:
            if isinstance(value, dict):
                return {key: fill(item, (*place, key)) for key, item in value.items()}
            if isinstance(value, list):
                return [fill(item, (*place, n)) for n, item in enumerate(value)]
            if value is None:
                return None
            for name in _VARIABLE.findall(value):
                if not os.environ.get(name):
                    message = f"the environment variable {quoted(name)} is not set. Set it."
                    missing.append(self.at(place, message))
            return _VARIABLE.sub(lambda found: os.environ.get(found[1], ""), value)

        self.value = fill(self.value, ())
        if missing:
            raise Mistakes(missing)


def read(path: Path) -> list[Document]:
    """The documents of a file, less the empty ones."""
    text = _text(path)
    try:
        nodes = list(yaml.compose_all(text, _Loader))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        if error.context_mark and error.context and not error.context.endswith("block mapping"):
            mark = error.context_mark  # where the unclosed bracket or quote began
        problem = visible(", ".join(filter(None, [error.context, error.problem])))
        hint = next((f" {hint}" for sign, hint in _HINTS.items() if sign in problem), "")
        line = mark.line + 1 if mark else 1
        raise Mistakes([f"{path}:{line}: this is not valid YAML: {problem}.{hint}"]) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise Mistakes([f"{path}:{line}: remove the control character on this line."]) from None
    except RecursionError:
        raise Mistakes([f"{path}:1: {_TOO_DEEP}"]) from None
    builder = _Builder(path)
    return [builder.document(node) for node in nodes if node.tag != _NULL]


class _Builder:
    def __init__(self, path: Path) -> None:
        self._path, self._values = path, 0
        self._lines: dict[Place, int] = {}

    def document(self, node: yaml.Node) -> Document:
        self._lines = {(): node.start_mark.line + 1}
        return Document(self._path, self._build(node, (), 0), self._lines)

    def _build(self, node: yaml.Node, place: Place, depth: int) -> Any:
        self._values += 1
        if depth > limits.NESTING:
            raise self._mistake(node, _TOO_DEEP)
        if self._values > limits.YAML_VALUES:
            raise self._mistake(node, f"its aliases expand past {limits.YAML_VALUES:,} values.")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place, depth)
        if isinstance(node, yaml.SequenceNode):
            self._lines |= {(*place, n): v.start_mark.line + 1 for n, v in enumerate(node.value)}
            return [self._build(v, (*place, n), depth + 1) for n, v in enumerate(node.value)]
        return None if node.tag == _NULL else node.value

    def _mapping(self, node: yaml.MappingNode, place: Place, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._mistake(key, "a key must be text. Quote text that begins with {.")
            if key.tag == _MERGE:
                for base in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(base, yaml.MappingNode):
                        raise self._mistake(key, "<< must be given a mapping.")
                    merged = self._build(base, place, depth + 1) | merged
            elif key.value in own:
                raise self._mistake(
                    key,
                    f"the key {quoted(key.value)} is given twice. "
                    "Remove one, or begin a new policy with a line of ---.",
                )
            else:
                here = (*place, key.value)
                self._lines[here] = key.start_mark.line + 1
                self._lines.setdefault(_lowered(here), self._lines[here])
                own[key.value] = self._build(value, here, depth + 1)
        return merged | own

    def _mistake(self, node: yaml.Node, message: str) -> Mistakes:
        return Mistakes([f"{self._path}:{node.start_mark.line + 1}: {message}"])


class _Loader(yaml.SafeLoader):
    def parse_node(self, block: bool = False, indentless_sequence: bool = False) -> Any:
        # YAML takes the `!` of `when: ! args.trusted` for a tag, which would invert the rule.
        event = super().parse_node(block, indentless_sequence)
        if getattr(event, "tag", None):
            problem = "text that begins with ! must be in quotes"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
        return event


def _lowered(place: Place) -> Place:
    return tuple(step.lower() if isinstance(step, str) else step for step in place)


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(limits.YAML_BYTES + 1)
    except OSError as error:
        raise Mistakes([f"{path}: cannot read this file: {error.strerror}."]) from None
    if len(raw) > limits.YAML_BYTES:
        raise Mistakes(
            [f"{path}: this is past the limit of {limits.YAML_BYTES:,} bytes. Split it."]
        )
    utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return raw.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise Mistakes([f"{path}:{line}: this is not UTF-8. Save the file as UTF-8."]) from None
