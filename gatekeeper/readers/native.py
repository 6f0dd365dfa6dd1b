"""The native format, which every other is turned into: one spelling for each event."""

import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from typing import Any

from gatekeeper.monitor.event import CHECKED, RANKS, Entry, Event, digest_of
from gatekeeper.readers import decode, times
from gatekeeper.rules import exact, limits
from gatekeeper.rules.errors import BadInput, TooLarge
from gatekeeper.rules.exact import Args
from gatekeeper.rules.notes import NOTE_CHARS
from gatekeeper.rules.text import listed, quoted, visible

REQUIRED = ("id", "time", "type")
LABELS = frozenset(
    {"id", "type", "run", "agent", "action", "subject", "version", "key", "scope"}
    | {"source", "parent", "effect", "digest", "repeat_of"}
)
TEXTS = frozenset({"note", "text", "reason", "result", "error"})
FIELDS = LABELS | TEXTS | {"time", "outcome", "args", "tokens", "status", "retryable"}
TYPES = CHECKED | {"message", "deployed", "checkpoint", "restored"}
WITH_ACTION = ("executed", "requested")
ARGUMENT = "args."

# What a format's reader gives: an event's native fields, a part it did not understand, or a remark.
Draft = Args | BadInput | str

_OK = "ok okay success succeeded successful done completed complete delivered true"
_ERROR = "error err errored failed fail failure refused rejected denied false"
_OUTCOMES = dict.fromkeys(_OK.split(), "ok") | dict.fromkeys(_ERROR.split(), "error")
_WHOLE = re.compile(r"([0-9]{1,18})(?:\.00?)?")
_THOUSANDS = re.compile(r"(?<=[0-9])[,\s](?=[0-9]{3}(?![0-9]))")


def entry(fields: Args, source: str, line: int) -> Entry:
    """Raises `BadInput` if `fields` is no event. It is left as it was."""
    return read(fields, source, line)[0]


def read(given: Args, source: str, line: int) -> tuple[Entry, bool]:
    """The entry, and whether its time had a zone."""
    fields = _tidy(given)
    get = fields.get
    try:
        id_, time, type_ = fields["id"], fields["time"], fields["type"]
    except KeyError:
        missing = listed([quoted(name) for name in REQUIRED if name not in fields], "or")
        raise BadInput(
            f"The event has no {missing}. Add it, or say under `formats:` which field holds it."
        ) from None
    time_us, fields["time"], zoned = times.read(time)
    if type_ not in TYPES:
        fields["type"] = type_ = _type(type_)
    outcome = _outcome(type_, fields) if "outcome" in fields else _implied(type_, fields)
    if "action" not in fields and type_ in WITH_ACTION:
        raise BadInput(f'An event of the type "{type_}" needs an "action". Name what was called.')
    note = get("note") or get("text") or get("error")
    # By position, which is much quicker.
    event = Event(
        time_us,
        RANKS.get(type_, 0),
        id_,
        digest_of(_canonical(fields)),
        type_,
        get("run"),
        get("agent"),
        get("action"),
        get("subject"),
        get("version"),
        outcome,
        get("key"),
        get("scope"),
        note and note[:NOTE_CHARS].replace("\0", visible("\0"))[:NOTE_CHARS],
        True,
        source,
        line,
    )
    return Entry(event, fields), zoned


@lru_cache(maxsize=1024)
def _folded(key: str) -> str:
    # An argument's own name keeps its case, unless the whole heading has lost it.
    name = key.strip()
    return name if name.startswith(ARGUMENT) else name.lower()


def name_of(key: Any) -> str:
    """A field's name, in whatever case and with whatever spaces it was written."""
    if not isinstance(key, str) or len(key) > limits.LABEL_CHARS:
        raise BadInput(f"A field's name must be text of at most {limits.LABEL_CHARS} characters.")
    return _folded(key)


def as_text(value: Any) -> str:
    """Any JSON as text, with numbers by value, so that 2, 2.0 and "2" are one."""
    if isinstance(value, str):
        return value
    value = exact.by_value(exact.clean(value))
    return format(value, "f") if isinstance(value, Decimal) else exact.canonical(value).decode()


def _tidy(given: Args) -> Args:
    fields: Args = {}
    for name, value in given.items():
        if name in LABELS and type(value) is str:
            value = value.strip()
            if len(value) > limits.LABEL_CHARS or "\0" in value or not value.isascii():
                value = _label(name, value)
            if value:
                fields[name] = value
        elif name == "time" and type(value) is str and value.strip():
            fields[name] = value
        elif name not in FIELDS and name != name_of(name):
            return _tidy(renamed(given))
        elif name not in FIELDS and name.startswith(ARGUMENT):
            return _tidy(_with_arguments(given))
        elif value is not None and not (type(value) is str and not value.strip()):
            value = _READERS.get(name, _other)(name, value)
            if value is not None:
                fields[name] = value
    return fields


