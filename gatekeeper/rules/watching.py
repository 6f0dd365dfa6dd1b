"""What a policy and the configuration ask of the monitor."""

from collections.abc import Iterator
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gatekeeper.rules.paths import Argument
from gatekeeper.rules.schema import (
    AnyCase,
    Distinct,
    Duration,
    Mistake,
    Model,
    Name,
    Names,
    OneOrMany,
    refuse,
)


class Check(StrEnum):
    UNREVIEWED = "unreviewed"
    DUPLICATE = "duplicate"
    RETRIED_JUDGEMENT = "retried_judgement"
    BYPASS = "bypass"
    BUDGET = "budget"
    BURST = "burst"
    SILENT = "silent"
    UNAUTHORED = "unauthored"


ABOUT_NO_ACTION = frozenset({Check.SILENT, Check.UNAUTHORED})
Reaction = Annotated[Literal["freeze", "quarantine"], AnyCase]
Trust = Annotated[
    tuple[Annotated[Literal["reviewed", "contained"], AnyCase], ...], OneOrMany, Distinct
]


class Budget(Model):
    """One limit. Without a `window`, nothing that was spent is ever given back."""

    per: Annotated[Literal["run", "agent", "action"], AnyCase]
    count: int | None = Field(default=None, ge=0)
    tokens: int | None = Field(default=None, ge=0)
    amount: Decimal | None = Field(default=None, ge=0, max_digits=40)
    time: Duration | None = None
    of: Argument = "args.amount"
    currency: Argument = "args.currency"
    window: Duration | None = None

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        refuse(self._contradictions())
        return self

    def _contradictions(self) -> Iterator[Mistake]:
        if [self.count, self.tokens, self.amount, self.time].count(None) != 3:
            yield ("per",), "a budget has exactly one of count, tokens, amount and time."
        elif self.time is not None and (self.per != "run" or self.window):
            yield ("time",), 'time is how long one run lasts. Write "per: run", with no window.'
        elif self.per != "run" and self.window is None:
            yield ("per",), f'a budget per {self.per} needs a "window", such as 24h.'
        if self.window == 0:
            yield ("window",), '"window" must be longer than 0s, or left out.'


class Burst(Model):
    """A minute with `at_least` this many calls, and `factor` times the agent's busiest before."""

    at_least: int = Field(default=20, ge=2)
    factor: int = Field(default=5, ge=2)


class TokenSource(Model):
    trust: Trust = ()
    silent_after: Annotated[Duration, Field(gt=0)] | None = None


class Source(TokenSource):
    """What a token or a topic may say. Only a topic is bound to `agents` or a `reviewer`."""

    agents: Names = ()
    reviewer: Name | None = None

    @model_validator(mode="after")
    def _one_side(self) -> Self:
        if self.agents and self.reviewer:
            why = "whoever may write this topic could review their own request. Use two topics."
            refuse([(("reviewer",), why)])
        return self


def token_source(name: str) -> str:
    return f"token:{name}"


def topic_source(name: str) -> str:
    return f"topic:{name}"
