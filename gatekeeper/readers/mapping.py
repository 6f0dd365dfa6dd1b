"""A team's own log format, described under `formats:` in the configuration."""

import contextlib
import re
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gatekeeper.readers import decode, native
from gatekeeper.rules import exact
from gatekeeper.rules.errors import BadInput, did_you_mean
from gatekeeper.rules.exact import Args
from gatekeeper.rules.schema import Mistake, Model, Name, OneOrMany, refuse
from gatekeeper.rules.text import listed, quoted

_ANY = "*"


def _scalar_as_text(value: Any) -> Any:
    return value if value is None or isinstance(value, dict | list) else native.as_text(value)


def _check_time_format(layout: str) -> str:
    moment = datetime(2026, 3, 4, 17, 6, tzinfo=UTC)
    with contextlib.suppress(ValueError, re.error):
        if datetime.strptime(moment.strftime(layout), layout).replace(tzinfo=UTC) == moment:
            return layout
    raise ValueError(
        "give the date, hour and minute in strptime's codes, such as %d/%m/%Y %H:%M:%S"
    )


Text = Annotated[str, BeforeValidator(_scalar_as_text), Field(min_length=1)]
Texts = Annotated[
    tuple[Text, ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    Field(min_length=1),
]


class FieldMapping(Model):
    """Which records are in the format, and where each of the native fields is in them."""

    name: Name
    match: dict[Text, Texts] = {}
    fields: dict[Text, Text] = {}
    constants: dict[Text, Text] = {}
    types: dict[Text, Text] = {}
    outcomes: dict[Text, Text] = {}
    ignore: Annotated[tuple[Text, ...], OneOrMany] = ()
    time_format: Annotated[str, AfterValidator(_check_time_format)] | None = None

    @model_validator(mode="after")
    def _native_names(self) -> Self:
        mistakes: list[Mistake] = []
        for part, names in (("fields", self.fields), ("constants", self.constants)):
            for name in names:
                if name not in native.FIELDS and not name.startswith(native.ARGUMENT):
                    hint = did_you_mean(name, native.FIELDS) or (
                        f" They are {listed([*sorted(native.FIELDS), 'args.NAME'])}."
                    )
                    mistakes.append(((part, name), f"{quoted(name)} is no event's field.{hint}"))
        for name in sorted(self.constants.keys() & {"id", "time", *self.fields}):
            why = "is also in `fields`" if name in self.fields else "differs from event to event"
            mistakes.append((("constants", name), f"{quoted(name)} {why}. Remove it here."))
        for word, type_ in self.types.items():
            if type_.lower() not in native.TYPES:
                hint = did_you_mean(type_, native.TYPES) or ' For evidence, use "message".'
                mistakes.append((("types", word), f"{quoted(type_)} is no event's type.{hint}"))
        refuse(mistakes)
        return self

    def needs(self) -> list[str]:
        """The paths that every record in this format has."""
        own = [self.fields.get(name, name) for name in ("time", "type")]
        return [*self.match, *(own[:1] if "type" in self.constants else own)]

    def matches(self, record: Args) -> bool:
        wanted = self.match or dict.fromkeys(self.needs(), (_ANY,))
        try:
            return all(
                (value := _pick(record, path)) is not None
                and (_ANY in values or _folded(value) in map(_folded, values))
                for path, values in wanted.items()
            )
        except BadInput:
            return False

    def convert(self, record: Args) -> Args:
        """`record` as native fields. What the mapping does not mention keeps its name."""
        used = {*self.fields, *self.constants, *map(_folded, (*self.fields.values(), *self.ignore))}
        fields = {key: value for key, value in record.items() if _folded(key) not in used}
        fields = native.renamed(fields)
        found = {name: _pick(record, path) for name, path in self.fields.items()} | self.constants
        fields |= {name: value for name, value in found.items() if value is not None}
        for name, words in (("type", self.types), ("outcome", self.outcomes)):
            if words and fields.get(name) is not None:
                said = _folded(fields[name])
                fields[name] = next((w for k, w in words.items() if _folded(k) == said), said)
        if self.time_format and "time" in fields:
            fields["time"] = self._time(native.as_text(fields["time"]), self.time_format)
        if "id" not in self.fields and fields.get("id") is None:
            fields["id"] = exact.digest(exact.clean(record))[:32]
        for name in native.REQUIRED:
            if name in self.fields and name not in fields:
                raise BadInput(
                    f"The record has no {quoted(self.fields[name])}, where the format "
                    f'"{self.name}" looks for its {name}.'
                )
        return fields

    def _time(self, text: str, layout: str) -> str:
        try:
            return datetime.strptime(text.strip(), layout).isoformat()  # noqa: DTZ007
        except ValueError:
            raise BadInput(
                f"The time {quoted(text)} does not fit {quoted(layout)}, "
                f'the `time_format` of the format "{self.name}".'
            ) from None


def _folded(value: Any) -> str:
    """Not Unicode's folding, which would let a look-alike through as a listed word."""
    text = native.as_text(value).strip()
    return text.lower() if text.isascii() else text


def _pick(value: Any, path: str) -> Any:
    """As `paths.pick`, in any letter case, through keys with dots, and into JSON held as text."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        value = decode.loads(value)
    step, _, rest = path.partition(".")
    if isinstance(value, list):
        item = value[int(step)] if step.isdecimal() and int(step) < len(value) else None
        return _pick(item, rest) if rest else item
    if not isinstance(value, dict):
        return None
    if path in value:
        return value[path]
    wanted = path.lower()
    for key, item in value.items():
        if (name := key.strip().lower()) == wanted:
            return item
        if (
            wanted.startswith(f"{name}.")
            and (found := _pick(item, path[len(name) + 1 :])) is not None
        ):
            return found
    return None