def renamed(given: Args) -> Args:
    fields: Args = {}
    for key, value in given.items():
        if (name := name_of(key)) in fields:
            raise BadInput(f"The key {quoted(name)} appears twice in one event. Send it once.")
        fields[name] = value
    return fields


def _with_arguments(given: Args) -> Args:
    """Fields such as `args.payee.iban`, moved into `args`."""
    fields, flat = dict[str, Any](), dict[str, Any]()
    for name, value in given.items():
        (flat if name_of(name).startswith(ARGUMENT) else fields)[name] = value
    fields = renamed(fields)
    args = _args("args", fields.get("args") or {})
    for name, value in renamed(flat).items():
        if value is None or value == "":
            continue
        inner: Any = args
        fields["args"] = args
        *steps, last = name.split(".")[1:]
        for step in steps:
            inner = inner.setdefault(step, {}) if isinstance(inner, dict) else None
        if not isinstance(inner, dict) or last in inner:
            raise BadInput(f"The argument {quoted(name)} is given twice. Give it once.")
        inner[last] = exact.clean(value)
    return fields


def _label(name: str, value: Any) -> str:
    if isinstance(value, dict | list):
        raise BadInput(f'"{name}" must be text or a number, not a list or an object.')
    # An accent has two spellings, and PostgreSQL holds no NUL.
    text = unicodedata.normalize("NFC", as_text(value)[: 4 * limits.LABEL_CHARS])
    text = text.replace("\0", visible("\0"))
    if len(text) > limits.LABEL_CHARS:
        raise BadInput(f'"{name}" is past the limit of {limits.LABEL_CHARS} characters. Cut it.')
    return text


def _type(given: str) -> str:
    """A keyword that was typed by hand must not pass as mere evidence."""
    word = unicodedata.normalize("NFKC", given).lower().rstrip(".")
    return word if word in TYPES else _label("type", given.lower())


def _text(_: str, value: Any) -> str | None:
    return None if value is False or value in ({}, []) else as_text(value).strip()


def _word(_: str, value: Any) -> str:
    return as_text(value).strip()


def _args(_: str, value: Any) -> Args:
    if isinstance(value, str):
        try:
            value = decode.loads(value)
        except BadInput as error:
            raise BadInput(f'"args" is text that holds no JSON object. {error.message}') from None
    if not isinstance(value, dict):
        raise BadInput('"args" must be an object, such as {"invoice": "A-7"}.')
    args: Args = exact.clean(value, 1)
    return args


def tokens(value: Any) -> int:
    if not (whole := _WHOLE.fullmatch(_THOUSANDS.sub("", as_text(value).strip()))):
        raise BadInput(
            f'"tokens" is {quoted(as_text(value))}. Give a whole number from 0, in plain digits.'
        )
    return int(whole[1])


def _status(name: str, value: Any) -> Any:
    whole = _WHOLE.fullmatch(_word(name, value))
    return int(whole[1]) if whole else _other(name, value)


def _flag(name: str, value: Any) -> bool:
    word = _word(name, value).lower()
    if word not in ("true", "yes", "1", "false", "no", "0"):
        raise BadInput(f'"{name}" is {quoted(word)}. Give true or false.')
    return word in ("true", "yes", "1")


def _other(_: str, value: Any) -> Any:
    return exact.clean(value, 1)


def _implied(type_: str, fields: Args) -> str | None:
    """Only a 4xx says that a call did not happen. After any other failure, it may have."""
    refused = fields.get("status") in range(400, 500)
    return "error" if type_ == "executed" and refused else None


def _outcome(type_: str, fields: Args) -> str | None:
    """An `executed` outcome that is not understood is None, and stays in `fields` as it was."""
    word: str = fields["outcome"]
    if type_ == "executed":
        known = _OUTCOMES.get(word.lower())
        fields["outcome"] = known or word
        return known
    if type_ == "reviewed":
        # By ASCII alone: `str.upper` would make PASS of a long s.
        upper = word.encode(errors="surrogatepass").upper().decode(errors="surrogatepass")
        fields["outcome"] = word = upper
    return word if word.isalpha() and len(word) < NOTE_CHARS else visible(word, NOTE_CHARS)


def _canonical(fields: Args) -> bytes:
    try:
        spelt = exact.canonical(fields)
    except UnicodeEncodeError:
        spelt = exact.canonical(exact.clean(fields))  # which refuses it in plain words
    if len(spelt) > limits.EVENT_BYTES:
        raise TooLarge(
            f"The event is larger than the limit of {limits.EVENT_BYTES:,} bytes. "
            "Store large content elsewhere and pass a reference to it."
        )
    return spelt


_READERS: dict[str, Callable[[str, Any], Any]] = {
    **dict.fromkeys(LABELS, _label),
    **dict.fromkeys(TEXTS, _text),
    "outcome": _word,
    "args": _args,
    "tokens": lambda _, value: tokens(value),
    "status": _status,
    "retryable": _flag,
}
