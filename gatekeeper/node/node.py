"""A node: a gate, with the services that run while it is up."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Collection, Mapping
from functools import partial
from typing import Self

from gatekeeper import keys
from gatekeeper.channels import Channel
from gatekeeper.clock import Clock, SystemClock
from gatekeeper.config.digests import digests
from gatekeeper.config.load import Configuration
from gatekeeper.destinations import Destination
from gatekeeper.gate import loading
from gatekeeper.gate.gate import Gate
from gatekeeper.gate.loading import Occasion
from gatekeeper.node import parts
from gatekeeper.node.alarms import Alarms
from gatekeeper.node.channels import channels_for, notifiers_for
from gatekeeper.node.checkpoints import Checkpoints
from gatekeeper.node.destinations import destinations_for
from gatekeeper.node.herald import Herald
from gatekeeper.node.parts import Key, Part
from gatekeeper.node.refresher import Refresher
from gatekeeper.node.rewinder import Rewinder
from gatekeeper.node.service import Service, report
from gatekeeper.node.silence import SilenceWatch
from gatekeeper.node.timers import Timers
from gatekeeper.node.witness import Witness
from gatekeeper.rules.errors import GatekeeperError, Unavailable
from gatekeeper.store import outbox
from gatekeeper.store.store import Store
from gatekeeper.store.threads import Threads
from gatekeeper.store.transaction import Commit

_NO_PART = Part()


class Node:
    def __init__(self, gate: Gate, made: Mapping[Key, Part]) -> None:
        self.gate, store = gate, gate.store
        self._timers, self._rewinder = Timers(store), Rewinder(store)
        self._parts = dict(made)
        self._others: list[Service] = [
            self._rewinder,
            SilenceWatch(store),
            Checkpoints(store, gate.signer),
        ]
        self._loops: dict[Service, asyncio.Task[None]] = {}
        self._resting: set[Service] = set()
        self._retiring: set[asyncio.Task[None]] = set()
        self._holders = 0
        self.closing = False
        store.listeners.append(self._wake)

    @property
    def channels(self) -> dict[str, Channel]:
        return {name: part.channel for (_, name), part in self._parts.items() if part.channel}

    @property
    def _services(self) -> list[Service]:
        made = (service for part in self._parts.values() for service in part.services)
        return [self._timers, *made, *self._others]

    @classmethod
    async def open(
        cls,
        configuration: Configuration,
        *,
        clock: Clock | None = None,
        destinations: Mapping[str, Destination] | None = None,
        channels: Mapping[str, Channel] | None = None,
        quiet: bool = False,
        occasion: Occasion | None = None,
    ) -> Self:
        """Open the store and put the configuration's rulebook in force. The node starts down.

        With an `occasion` the change is logged, and refused if it would reject effects unasked.
        """
        settings = configuration.settings
        notifiers = notifiers_for(settings)  # first, so a broken plug-in puts no rulebook in force
        if destinations is None:
            destinations = destinations_for(settings)
        key = keys.ensure_signing_key(settings.signing_key)
        with Threads(1, "gatekeeper-open") as thread:
            opening = thread.submit(Store, settings.database, clock or SystemClock())
            gate = Gate(await asyncio.wrap_future(opening), key)
        try:
            if occasion:
                files = (configuration.rulebook, digests(settings))
                await gate.store.write(partial(loading.load, occasion, *files, None))
            else:
                await gate.install(configuration.rulebook)
        except BaseException:
            await gate.store.close()
            raise
        if not quiet:
            gate.store.listeners.append(Alarms())
        channels = channels or channels_for(settings, gate) | notifiers
        made: dict[Key, Part] = {("herald", ""): Part([Herald(gate.store)])} if channels else {}
        for name, channel in channels.items():
            made["channel", name] = parts.of_channel(gate.store, name, channel)
        for name, own in destinations.items():
            contract = configuration.rulebook.destinations[name]
            made["destination", name] = parts.of_destination(gate.store, name, own, contract)
        for part in parts.made_from(settings):
            if part[0] not in ("herald", "channel", "destination"):
                made[part] = parts.make(part, settings, gate)
        node = cls(gate, made)
        if settings.checkpoints:
            node.add(Witness(gate, settings))
        return node

    def add(self, service: Service) -> None:
        """Run one more service, from the next `up`."""
        self._others.append(service)

    @contextlib.asynccontextmanager
    async def up(self) -> AsyncIterator[None]:
        """While anyone is inside this, windows run and effects are sent."""
        self._holders += 1
        if self._holders == 1 and not self.closing:
            self.gate.store.uptime.set_up(True)
            self._start()
        try:
            yield
            if self._holders == 1 and not self.closing:
                with contextlib.suppress(Unavailable):
                    await self._timers.run_once()  # keep the time since the last tick
        finally:
            self._holders -= 1
            if not self._holders:
                self.gate.store.uptime.set_up(False)

    @contextlib.asynccontextmanager
    async def replacing(
        self, stale: Collection[Key], fresh: Mapping[Key, Part]
    ) -> AsyncIterator[None]:
        """Swap the parts once the block has ended well. It puts their rulebook in force.

        A stale destination rests meanwhile, so that nothing goes there under the new rulebook.
        """
        old = {key: self._parts[key] for key in stale if key in self._parts}
        senders = [s for key, part in old.items() if key[0] == "destination" for s in part.services]
        try:
            await self._rest(senders)
            yield
        except BaseException:
            self._resting.difference_update(senders)
            raise
        else:
            self._parts = {key: p for key, p in self._parts.items() if key not in old} | {**fresh}
            for part in old.values():
                self._retiring.add(task := asyncio.create_task(self._retire(part)))
                task.add_done_callback(self._retiring.discard)
        finally:
            if self._holders and not self.closing:
                self._start()

    async def settle(self) -> int | None:
        """Do all that is due now, in place of `up`. Return the milliseconds until more is."""
        while True:
            for service in self._services:
                service.wake.clear()
            due = [await service.run_once() for service in self._services]
            busy = await self._finish_jobs() or any(s.wake.is_set() for s in self._services)
            soonest = min((ms for ms in due if ms is not None), default=None)
            if not busy and soonest != 0:
                return soonest

    def begin_closing(self) -> None:
        """Release nothing more, stop the gate clock, and answer every wait."""
        self.closing = True
        self.gate.store.uptime.set_up(False)
        self.gate.waiters.dismiss()
        for service in self._services:
            service.wake.set()

    async def close(self) -> None:
        """Let the attempts under way end, store their receipts, and sign the log."""
        self.begin_closing()
        await asyncio.gather(*self._loops.values())
        await self._finish_jobs()
        await asyncio.gather(*(s.finish() for s in self._loops if isinstance(s, Refresher)))
        for channel in self.channels.values():
            await channel.close()
        try:
            await self.gate.signer.checkpoint()
        except GatekeeperError as error:
            report("The last checkpoint was not signed", error)
        for service in self._services:
            await service.close()
        await self.gate.store.close()

    def _start(self) -> None:
        for channel in self.channels.values():
            channel.start()
        for service in self._services:
            service.wake.set()
            if service not in self._loops or self._loops[service].done():
                loop = service.run_while(partial(self._runs, service))
                self._loops[service] = asyncio.create_task(loop)

    async def _rest(self, services: Collection[Service]) -> None:
        """They begin nothing more. Their jobs go on."""
        self._resting.update(services)
        for service in services:
            service.wake.set()
        await asyncio.gather(*(self._loops[s] for s in services if s in self._loops))

    async def _retire(self, part: Part) -> None:
        await self._rest(part.services)
        try:
            await part.close()
        except Exception as error:
            report("What a reload replaced did not close", error)
        for service in part.services:
            self._loops.pop(service, None)
            self._resting.discard(service)

    def _runs(self, service: Service) -> bool:
        """An embedded node is down once its agent acts, and Slack must still hear of that."""
        up = self._holders > 0 or isinstance(service, Refresher)
        return up and not self.closing and service not in self._resting

    async def _finish_jobs(self) -> bool:
        jobs = [*self._retiring, *(job for service in self._services for job in service.jobs)]
        await asyncio.gather(*jobs, return_exceptions=True)
        return bool(jobs)

    def _wake(self, commit: Commit) -> None:
        if commit.timers:
            self._timers.wake.set()
        if commit.rewinds:
            self._rewinder.wake.set()
        for name in commit.destinations:
            for service in self._parts.get(("destination", name), _NO_PART).services:
                service.wake.set()
        for name in self.channels if commit.channels else ():
            courier, refresher = self._parts["channel", name].services
            if name in commit.channels:
                courier.wake.set()
            if outbox.refreshes(name) in commit.channels:
                refresher.wake.set()
