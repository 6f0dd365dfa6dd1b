"""YAML documents that remember their lines.

Every scalar is read as text, and the model says what it is. So `no` stays a name, and `1:30`
does not turn into 90.
"""

import codecs
import contextlib
import os
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from gatekeeper.rules import limits
from gatekeeper.rules.errors import BadInput, TooLarge
from gatekeeper.rules.schema import Mistake, Model, Place, explain
from gatekeeper.rules.text import quoted, visible

M = TypeVar("M", bound=Model)

_VARIABLE = re.compile(r"\$\{(?:([A-Za-z_][A-Za-z0-9_]*)\})?")
_COLON = re.compile(r"\s*:")
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
_TOO_DEEP = f"this is nested deeper than the limit of {limits.NESTING} levels."
_TOO_LARGE = "with its aliases expanded, this file is too large. Split it."
_PASTED_SPACE = re.compile(r"^[ -]*([\w.]+:)?\xa0", re.MULTILINE)
_HINTS = {
    "'\\t'": "Indent with spaces, not tabs.",
    "mapping values": 'Check the indentation, and quote any text that holds ": ".',
    "a tag": "Quote text that begins with !.",
    "alias": "Quote text that begins with *. An alias needs its &anchor in the same document.",
    "flow mapping": "Quote text that holds one of , : ? [ ] { }.",
    "flow sequence": "Close the [, and quote text that holds one of , : ? [ ] { }.",
    "block mapping": "Check the indentation, and quote any text that begins with { or a quote.",
    "expected ':'": "Write `key: value`, with a space after the colon.",
    "escape": "Use single quotes round text that holds a backslash.",
    "quoted scalar": "Close the quote.",
}
# The parser quotes an alias, an anchor or a tag in full, and it may be an unquoted secret.
_ECHO = re.compile(r"(?<=alias|nchor|andle) '.*?'")


class Mistakes(BadInput):
    """All that is wrong with some files, a line each."""

    code = "bad_configuration"

    def __init__(self, mistakes: list[str]) -> None:
        super().__init__("\n".join(mistakes))
        self.mistakes = mistakes


@dataclass
class Document:
    """`flaws` are the mistakes found before validation, which `as_` reports with its own."""

    path: Path
    value: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    flaws: list[Mistake] = field(default_factory=list)
    bare: dict[Place, bool] = field(default_factory=dict)  # whether a scalar has no quotes

    def where(self, place: Place) -> str:
        """`file:line`, of `place` or the nearest thing around it that has a line."""
        return f"{self.path}:{self._line(place)}"

    def at(self, place: Place, message: str) -> str:
        return f"{self.where(place)}: {message}"

    def report(self, mistakes: Iterable[Mistake]) -> list[str]:
        return [self.at(*m) for m in sorted(mistakes, key=lambda m: self._line(m[0]))]

    def as_(self, model: type[M]) -> M:
        valid, mistakes = self.examine(model)
        if valid is None or mistakes:
            raise Mistakes(self.report(mistakes))
        return valid

    def examine(self, model: type[M]) -> tuple[M | None, list[Mistake]]:
        """The mistakes, and what the keys with no mistake come to, so checking can go on."""
        try:
            return model.model_validate(self.value), list(self.flaws)
        except ValidationError as error:
            found = list(explain(error))
        flawed = {self._line(place) for place, _ in self.flaws}
        mistakes = self.flaws + [m for m in found if self._line(m[0]) not in flawed]
        if isinstance(self.value, dict):
            bad = {_lowered(place[:1]) for place, _ in found}
            sound = {key: item for key, item in self.value.items() if (key.lower(),) not in bad}
            with contextlib.suppress(ValidationError):
                return model.model_validate(sound), mistakes
        return None, mistakes

    def keep_only(self, keys: Collection[str]) -> None:
        if isinstance(self.value, dict):
            self.value = {key: item for key, item in self.value.items() if key.lower() in keys}

    def rewrite(self, change: Callable[[str, Place], Any]) -> None:
        """Put what `change` makes of each piece of text in its place."""

        def walk(value: Any, place: Place) -> Any:
            if isinstance(value, dict):
                return {key: walk(item, (*place, key)) for key, item in value.items()}
            if isinstance(value, list):
                return [walk(item, (*place, n)) for n, item in enumerate(value)]
            return change(value, place) if isinstance(value, str) else value

        self.value = walk(self.value, ())

    def read_environment(self) -> None:
        """Replace each `${NAME}`. This is done after parsing, so a value cannot add a key."""

        def fill(text: str, place: Place) -> str:
            for name in dict.fromkeys(_VARIABLE.findall(text)):
                if not name:
                    self.flaws.append((place, "after ${ write a variable's name and }, no more."))
                elif not os.environ.get(name):
                    message = f"the environment variable {quoted(name)} is not set. Set it."
                    self.flaws.append((place, message))
            return _VARIABLE.sub(lambda found: os.environ.get(found[1] or "") or found[0], text)

        self.rewrite(fill)

    def _line(self, place: Place) -> int:
        while place and place not in self.lines and _lowered(place) not in self.lines:
            place = place[:-1]
        return self.lines.get(place) or self.lines.get(_lowered(place), 1)


