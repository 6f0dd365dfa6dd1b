"""A rota: people who take turns on call, by the clock on their wall."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache
from typing import Annotated, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, PlainSerializer, model_validator

from gatekeeper.rules.effect import Value
from gatekeeper.rules.errors import did_you_mean
from gatekeeper.rules.schema import Duration, Mistake, Model, Name, OneOrMany, refuse
from gatekeeper.rules.text import quoted
from gatekeeper.rules.times import DAY, HOUR, ms_of, to_datetime

_TIME = re.compile(
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[ T]+(\d\d?):(\d\d)(?::(\d\d))?)? ?(Z|[+-]\d\d:?\d\d)?",
    re.IGNORECASE | re.ASCII,
)


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def _zone(name: str) -> str:
    if name.lower() not in _zones():
        hint = did_you_mean(name, _zones().values()).removesuffix("?").replace(" Did", "; did")
        raise ValueError(f"{quoted(name)} is no time zone, such as Europe/Berlin{hint}")
    return _zones()[name.lower()]


def _time(given: object) -> datetime:
    found = _TIME.fullmatch(str(given).strip())
    if found is None or not 1970 <= int(found[1]) < 3000:
        raise ValueError("write the year first and use 24 hours, as in 2026-03-02 09:00")
    year, *rest = (int(part or 0) for part in found.groups()[:6])
    text = "{:04}-{:02}-{:02}T{:02}:{:02}:{:02}".format(year, *rest)
    return datetime.fromisoformat(text + (found[7] or "").upper())


Zone = Annotated[str, AfterValidator(_zone)]
# On the rota's own clock, unless it gives an offset.
Time = Annotated[datetime, BeforeValidator(_time), PlainSerializer(datetime.isoformat)]


class Shift(Value, frozen=True):
    """Who is on call, and when that next changes, if that is known."""

    people: tuple[str, ...] = ()
    until_ms: int | None = None


class Override(Model):
    person: Name
    start: Time
    end: Time


class Rota(Model):
    people: Annotated[tuple[Name, ...], OneOrMany] = ()
    timezone: Zone | None = None
    start: Time | None = None
    shift: Duration = 7 * DAY
    overrides: tuple[Override, ...] = ()
    pagerduty: Name | None = None

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        refuse(self._contradictions())
        return self

    def _contradictions(self) -> Iterator[Mistake]:
        if self.pagerduty:
            for key in sorted(self.model_fields_set - {"pagerduty"}):
                yield (key,), f'PagerDuty decides who is on call here. Remove "{key}".'
            return
        if missing := [key for key in ("people", "timezone", "start") if not getattr(self, key)]:
            yield from (((), f'a rota needs "{key}", or else "pagerduty".') for key in missing)
            return
        if self.shift < HOUR:
            yield ("shift",), "a shift lasts at least 1h."
        for n, override in enumerate(self.overrides):
            if self._instant_ms(override.end) <= self._instant_ms(override.start):
                yield ("overrides", n, "end"), 'an override must "end" after its "start".'

    @property
    def everyone(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.people, *(o.person for o in self.overrides))))

    def at(self, now_ms: int) -> Shift:
        """Of overrides that overlap, the one written last wins."""
        turn = self._turn(now_ms)
        person, changes = self.people[turn % len(self.people)], [self._handover_ms(turn + 1)]
        for override in self.overrides:
            start_ms, end_ms = self._instant_ms(override.start), self._instant_ms(override.end)
            if start_ms <= now_ms < end_ms:
                person = override.person
            changes += (start_ms, end_ms)
        return Shift((person,), min(ms for ms in changes if ms > now_ms))

    def _turn(self, now_ms: int) -> int:
        turn = (self._local(to_datetime(now_ms)) - self._first()) // self._length()
        # Around a change of the clocks, the wall can be a turn out either way.
        while self._handover_ms(turn) > now_ms:
            turn -= 1
        while self._handover_ms(turn + 1) <= now_ms:
            turn += 1
        return turn

    def _handover_ms(self, turn: int) -> int:
        """Counted on the wall, so that 09:00 stays 09:00 when the clocks change."""
        return self._instant_ms(self._first() + turn * self._length())

    def _first(self) -> datetime:
        assert self.start is not None
        return self._local(self.start) if self.start.tzinfo else self.start

    def _length(self) -> timedelta:
        return timedelta(milliseconds=self.shift)

    def _local(self, time: datetime) -> datetime:
        return time.astimezone(ZoneInfo(self.timezone or "UTC")).replace(tzinfo=None, fold=0)

    def _instant_ms(self, time: datetime) -> int:
        """A time that comes twice is its first coming. One that is skipped comes an hour late."""
        aware = time if time.tzinfo else time.replace(tzinfo=ZoneInfo(self.timezone or "UTC"))
        return ms_of(aware)
