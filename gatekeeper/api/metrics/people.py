"""The part of `/metrics` that says whether people are reached, and look in time."""

from collections.abc import Iterable

from gatekeeper.api.metrics.instruments import Instruments
from gatekeeper.rules import attention
from gatekeeper.rules.change import Record
from gatekeeper.rules.effect import Cause, Effect
from gatekeeper.rules.states import State
from gatekeeper.rules.times import SECOND
from gatekeeper.store.transaction import Snapshot

_OPEN_SECONDS = (5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 4 * 3600, 24 * 3600)
_OUTCOMES = _IN_TIME, _RELEASED, _EXPIRED = "opened_in_time", "released_unseen", "expired_unseen"


class PeopleMetrics:
    def __init__(self, own: Instruments) -> None:
        self._windows = own.counter(
            "windows", "Effects put to people, by whether anyone looked.", "action", "outcome"
        )
        self._notices = own.counter(
            "notices", "People told, by whether they looked.", "action", "person", "outcome"
        )
        self._stops = own.counter("stops", "Effects that a person stopped.", "action", "person")
        self._failures = own.counter(
            "notice_failures", "Notices that could not be delivered.", "channel", "person"
        )
        self._time_to_open = own.histogram(
            "time_to_open_seconds",
            "From delivery to a person's first look, late or not. The unopened are not in it.",
            *("action", "person"),
            buckets=_OPEN_SECONDS,
        )

    def measure(self, snapshot: Snapshot, now: Instruments) -> None:
        world, rulebook = snapshot.world, snapshot.world.rulebook
        meaning = "1 while Socket Mode is down, and the windows that depend on it stand still."
        now.gauge("slack_socket_down", meaning).set(world.socket_down)
        for action in rulebook.policies:
            people = {person for name in rulebook.names(action) for person in world.members(name)}
            for outcome in _OUTCOMES:
                self._count(action, outcome, people, amount=0)
                self._windows.labels(action, outcome)
            for person in people:
                self._stops.labels(action, person)
                self._time_to_open.labels(action, person)
        for name, settings in rulebook.people.items():
            for channel in settings.channels:
                self._failures.labels(channel, name)

    def committed(self, record: Record) -> None:
        effect, data = record.effect, record.data
        if record.type == "notice_failed":
            self._failures.labels(data["channel"], data["person"]).inc()
        elif effect is None:
            return
        elif record.type == "opened":
            self._opened(record, effect)
        elif record.type == State.STOPPED and data["cause"] == Cause.PERSON:
            self._stops.labels(effect.request.action, record.by).inc()
        elif record.type == State.SENDING and data["attempt"] == 1:
            self._over(effect, _RELEASED)
        elif record.type == State.EXPIRED and effect.attempt is None:
            self._over(effect, _EXPIRED)

    def _opened(self, record: Record, effect: Effect) -> None:
        action, clearance = effect.request.action, effect.clearance
        if (after_ms := record.data["after_ms"]) is not None:
            self._time_to_open.labels(action, record.by).observe(after_ms / SECOND)
        if record.data["in_time"] and clearance.told_on:
            self._count(action, _IN_TIME, {p for p, _ in clearance.told_on if p == record.by})
            self._windows.labels(action, _IN_TIME).inc(len(clearance.opened_by) == 1)

    def _over(self, effect: Effect, outcome: str) -> None:
        action, clearance = effect.request.action, effect.clearance
        if clearance.notice_delivered and attention.neglected(effect):
            looked = (*clearance.opened_by, *effect.revised_by[-1:])
            self._count(action, outcome, clearance.reached_ms.keys() - looked)
            self._windows.labels(action, outcome).inc(clearance.opened is None)

    def _count(self, action: str, outcome: str, people: Iterable[str], amount: int = 1) -> None:
        for person in people:
            self._notices.labels(action, person, outcome).inc(amount)
