"""Keeps the rotas that follow PagerDuty up to date."""

from collections import Counter
from functools import partial

from gatekeeper.config.settings import Settings
from gatekeeper.node.service import Service, logger
from gatekeeper.pagerduty.api import TIMEOUT_SECONDS, Unanswered
from gatekeeper.pagerduty.duty import duty
from gatekeeper.rules.rota import Shift
from gatekeeper.rules.seldom import worth_saying
from gatekeeper.rules.times import MINUTE, SECOND, backoff_ms
from gatekeeper.store import admin
from gatekeeper.store.store import Store
from gatekeeper.store.transaction import Transaction

POLL_MS = MINUTE
# The next shift is stored before the last one ends. A gap, however short, would escalate.
AHEAD_MS = (TIMEOUT_SECONDS + 5) * SECOND


class OnCall(Service):
    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__()
        self._store, self._settings = store, settings
        self._policies = {name: r.pagerduty for name, r in settings.rotas.items() if r.pagerduty}
        self._due_ms = dict.fromkeys(self._policies, store.clock.monotonic_ms())
        self._failures: Counter[str] = Counter()
        self._troubles: dict[str, tuple[str, int]] = {}

    async def run_once(self) -> int | None:
        """One rota at a time, as PagerDuty asks, and so that a shutdown waits for one at most."""
        clock, name = self._store.clock, min(self._due_ms, key=self._due_ms.__getitem__)
        if (wait_ms := self._due_ms[name] - clock.monotonic_ms()) > 0:
            return wait_ms
        # Set first: a database that is down must not turn into a flood of requests.
        self._due_ms[name] = clock.monotonic_ms() + POLL_MS
        await self._poll(name)
        return 0

    async def _poll(self, name: str) -> None:
        clock = self._store.clock
        try:
            found = await duty(self._settings, self._policies[name], clock.wall_ms() + AHEAD_MS)
        except Unanswered as error:
            return self._failed(name, error)
        del self._failures[name]
        self._warn(name, found.trouble)
        await self._store.write(partial(self._keep, name, found.shift))
        if (until_ms := found.shift.until_ms) is not None:
            handover_ms = clock.monotonic_ms() + until_ms - AHEAD_MS - clock.wall_ms()
            self._due_ms[name] = min(self._due_ms[name], handover_ms)
        return None

    def _keep(self, name: str, shift: Shift, tx: Transaction) -> None:
        # A node that started later may have given this name to another rota.
        rota = tx.world.rulebook.rotas.get(name)
        if rota and rota.pagerduty == self._policies[name]:
            admin.set_on_call(tx, name, shift)

    def _failed(self, name: str, error: Unanswered) -> None:
        self._failures[name] += 1
        self._warn(name, f"{error.message} Its last answer holds until that shift ends.")
        now_ms = self._store.clock.monotonic_ms()
        self._due_ms[name] = now_ms + min(backoff_ms(self._failures[name]), POLL_MS)
        if error.retry_after_ms:  # the limit is the key's, so it holds for every rota
            free_ms = now_ms + error.retry_after_ms
            self._due_ms = {each: max(due_ms, free_ms) for each, due_ms in self._due_ms.items()}

    def _warn(self, name: str, trouble: str | None) -> None:
        was, times = self._troubles.pop(name, (None, 0))
        if trouble:
            times = times + 1 if trouble == was else 1
            self._troubles[name] = trouble, times
            if worth_saying(times):
                logger.error("The rota %s: %s", name, trouble)
        elif was:
            logger.warning("The rota %s follows PagerDuty again.", name)