def read(path: Path, *, split_lists: bool = False) -> list[Document]:
    """The documents of a file, less the empty ones. `split_lists` makes one of each item."""
    text = _text(path)
    try:
        nodes = list(yaml.compose_all(text, _Loader))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        if error.context_mark and error.context and not error.context.endswith("block mapping"):
            mark = error.context_mark  # where the unclosed bracket or quote began
        problem = visible(_ECHO.sub("", ", ".join(filter(None, [error.context, error.problem]))))
        hint = next((f" {hint}" for sign, hint in _HINTS.items() if sign in problem), "")
        line = mark.line + 1 if mark else 1
        if pasted := _PASTED_SPACE.search(text):
            line, hint = text.count("\n", 0, pasted.end()) + 1, " Retype the no-break space here."
        raise Mistakes([f"{path}:{line}: this is not valid YAML: {problem}.{hint}"]) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise Mistakes([f"{path}:{line}: remove the control character on this line."]) from None
    except (ValueError, OverflowError):
        raise Mistakes([f"{path}: a \\U escape in this file is no character. Remove it."]) from None
    except TooLarge:
        raise Mistakes([f"{path}:1: {_TOO_LARGE}"]) from None
    except RecursionError:
        raise Mistakes([f"{path}:1: {_TOO_DEEP}"]) from None
    if split_lists:
        nodes = [item for node in nodes for item in _items(node)]
    builder = _Builder(path, text)
    return [builder.document(node) for node in nodes if node.tag != _NULL]


class _Builder:
    def __init__(self, path: Path, text: str) -> None:
        self._text, self._values, self._chars = text, 0, 0
        self._document = Document(path)

    def document(self, node: yaml.Node) -> Document:
        self._document = Document(self._document.path, lines={(): _line_of(node)})
        self._document.value = self._build(node, (), 0)
        return self._document

    def _build(self, node: yaml.Node, place: Place, depth: int) -> Any:
        self._count(node)
        if depth > limits.NESTING:
            raise self._fatal(node, _TOO_DEEP)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place, depth)
        if isinstance(node, yaml.SequenceNode):
            self._document.lines |= {(*place, n): _line_of(v) for n, v in enumerate(node.value)}
            return [self._build(v, (*place, n), depth + 1) for n, v in enumerate(node.value)]
        self._document.bare[place] = isinstance(node, yaml.ScalarNode) and node.style is None
        return None if node.tag == _NULL else self._scalar(node)

    def _mapping(self, node: yaml.MappingNode, place: Place, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for base in [base for k, v in node.value if k.tag == _MERGE for base in _items(v)][::-1]:
            if not isinstance(base, yaml.MappingNode):
                raise self._fatal(base, "<< must be given a mapping.")
            merged |= self._build(base, place, depth + 1)
        own: dict[str, Any] = {}
        for key, value in node.value:
            self._count(key)
            if not isinstance(key, yaml.ScalarNode):
                raise self._fatal(key, "a key must be text. Quote text that begins with {.")
            name = self._scalar(key)
            if node.flow_style and not _COLON.match(self._text, key.end_mark.index):
                # Not named: it is the tail of a value, which may be a secret.
                self._flaw(key, "inside { }, write `key: value`, and quote text that has a comma.")
            elif name in own:
                policy = ", or begin a new policy with a line of ---" if name == "action" else ""
                self._flaw(key, f"the key {quoted(name)} is given twice. Remove one{policy}.")
            elif key.tag != _MERGE:
                here = (*place, name)
                self._document.lines[here] = _line_of(key)
                self._document.lines.setdefault(_lowered(here), _line_of(key))
                own[name] = self._build(value, here, depth + 1)
        return merged | own

    def _scalar(self, node: yaml.Node) -> str:
        if "\0" not in node.value:
            with contextlib.suppress(UnicodeError):  # JSON spells an emoji as two escapes
                return str(node.value.encode("utf-16", "surrogatepass").decode("utf-16"))
        raise self._fatal(node, "an escape here gives a NUL or half a character. Remove it.")

    def _count(self, node: yaml.Node) -> None:
        self._values += 1
        self._chars += len(node.value)
        if self._values > limits.YAML_VALUES or self._chars > 4 * limits.YAML_BYTES:
            raise self._fatal(node, _TOO_LARGE)

    def _flaw(self, node: yaml.Node, message: str) -> None:
        place = (_line_of(node), "flaw")  # the key is in no value, so it has no place of its own
        if place not in self._document.lines:
            self._document.lines[place] = _line_of(node)
            self._document.flaws.append((place, message))

    def _fatal(self, node: yaml.Node, message: str) -> Mistakes:
        return Mistakes([f"{self._document.path}:{_line_of(node)}: {message}"])


class _Loader(yaml.SafeLoader):
    _values = 0

    def parse_node(self, block: bool = False, indentless_sequence: bool = False) -> Any:
        self._values += 1
        if self._values > limits.YAML_VALUES:  # known long before the whole file is parsed
            raise TooLarge(_TOO_LARGE)
        # YAML takes the `!` of `when: ! args.trusted` for a tag, which would invert the rule.
        event = super().parse_node(block, indentless_sequence)
        if getattr(event, "tag", None):
            problem = "text that begins with ! must be in quotes"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
        return event


def _items(node: yaml.Node) -> list[yaml.Node]:
    return node.value if isinstance(node, yaml.SequenceNode) else [node]


def _line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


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
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Mistakes([f"{path}:{line}: this is not UTF-8. Save the file as UTF-8."]) from None
