"""Writes the events of a story, and shows them to either monitor."""

from datetime import UTC, datetime, timedelta

from gatekeeper.client import loop
from gatekeeper.client.embedded import actor_for
from gatekeeper.gate.senders import Sender
from gatekeeper.monitor.memory import Monitor
from gatekeeper.monitor.views import finding_view
from gatekeeper.readers import native
from gatekeeper.rules import exact
from gatekeeper.rules.policy import Policy

TEN_OCLOCK = datetime(2026, 3, 2, 10, tzinfo=UTC)  # where the fake clock starts
PUBLISH = {
    "action": "suite.publish",
    "kind": "publish",
    "identity": ["args.suite", "args.version"],
    "reviewers": ["quality", "security"],
}
PAY = {
    "action": "payments.transfer",
    "kind": "transfer",
    "identity": ["args.invoice"],
    "ignore": ["args.reference"],
}


def clock(seconds):
    return (TEN_OCLOCK + timedelta(seconds=seconds)).isoformat().replace("+00:00", "Z")


class Log(list):
    """Each event comes a second after the last, unless `at` gives its seconds past ten."""

    now = 0

    def add(self, type_, at=None, **fields):
        self.now = self.now + 1 if at is None else at
        event = {"id": f"e{len(self) + 1}", "time": clock(self.now), "type": type_, **fields}
        self.append({key: value for key, value in event.items() if value is not None})
        return self[-1]

    def suite(self, type_, agent, subject="s1", **fields):
        about = {"action": "suite.publish", "subject": subject, "version": "1", "run": "wf"}
        return self.add(type_, agent=agent, **about | fields)

    def review(self, reviewer, outcome, subject="s1", **fields):
        return self.suite("reviewed", reviewer, subject, outcome=outcome, **fields)

    def approve(self, subject="s1", **fields):
        return self.suite("approved", "aggregator", subject, **fields)

    def approve_after(self, security, subject="s1", at=None):
        """A whole suite, whose review by security is at `at`."""
        self.suite("produced", "generator", subject, at=None if at is None else at - 2)
        self.review("quality", "PASS", subject)
        self.review("security", security, subject)
        return self.approve(subject)

    def pay(self, invoice="A-7", amount=500, args=None, **fields):
        call = {"action": "payments.transfer", "agent": "billing", "run": "r1", "outcome": "ok"}
        args = {"invoice": invoice, "to": "bob", "amount": amount, **(args or {})}
        return self.add("executed", args=args, **call | fields)


def entries(events):
    return [native.entry(event, "log", line) for line, event in enumerate(events, 1)]


def as_json(value):
    return exact.loads_trusted(exact.dumps(value))


class InMemory:
    """The monitor of `audit`."""

    def __init__(self, *policies):
        self.monitor = Monitor({p["action"]: Policy.model_validate(p) for p in policies})

    def see(self, events):
        self.monitor.add(entries(events))
        self.monitor.judge()
        return self

    @property
    def unchecked(self):
        return [problem.message for problem in self.monitor.problems]

    def findings(self):
        return as_json([finding_view(finding) for finding in self.monitor.findings()])

    def incidents(self):
        return as_json(self.monitor.incidents())


class Live:
    """The monitor of a gate that only observes, so that it has the same checks."""

    def __init__(self, story, *policies):
        watched = [
            policy | {"mode": "observe"} for policy in policies if policy["action"] != PAY["action"]
        ]
        [pay] = [p for p in policies if p["action"] == PAY["action"]] or [{"action": "other"}]
        self.story, self.unchecked = story.start(*watched, **pay | {"mode": "observe"}), []

    def see(self, events):
        self.unchecked += [note.message for note in tell(self.story, events).unchecked]
        return self

    def findings(self):
        found = self.story.call("findings", limit=1000)["items"]
        for evidence in (evidence for finding in found for evidence in finding["evidence"]):
            del evidence["source"]
        return sorted(found, key=lambda f: (datetime.fromisoformat(f["time"]), f["id"]))

    def incidents(self):
        return self.story.call("incidents", limit=1000)["items"]


def tell(story, events, by="root", role="operator", topic=None, timed=True):
    sender = Sender.of_topic(topic) if topic else Sender.of_token(actor_for(by, *role.split()))
    given = entries(events)
    for entry in given:
        entry.event.timed = timed
    return loop.block_on(story.rig.node.gate.ingest(sender, given))
