"""The example cases that are written beside a policy: a request, and what must happen to it."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from gatekeeper.rules.forecast import Fate
from gatekeeper.rules.policy import Unopened
from gatekeeper.rules.schema import (
    AnyCase,
    Duration,
    Mistake,
    Model,
    Name,
    Names,
    OneOrMany,
    refuse,
)

Text = Annotated[str, Field(min_length=1)]
# Not split at commas, which a reason may hold.
RuleNames = Annotated[
    tuple[Text, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
Ended = Literal["held", "delivered", "in_doubt", "failed", "stopped", "rejected", "expired"]

_OF_A_NEW_EFFECT = {"rules", "unanswerable", "summary"}
_OF_ITS_TERMS = {"hold", "unopened", "approvals", "reviewers", "notify", "approvers", "twin"}
_SAYABLE = {
    Fate.READY: _OF_A_NEW_EFFECT | _OF_ITS_TERMS,
    Fate.HELD: _OF_A_NEW_EFFECT | _OF_ITS_TERMS,
    Fate.DENIED: _OF_A_NEW_EFFECT,
}


class Expect(Model):
    """A key that is left out is not compared, but for `twin` and `unanswerable`.

    Each of those sends an effect to a person, so a case could otherwise pass for the wrong reason.
    """

    outcome: Annotated[Fate, AnyCase]
    hold: Duration = 0
    unopened: Unopened = "release"
    approvals: int = Field(default=0, ge=0)
    reviewers: Names = ()
    notify: Names = ()
    approvers: Names = ()
    rules: RuleNames = ()
    unanswerable: RuleNames = ()
    twin: bool = False
    summary: str = ""

    @model_validator(mode="after")
    def _can_be_compared(self) -> Self:
        refuse(self._idle_keys())
        return self

    def _idle_keys(self) -> Iterator[Mistake]:
        for key in sorted(self.model_fields_set - {"outcome", *_SAYABLE.get(self.outcome, ())}):
            yield (key,), f'with the outcome "{self.outcome}" there is no "{key}". Remove it.'

    @property
    def compared(self) -> list[str]:
        always = {"twin", "unanswerable"} if self.outcome is Fate.HELD else set()
        return [key for key in Expect.model_fields if key in self.model_fields_set | always]


class Variation(Model):
    """The usual request, with these arguments put in or left out."""

    args: dict[str, Any] = {}
    without: Annotated[tuple[Text, ...], OneOrMany] = ()
    agent: Name = "agent"
    run: Text | None = None


class Earlier(Variation):
    state: Annotated[Ended, AnyCase]
    ago: Duration = 0


class Case(Variation):
    name: Text
    earlier: tuple[Earlier, ...] = ()
    expect: Annotated[
        Expect,
        BeforeValidator(
            lambda value: {"outcome": value} if isinstance(value, str) else value,
            json_schema_input_type=Expect | Fate,
        ),
    ]


class Cases(Model):
    action: Name
    args: dict[str, Any] = {}
    cases: tuple[Case, ...]

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        refuse([] if self.cases else [(("cases",), '"cases" must not be empty.')])
        return self

    def args_of(self, variation: Variation) -> dict[str, Any]:
        usual = {name: value for name, value in self.args.items() if name not in variation.without}
        return usual | variation.args
