"""What a log record can be found by. The index and every search work from these same tags.

They are taken from the record as people may see it, so no secret is ever one.
"""

import re
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from gatekeeper.rules import exact
from gatekeeper.rules.exact import Args
from gatekeeper.rules.times import ms_of

SCOPE = ("action", "agent", "run")
# A word is its own tag. No word holds a space, and every other tag does.
UNREAD = "too long"  # to index, so any search for words or arguments must read it
UNSEEN = "left unseen"
LEFT_UNREVIEWED = "left unreviewed"
ENDED_UNREVIEWED = "ended unreviewed"

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # in these scripts each character is a word
_ascii_words = re.compile(r"[a-z0-9]+").findall
_any_words = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+").findall
_is_number = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]{1,99})?(e[+-]?[0-9]{1,3})?").fullmatch

# A side of what the chain says of a record: its labels, and the values whose words find it.
# Many records share a side, and the index works each out once.
Side = tuple[list[str], list[Any]]


@dataclass(frozen=True, slots=True)
class Period:
    """Both ends are in it."""

    since_ms: int = -(2**62)
    until_ms: int = 2**62

    def holds(self, ms: int | None) -> bool:
        return self == ALWAYS or (ms is not None and self.since_ms <= ms <= self.until_ms)


ALWAYS = Period()


def label(name: str, value: object) -> str:
    return f"{name} {value}"


def argument(path: str, value: Any) -> str:
    """In any letter case, and a number by its value, whether or not it came as text."""
    text = value.casefold() if isinstance(value, str) else exact.dumps(value).decode().lower()
    if not text.isdigit() and _is_number(text):
        text = str(exact.by_value(Decimal(text)))
    return f"args.{path} = {text}"


def is_read_from_content(tag: str) -> bool:
    return " " not in tag or tag.startswith("args.")


def of_step(type_: str, actor: str | None, state: str | None) -> Side:
    return _labels(type=type_, person=actor, state=state), [type_, actor, state]


def of_scope(effect: str | None, action: Any, agent: Any, run: Any) -> Side:
    """That of an effect or an event. An event's words are part of its content."""
    labels = _labels(action=action, agent=agent, run=run)
    return labels, [effect, action, agent, run] if effect else []


def of_data(data: Args, *, of_effect: bool, of_event: bool) -> Side:
    """A freeze or a finding names its scope here.

    Counts and clock readings are left out: nobody looks for them, and each would cost a row.
    """
    names = ("person", "key") if of_effect else ("person", "key", *SCOPE)
    labels = [label(name, data[name]) for name in names if data.get(name)]
    labels += [label("event", data.get("type"))] if of_event else []
    return labels, [value for value in data.values() if not isinstance(value, int)]


def lasting_labels(record: Args) -> set[str]:
    """Those that outlive its content."""
    return {each for labels, _ in _sides(record) for each in labels}


def event_names(record: Args) -> set[str]:
    if record["type"] != "event" or record["erased"]:
        return set()
    event = part(record, "content")
    return {label(name, event[name]) for name in ("id", "key") if name in event}


def arguments(args: Any, path: str = "") -> list[str]:
    """Each item of a list goes by the list's own path."""
    if isinstance(args, dict):
        found, lead = [], path and f"{path}."
        for name, value in args.items():
            found += arguments(value, lead + name)
        return found
    if isinstance(args, list):
        return [tag for value in args for tag in arguments(value, path)]
    return [argument(path, args)] if path else []


def chain_text(record: Args) -> str:
    return text_of([value for _, values in _sides(record) for value in values])


def content_text(record: Args) -> str:
    if record["erased"]:
        return ""
    return text_of([record["content"], record["agent"] if record["type"] == "event" else None])


def words(text: str) -> list[str]:
    """Of text that is already folded."""
    return _ascii_words(text) if text.isascii() else _any_words(text)


def times_ms(record: Args) -> list[int | None]:
    """When it was logged, and then an event's own time. The last is when it happened."""
    own = part(record, "content").get("time") if record["type"] == "event" else None
    return [to_ms(record["time"]), to_ms(own)] if own else [to_ms(record["time"])]


def to_ms(time: Any) -> int | None:
    try:
        return ms_of(datetime.fromisoformat(time))
    except (TypeError, ValueError):  # a damaged record has no time
        return None


def part(record: Args, name: str) -> Args:
    """Its `data` or `content`, which is empty if it is missing, erased or damaged."""
    found = record[name]
    return found if isinstance(found, dict) else {}


def text_of(values: list[Any]) -> str:
    """All that is in them, folded. The list is used up."""
    found = []
    for value in values:  # which grows as it is gone through
        if type(value) is str:
            found.append(value)
        elif type(value) is dict:
            values += value.values()
        elif type(value) is list:
            values += value
        elif value is not None:
            found.append(str(value))
    return "\n".join(found).casefold()


def _sides(record: Args) -> list[Side]:
    effect, event = record["effect"], record["type"] == "event"
    return [
        of_step(record["type"], record["actor"], record["state"]),
        of_data(part(record, "data"), of_effect=bool(effect), of_event=event),
        *([of_scope(effect, *(record[name] for name in SCOPE))] if effect or event else []),
    ]


def _labels(**values: Any) -> list[str]:
    return [label(name, value) for name, value in values.items() if value]
