"""The keys of an HTTP destination."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from gatekeeper.destinations.settings import KeyedSettings, ReadBackSettings
from gatekeeper.rules import exact, templates
from gatekeeper.rules.schema import AnyCase, Mistake, refuse
from gatekeeper.rules.text import quoted, visible

WHOLE_BODY = "."

_OURS = {"idempotency-key", "content-type", "content-length", "transfer-encoding"}
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_PATH = re.compile(r"(/(?!\.\.?(/|\Z))([A-Za-z0-9._~!$&'()*+,;=:@-]|%[0-9A-Fa-f]{2})+)*/?")
_PLACE = re.compile(r"[^.]+(\.[^.]+)*")


def whole_url(url: SecretStr) -> SecretStr:
    text = url.get_secret_value()
    try:
        parts = urlsplit(text)
        whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        whole = False
    if not whole or not text.isprintable() or " " in text:
        raise ValueError("give a whole URL, such as https://bank.example.com/transfers")
    if parts.username is not None:
        raise ValueError("put credentials in an Authorization header, not in the URL")
    return url


def _headers(headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise ValueError(f"{visible(name, 40)} is not a header name")
        if name.lower() in _OURS:
            raise ValueError(f"the gate sets {name} itself")
        if not value.get_secret_value().isprintable():
            raise ValueError(f"the value of {name} holds a line break or another control character")
    return headers


def _path(template: str) -> str:
    # Not a hex digit, so that no value can finish a % that the template began.
    if not _PATH.fullmatch(templates.substitute(template, lambda _: "x")):
        raise ValueError(
            "give a path such as /orders/{args.order}/refunds, "
            "with no query, space, empty segment or .."
        )
    return template


def _place(path: str) -> str:
    if not _PLACE.fullmatch(path):
        raise ValueError("give a place in the answer's JSON, such as metadata.key")
    return path


Path = Annotated[templates.Text, AfterValidator(_path)]
Place = Annotated[str, AfterValidator(_place)]
Method = Annotated[
    Literal["POST", "PUT", "PATCH", "DELETE"],
    BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value),
]


class HttpReadBack(ReadBackSettings):
    path: Path = ""
    query: dict[str, templates.Text] = {}
    items_at: Literal["."] | Place | None = None
    key_at: Place
    found_if: dict[Place, str] = {}
    not_found_if: dict[Place, str] = {}

    @model_validator(mode="after")
    def _asks_by_key(self) -> Self:
        refuse(self._mistakes())
        return self

    def _mistakes(self) -> Iterator[Mistake]:
        for name, value in self.query.items():
            for slot in templates.slots(value):
                why = "an agent's words could change what a search means"
                yield ("query", name), f"{quoted(slot.path)} cannot be in a query: {why}."
        if not any("key" in templates.placeholders(t) for t in (self.path, *self.query.values())):
            yield ("path",), 'a look-up is by key. Put {key} in "path" or in "query".'


class HttpSettings(KeyedSettings):
    STAND_INS: ClassVar = {"url": "http://destination.invalid", "headers": None, "read_back": None}

    url: Annotated[SecretStr, AfterValidator(whole_url)]
    headers: Annotated[dict[str, SecretStr], AfterValidator(_headers)] = {}
    method: Method = "POST"
    path: Annotated[Path, Field(repr=False)] = ""
    body: Annotated[templates.Template, Field(repr=False)] = None
    encoding: Annotated[Literal["json", "form"], AnyCase] = "json"
    read_back: HttpReadBack | None = None

    @model_validator(mode="after")
    def _a_form_names_its_fields(self) -> Self:
        if self.encoding == "form" and not isinstance(self.body, dict):
            why = "or an agent could add one"
            refuse([(("encoding",), f'a form needs a "body" that names each field, {why}.')])
        return self

    @property
    def use(self) -> templates.Use:
        """In a form, a list or a mapping would become fields that the template does not name."""
        return "text" if self.encoding == "form" else "value"

    def shape(self) -> exact.Args:
        keys = ("method", "path", "body", "encoding")
        values: dict[str, Any] = {key: getattr(self, key) for key in keys}
        return {k: v for k, v in values.items() if v != HttpSettings.model_fields[k].default}

    def slots(self) -> Iterator[templates.Slot]:
        yield from templates.slots([self.path, self.read_back and self.read_back.path], "segment")
        yield from templates.slots(self.body, self.use)
