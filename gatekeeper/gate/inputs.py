"""What each operation takes."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
)

from gatekeeper.rules import exact, limits, waits
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args
from gatekeeper.rules.schema import Duration, Model, Name, OneOrMany, check_name, explain
from gatekeeper.rules.states import State, Verdict
from gatekeeper.rules.text import listed
from gatekeeper.rules.times import MINUTE
from gatekeeper.rules.watching import Check


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("use printable characters, on one line")
    return text


def _in_utc(time: datetime) -> datetime:
    if not 1 < time.year < 9999:
        raise ValueError("give a time such as 2026-03-02T10:00:00Z")
    return time.astimezone(UTC)


def _wait(wait: str) -> str:
    if wait.startswith("review:"):
        check_name(wait.removeprefix("review:"))
    elif wait not in waits.NAMES:
        raise ValueError(f"give {listed([*waits.NAMES, 'review:NAME'], 'or')}")
    return wait


Line = Annotated[str, Field(min_length=1, max_length=limits.RUN_CHARS), AfterValidator(_printable)]
Label = Annotated[str, Field(max_length=limits.LABEL_CHARS), AfterValidator(_printable)]
Text = Annotated[str, Field(max_length=limits.TEXT_CHARS)]
Words = Annotated[str, Field(min_length=1, max_length=limits.TEXT_CHARS)]
Arguments = Annotated[dict[str, Any], AfterValidator(exact.refuse_too_many_values)]
Time = Annotated[AwareDatetime, AfterValidator(_in_utc)]


class Input(Model):
    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})

    @classmethod
    def read(cls, fields: Args) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            mistakes = [sentence for _, sentence in explain(error)][:5]
            raise BadInput(f"The request is not valid: {' '.join(mistakes)}") from None


# Text to its callers, as `next` is, so that what it holds can change.
Cursor = Annotated[int, Field(ge=0, lt=2**63), WithJsonSchema({"type": "string"})]


class One(Input):
    id: Line


class Request(Input):
    action: Line
    args: Arguments
    run: Line
    reason: Text | None = None
    repeat_of: Line | None = None


class Get(One):
    wait: float = Field(default=0, ge=0, allow_inf_nan=False)


class Page(Input):
    # A factory, since OpenAPI would publish a plain default of 0, and so promise it.
    cursor: Cursor = Field(default_factory=int, description="The `next` of the page before.")
    limit: int = Field(default=100, ge=1, le=limits.PAGE_ITEMS)


class List(Page):
    state: Annotated[tuple[State, ...], OneOrMany] = ()
    action: Line | None = None
    agent: Line | None = None
    run: Line | None = None
    waiting_for: Annotated[str, AfterValidator(_wait)] | None = None


class Queue(Input):
    mine: bool = Field(default=True, description="Only the effects that name this person.")
    limit: int = Field(default=100, ge=1, le=limits.PAGE_ITEMS)


class Backlog(One):
    limit: int = Field(default=100, ge=1, le=limits.PAGE_ITEMS)


class Budgets(Input):
    action: Line | None = None


class Log(Page):
    effect: Line | None = None


class Findings(Page):
    newest: bool = Field(default=False, description="Newest first.")
    check: Check | None = None
    action: Line | None = None
    agent: Label | None = None
    run: Label | None = None
    subject: Label | None = None
    incident: Line | None = None
    withdrawn: bool = Field(default=False, description="List those that a late event withdrew.")


class Incidents(Page):
    newest: bool = Field(default=False, description="Newest first.")
    check: Check | None = None
    action: Line | None = None
    state: Literal["open", "closed"] | None = None


class Review(One):
    outcome: Verdict
    digest: Line
    note: Text | None = None


class Approve(One):
    digest: Line


class Stop(One):
    # A stop is never refused for what it says, so a long reason is cut.
    reason: Annotated[
        str | None, BeforeValidator(lambda r: None if r is None else str(r)[: limits.TEXT_CHARS])
    ] = None


class Open(One):
    digest: Line | None = Field(default=None, description="Of the arguments that were shown.")


class Extend(Open):
    more: Annotated[
        Duration, Field(gt=0), WithJsonSchema({"type": "string", "examples": ["10m"]})
    ] = Field(default_factory=lambda: 10 * MINUTE, description="10m if left out.")


class Revise(One):
    args: Arguments
    digest: Line


class Heartbeat(One):
    lease: Line


class Complete(One):
    lease: Line
    outcome: Literal["delivered", "failed", "in_doubt", "unsent"]
    result: Any = None
    reason: Text | None = None


class Resolve(One):
    outcome: Literal["delivered", "failed"]
    note: Words


class Freeze(Input):
    action: Line | None = None
    agent: Name | None = None
    run: Line | None = None
    reason: Words
