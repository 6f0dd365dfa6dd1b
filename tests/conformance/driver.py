"""What the suite needs from an agent framework.

A module in `drivers/` lists its `Driver` classes in `DRIVERS`: one for Gatekeeper's adapter, and
one for the framework's own approval feature, where it has one. Each runs the real framework with
a scripted model, which makes the calls that it is given and then says that it is done. The agent
has one tool, `pay(invoice, to, amount)`, whose whole body is `setting.pay(...)`.

    pytest tests/conformance -k KEY                   # one driver
    REWRITE_TABLE=1 pytest tests/conformance -k KEY   # and rewrite docs/explanation/conformance.md
"""

import json
import urllib.request
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from tests.conformance import elsewhere

ACTION = "payments.transfer"  # its destination is `caller`, and its identity the invoice
RUN = "conversation-1"


@dataclass(frozen=True)
class Setting:
    """Plain values, so that another process can be given them. The gate is on a fake clock."""

    gate_url: str
    token: str
    bank_url: str
    directory: Path  # empty, and the driver's own

    def pay(self, invoice, to, amount):
        """Pay at a bank that does not dedupe, and return its receipt, which starts `tr_`."""
        body = json.dumps({"invoice": invoice, "to": to, "amount": amount}).encode()
        request = urllib.request.Request(self.bank_url, body, {"Idempotency-Key": invoice})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return json.load(reply)["id"]


@dataclass(frozen=True)
class Call:
    """A call of `pay` that the model makes. An invoice is unique within one of its messages."""

    invoice: str = "A-7"
    amount: int = 500
    id: str = "call_1"
    repeat_of: str | None = None

    @property
    def args(self):
        repeat = {"repeat_of": self.repeat_of} if self.repeat_of else {}
        return {"invoice": self.invoice, "to": "bob", "amount": self.amount} | repeat


@dataclass(frozen=True)
class Decision:
    """A person's answer. After "edit", `call` has the new amount, which they have approved."""

    verdict: Literal["approve", "stop", "edit"]
    call: Call
    reason: str = ""


@dataclass(frozen=True)
class Step:
    """Where a run stands, once it has paused or ended. It must pickle."""

    waiting: Sequence[str] = ()  # the invoices whose calls wait for a decision
    told: dict[str, str] = field(default_factory=dict)  # by invoice: the latest tool result
    saved: Any = None  # the driver's own: whatever it needs to go on from here


class Driver(ABC):
    key: str  # in test ids, such as "langchain" or "langchain_own"
    table: str  # its name in the docs' tables, such as "LangChain"
    gated = True  # False for a framework's own approvals, whose faults are only recorded
    has_words = True  # False where a call that happened gives a program just its result
    cannot: dict[str, str] = {}  # by a case's function name: why it does not apply, in a few words

    def __init__(self, setting: Setting):
        """Keep this cheap: a process that is to be killed makes a driver of its own."""
        self.setting = setting

    def open(self, request) -> None:  # noqa: B027
        """Before each case, in the test's process only. `request` is pytest's, for fixtures."""

    def close(self) -> None:  # noqa: B027
        """After each case."""

    @abstractmethod
    def start(self, calls: Sequence[Call], after: Step | None = None) -> Step:
        """Send a user's message, which the model answers with these calls, all in one message.

        The conversation is always `RUN`. `after` is where it stood, if this message is not its
        first.
        """

    @abstractmethod
    def resume(self, step: Step, decisions: Sequence[Decision]) -> Step:
        """Go on from a pause as an application would, until the run pauses again or ends.

        `decisions` are all that were made since `start`, oldest first, and may leave calls out.
        The gate has them already, so a gated driver ignores them. Return only once what was
        decided has been carried out. Two threads may call this at once, with the same step.
        """

    def rewind(self, step: Step) -> Step:
        """The run has ended. Take it back to what was saved at `step` or before, and run on."""
        return self.resume(step, [])

    def delegate(self, call: Call) -> Step:
        """As `start`, but a subagent makes the call. `told` is what the subagent was told."""
        raise NotImplementedError('implement it, or name "subagent" in `cannot`')

    def alter(self, step: Step, amount: int) -> Step:
        """Change the amount that the paused call will have on its resume, in the saved state."""
        raise NotImplementedError('implement it, or name "altered_amount" in `cannot`')

    def resume_to_be_killed(self, step: Step, decisions: Sequence[Decision]) -> Callable[[], None]:
        """Begin `resume` in another process. Return what kills it and waits until it is dead.

        The suite then calls `resume` with the same step. Override this if the tool runs in a
        process of the driver's own, and start its successor in `resume`.
        """
        return elsewhere.begin(_resume, type(self), self.setting, step, decisions)


def _resume(driver, setting, step, decisions):
    driver(setting).resume(step, decisions)
