"""A real node on a fake clock, which does its background work only when it is told to."""

import asyncio
import math
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from gatekeeper.channels import Channel
from gatekeeper.client.backend import Backend
from gatekeeper.client.embedded import call_gate, report_to_gate
from gatekeeper.config.load import Configuration
from gatekeeper.destinations import Destination
from gatekeeper.gate import queries
from gatekeeper.node.node import Node
from gatekeeper.rules.access import Actor
from gatekeeper.rules.exact import Args
from gatekeeper.rules.times import SECOND, to_datetime

START_MS = 1_772_445_600_000  # 2026-03-02T10:00:00Z


class FakeClock:
    longest_silence_ms: float = math.inf

    def __init__(self) -> None:
        self.elapsed_ms = 0

    def wall_ms(self) -> int:
        return START_MS + self.elapsed_ms

    def monotonic_ms(self) -> int:
        return self.elapsed_ms


class Rig:
    def __init__(self, node: Node, clock: FakeClock) -> None:
        self.node, self.clock = node, clock
        self._turn = asyncio.Lock()

    @classmethod
    async def open(
        cls,
        configuration: Configuration,
        clock: FakeClock,
        destinations: Mapping[str, Destination] | None = None,
        channels: Mapping[str, Channel] | None = None,
        *,
        quiet: bool = False,
    ) -> "Rig":
        node = await Node.open(
            configuration, clock=clock, destinations=destinations, channels=channels, quiet=quiet
        )
        node.gate.store.uptime.set_up(True)
        await node.gate.store.write(lambda _: None)  # uptime counts from a first transaction
        return cls(node, clock)

    async def advance(self, ms: int) -> None:
        """Let time pass, stopping at each moment at which something falls due."""
        while True:
            ms -= await self._step(ms)
            if ms <= 0:
                await self._step(0)
                return

    async def wait(self, actor: Actor, id_: str, ms: int) -> None:
        """As `advance`, but only until `actor` can act on the effect."""
        store = self.node.gate.store
        while ms > 0:
            await self._step(0)
            if await store.read(lambda snapshot: queries.wait_is_over(snapshot, actor, id_)):
                return
            ms -= await self._step(ms)

    async def _step(self, most_ms: int) -> int:
        async with self._turn:
            due_ms = await self.node.settle()
            step_ms = most_ms if due_ms is None else min(due_ms, most_ms)
            self.clock.elapsed_ms += step_ms
            return step_ms


class OnRig(Backend):
    """A wait moves the fake clock instead of taking time."""

    longest_poll_seconds = 24 * 3600.0

    def __init__(self, rig: Rig, actor: Actor) -> None:
        self._rig, self._actor = rig, actor

    async def call(self, name: str, fields: Args) -> Any:
        if seconds := fields.get("wait"):
            await self._rig.wait(self._actor, fields["id"], math.ceil(seconds * SECOND))
            await self._rig.advance(0)
            fields = {**fields, "wait": 0}
        return await call_gate(self._rig.node.gate, self._actor, name, fields)

    async def report(self, events: list[Args]) -> None:
        await report_to_gate(self._rig.node.gate, self._actor, events)

    def now(self) -> datetime:
        return to_datetime(self._rig.clock.wall_ms())

    async def close(self) -> None:
        """The rig outlives its clients."""

    def monotonic(self) -> float:
        return self._rig.clock.monotonic_ms() / SECOND
