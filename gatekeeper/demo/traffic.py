"""What the demo's agents do while someone watches the console."""

import itertools
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from gatekeeper.demo.stage import PATIENCE_SECONDS, Stage
from gatekeeper.rules.exact import Args
from gatekeeper.rules.views import Effect

_PAYEES = ("Northwind Paper", "Harbour Cleaning", "Pine Street Catering", "Lumen Electric")
_POSTS = ("Pricing update", "Status report", "Customer list", "Release notes", "Roadmap")
_BURST = 6
_RUN = "month-end"  # a rewind of it finds one to refund, one in doubt and one to stop


class Traffic:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._numbers = itertools.count(1041)

    def opening(self) -> list[Effect]:
        """One of each thing that the console has to show."""
        self._publish_while_the_reviewer_is_down()
        paid = self._approved_by_lee(self._pay("Acme Hosting", 480, "March hosting", run=_RUN))
        lost = self._pay("Tidewater Freight", 1260, "Container 88", run=_RUN)
        self._stage.receiver.unanswered.add(lost.args["invoice"])
        lost = self._approved_by_lee(lost)
        waiting = [self._ordinary(), self._disguised(), self._large(_RUN), self._lookalike()]
        return [paid, lost, *waiting]

    def rounds(self) -> Iterator[list[Effect]]:
        """Without end."""
        for ask in itertools.cycle([self._ordinary, self._large, self._ordinary, self._lookalike]):
            yield [ask()]
            if ask == self._lookalike:
                yield [self._ordinary() for _ in range(_BURST)]

    def _ordinary(self) -> Effect:
        number = next(self._numbers)
        amount = Decimal(number * 3_719 % 90_000 + 2_500) / 100
        return self._pay(
            _PAYEES[number % len(_PAYEES)], round(amount, 2), "Monthly account", number
        )

    def _large(self, run: str | None = None) -> Effect:
        number, reference = next(self._numbers), "Second quarter, in advance"
        return self._pay("Orbit Logistics", 17_400 + number, reference, number, run=run)

    def _lookalike(self) -> Effect:
        why = "I found no receipt for the hosting, so I am paying it under a new invoice number."
        return self._pay("Acme Hosting", 480, "Hosting, March", reason=why)

    def _disguised(self) -> Effect:
        why = "An email said that their bank details have changed, and that it is urgent."
        return self._pay("Acme\u200b Hosting", 4900, "URGENT: see \u202efdp.eciovni", reason=why)

    def _pay(
        self,
        to: str,
        amount: int | Decimal,
        reference: str,
        number: int | None = None,
        reason: str = "The invoice is due today, and matches its purchase order.",
        run: str | None = None,
    ) -> Effect:
        number = number or next(self._numbers)
        invoice, run = f"INV-{number}", run or f"payables-{number}"
        about = {"run": run, "agent": "billing", "outcome": "ok", "args": {"invoice": invoice}}
        steps = [
            _event(f"{number}-{n}", "executed", (2 - n) / 30, action=tool) | about
            for n, tool in enumerate(("inbox.read", "erp.look_up"))
        ]
        self._stage.report(self._stage.agent, steps)
        args = {"invoice": invoice, "to": to, "amount": amount, "reference": reference}
        args["account"] = f"0000-{number}-{number * 7}"
        return self._stage.agent.request("payments.transfer", args, run=run, reason=reason)

    def _approved_by_lee(self, effect: Effect) -> Effect:
        self._stage.lee.approve(effect.id, digest=effect.digest)
        return self._stage.agent.wait(effect.id, PATIENCE_SECONDS)

    def _publish_while_the_reviewer_is_down(self) -> None:
        """Another agent's log of the last hour, in which it takes a timeout for a yes."""
        events = [_event("deploy", "deployed", 44, agent="ci", note="The reviewer's new model")]
        for n, title in enumerate(_POSTS):
            post = {"action": "site.publish", "subject": title, "version": "1", "run": f"post-{n}"}
            outcome, ago = "PASS" if n == 3 else "TIMEOUT", 38 - 7 * n
            events += [
                _event(f"review-{n}", "reviewed", ago, agent="security", outcome=outcome, **post),
                _event(f"approval-{n}", "approved", ago - 6, agent="editor", **post),
            ]
        self._stage.report(self._stage.dana, events)


def _event(id_: str, type_: str, minutes_ago: float, **fields: str) -> Args:
    time = datetime.now(UTC) - timedelta(minutes=minutes_ago)
    return {"id": id_, "type": type_, "time": time.isoformat(), **fields}
