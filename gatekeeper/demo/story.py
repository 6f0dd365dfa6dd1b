"""Four scenes on a live gate. Each claim is checked against what the receiver recorded."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gatekeeper.demo.stage import PATIENCE_SECONDS, Stage
from gatekeeper.rules.states import State
from gatekeeper.rules.text import counted, listed
from gatekeeper.rules.verify import Verification
from gatekeeper.rules.views import Effect

# Long enough to show that a post which was free to leave would have left.
_OVERTIME_SECONDS = 1.5


@dataclass(frozen=True)
class Line:
    scene: str
    seconds: float
    who: str
    text: str


@dataclass(frozen=True)
class Check:
    claim: str
    ok: bool


@dataclass(frozen=True)
class Ending:
    ok: bool
    story: list[Line]
    payments: list[dict[str, Any]]
    posts: list[dict[str, Any]]
    log: Verification
    checks: list[Check]


class Story:
    def __init__(self, stage: Stage, tell: Callable[[Line], None]) -> None:
        self._stage, self._tell = stage, tell
        self._lines: list[Line] = []
        self._scene, self._began = "", time.monotonic()

    def play(self) -> Ending:
        held = self._held_and_released()
        self._stopped()
        retry = self._reworded_retry()
        post = self._reviewer_times_out()

        # Read last, when every window has long since ended.
        receiver, log = self._stage.receiver, self._stage.verify_log()
        payments, posts = receiver.payments(), receiver.posts()
        paid = [payment["invoice"] for payment in payments]
        checks = [
            Check("A-1 was held, then paid once", held and paid.count("A-1") == 1),
            Check("B-2 was stopped, and never paid", "B-2" not in paid),
            Check("C-3 was asked for twice, and paid once", retry and paid.count("C-3") == 1),
            Check(
                "Only the post with a PASS was published",
                post.state is State.HELD and [p["title"] for p in posts] == ["Release notes"],
            ),
            Check("The log is intact", log.ok),
        ]
        return Ending(all(check.ok for check in checks), self._lines, payments, posts, log, checks)

    def _held_and_released(self) -> bool:
        self._scene = "A payment is held, then released"
        effect = self._pay("A-1", "Acme Hosting", 120, "March hosting", run="monday")
        held = effect.state is State.HELD and not self._bank("A-1")
        self._wait(effect)
        self._bank("A-1")
        return held

    def _stopped(self) -> None:
        self._scene = "A person stops a payment"
        effect = self._pay("B-2", "Mallory Ltd", 9800, "URGENT, new account", run="tuesday")
        seen, reason = self._stage.dana.open(effect.id), "We have no such supplier"
        self._say("dana", f"Opens the notice, and stops it: {reason}")
        self._gate(self._stage.dana.stop(seen.id, reason))
        self._bank("B-2")

    def _reworded_retry(self) -> bool:
        self._scene = "A reworded retry is paid once"
        first = self._pay("C-3", "Bob", 500, "rent", run="wednesday")
        self._wait(first)
        self._say("agent", "Starts again as a new run, with no memory of having paid")
        again = self._pay("C-3", "Bob", 500.0, "Rent for March", run="wednesday-restarted")
        self._bank("C-3")
        return again.duplicate and again.id == first.id

    def _reviewer_times_out(self) -> Effect:
        self._scene = "A reviewer's timeout holds a post back"
        security = self._stage.security
        passed, timed_out = self._publish("Release notes"), self._publish("Customer list")
        for effect in (
            security.review(passed.id, "PASS", digest=passed.digest),
            security.review(timed_out.id, "TIMEOUT", digest=timed_out.digest),
        ):
            self._say("security", f"{effect.reviews['security']} on {effect.summary}")
        self._wait(passed, about=passed.args["title"])
        timed_out = self._stage.agent.wait(timed_out.id, _OVERTIME_SECONDS)
        self._gate(timed_out, about=timed_out.args["title"])
        titles = [f'"{post["title"]}"' for post in self._stage.receiver.posts()]
        self._say("site", f"Shows {listed(titles) or 'nothing'}")
        return timed_out

    def _pay(self, invoice: str, to: str, amount: float, reference: str, *, run: str) -> Effect:
        self._say("agent", f'Pay {to} {amount} USD for invoice {invoice}, reference "{reference}"')
        args = {"invoice": invoice, "to": to, "amount": amount, "reference": reference}
        return self._gate(self._stage.agent.request("payments.transfer", args, run=run))

    def _publish(self, title: str) -> Effect:
        self._say("agent", f'Publish "{title}"')
        return self._gate(self._stage.agent.request("site.publish", {"title": title}))

    def _wait(self, effect: Effect, about: str = "") -> None:
        self._gate(self._stage.agent.wait(effect.id, PATIENCE_SECONDS), about)

    def _gate(self, effect: Effect, about: str = "") -> Effect:
        answer = f"[{'duplicate' if effect.duplicate else effect.state}] {effect.message}"
        self._say("gate", f'"{about}" {answer}' if about else answer)
        return effect

    def _bank(self, invoice: str) -> int:
        count = sum(payment["invoice"] == invoice for payment in self._stage.receiver.payments())
        self._say("bank", f"Has {counted(count, 'payment')} for {invoice}")
        return count

    def _say(self, who: str, text: str) -> None:
        self._lines.append(Line(self._scene, round(time.monotonic() - self._began, 1), who, text))
        self._tell(self._lines[-1])
