"""A budget, and its accounts: one for each spender and currency."""

from collections.abc import Iterator
from decimal import Context, Decimal
from functools import cached_property
from typing import Annotated, Any, Literal, Protocol, Self

from pydantic import AfterValidator, Field, WrapValidator, model_validator

from gatekeeper.rules import exact, limits, paths
from gatekeeper.rules.effect import Value
from gatekeeper.rules.paths import Argument
from gatekeeper.rules.schema import AnyCase, Duration, Mistake, Model, refuse

# Wide enough that no sum is ever rounded.
EXACT = Context(prec=2 * (limits.NUMBER_EXPONENT + limits.NUMBER_DIGITS))
_CURRENCY_CHARS = 80


def _spelt(currency: object) -> str:
    return str(currency or "").strip().upper()[:_CURRENCY_CHARS]


def _one_or_by_currency(given: Any, validate: Any) -> Any:
    try:
        return validate(given)
    except ValueError:
        raise ValueError(
            "give a number from 0 up, or one for each currency: {USD: 5000, EUR: 4000}"
        ) from None


Money = Annotated[Decimal, Field(ge=0, max_digits=40)]
ByCurrency = Annotated[dict[Annotated[str, AfterValidator(_spelt)], Money], Field(min_length=1)]


class Budget(Model):
    """One limit. Without a `window`, what has left is never given back."""

    per: Annotated[Literal["run", "agent", "action"], AnyCase]
    count: int | None = Field(default=None, ge=0)
    tokens: int | None = Field(default=None, ge=0)
    amount: Annotated[Money | ByCurrency, WrapValidator(_one_or_by_currency)] | None = None
    time: Duration | None = None
    of: Argument = "args.amount"
    currency: Argument = "args.currency"
    window: Duration | None = None
    over: Annotated[Literal["hold", "freeze"], AnyCase] = "hold"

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

    @cached_property
    def measure(self) -> str:
        measures = ("count", "tokens", "amount", "time")
        return next(measure for measure in measures if getattr(self, measure) is not None)

    @cached_property
    def digest(self) -> str:
        return exact.digest(self.model_dump(exclude_defaults=True))[:16]

    @cached_property
    def tally(self) -> str:
        """Names what is counted. A new limit keeps it, and so keeps what was spent."""
        # Effects can be counted again under a new name. Tokens cannot.
        apart = {self.measure} if self.tokens is None else {self.measure, "over"}
        counted = self.model_dump(exclude_defaults=True, exclude=apart)
        return exact.digest([self.measure, counted])[:16]

    def currency_of(self, fields: exact.Args) -> str | None:
        if self.amount is None:
            return None
        return _spelt(paths.pick(fields, self.currency)) or None

    def limit(self, currency: str | None) -> Decimal | None:
        """None for a currency that it does not list."""
        most = getattr(self, self.measure)
        return most.get(currency) if isinstance(most, dict) else Decimal(most)

    def account(self, action: str, agent: str, run: str, currency: str | None = None) -> "Account":
        spender = {"run": run, "agent": agent, "action": action}[self.per]
        return Account(action, self.tally, spender, currency)


class Account(Value, frozen=True):
    action: str
    tally: str
    spender: str
    currency: str | None = None


class Charge(Value, frozen=True):
    account: Account
    amount: Decimal
    until_ms: int | None = None  # when it slides out of the window, once that is known


class Accounts(Protocol):
    """The sums of every effect's `budgets.charges`, and of every event's `budgets.usage`."""

    def spent(self, account: Account, but: str | None) -> Decimal:
        """What it has spent now, leaving out the effect `but`."""

    def began_ms(self, run: str) -> int | None:
        """The time of the run's first effect or event."""


class Unspent:
    """For a forecast, which has no past and releases nothing."""

    def spent(self, account: Account, but: str | None) -> Decimal:
        return Decimal(0)

    def began_ms(self, run: str) -> int | None:
        return None
