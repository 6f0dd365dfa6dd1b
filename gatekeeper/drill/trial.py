"""One case against one receiver: its processes, its traffic, and the gathering of its evidence."""

import asyncio
import contextlib
import json
import math
import os
import re
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

import aiohttp

from gatekeeper import keys
from gatekeeper.clock import SystemClock
from gatekeeper.drill import files, launcher
from gatekeeper.drill.callers import Callers, Invoice
from gatekeeper.drill.children import Child, Order
from gatekeeper.drill.databases import Scratch
from gatekeeper.drill.judge import UNFINISHED, Evidence
from gatekeeper.drill.receiver import Receiver
from gatekeeper.drill.report import Result
from gatekeeper.drill.traps import Trap
from gatekeeper.drill.waiting import Blocked, Failed, until

if TYPE_CHECKING:
    from gatekeeper.drill.topics import Topics

_AT_ONCE = 32
_ROUNDING_MS = 5


class Gate(Child):
    url = ""


@dataclass
class Trial:
    directory: Path
    database: Scratch
    topics: "Topics | None"
    receiver: Receiver
    hold_ms: int
    dice: Random
    result: Result
    patches: Sequence[Order]  # for every gate
    callers: Callers = field(init=False)
    afterwards: list[Callable[[Gate], Awaitable[None]]] = field(default_factory=list)
    clock_ahead_ms: int = 0
    _children: list[Child] = field(default_factory=list)

    async def set_up(self, session: aiohttp.ClientSession) -> None:
        self._config = files.write(
            self.directory,
            self.receiver.url,
            dedupes=self.receiver.dedupes,
            hold_ms=self.hold_ms,
            kafka=self.topics.settings if self.topics else None,
        )
        tokens = self.directory / "tokens.json"
        child = self.start("set-up", partial(launcher.set_up, self._config, tokens))
        if await child.ended():
            raise child.unexpected_end()
        self.callers = Callers(session, json.loads(tokens.read_text()))

    # Processes

    def start(self, name: str, work: Order, kind: type[Child] = Child) -> Child:
        env = {key: value for key, value in os.environ.items() if "GATEKEEPER" not in key}
        log = self.directory / f"{name}-{len(self._children)}.log"
        self._children.append(kind(work, log, env | {files.DATABASE: self.database.url}))
        return self._children[-1]

    @property
    def gates(self) -> list[Gate]:
        return [child for child in self._children if isinstance(child, Gate) and child.alive]

    async def start_gate(self, *patches: Order) -> Gate:
        work = partial(launcher.serve, self._config, (*self.patches, *patches))
        gate = self.start("gate", work, Gate)
        assert isinstance(gate, Gate)
        listening = partial(re.search, r"Listening on (\S+),")
        await until(lambda: not gate.alive or listening(gate.output), Failed("No gate started."))
        if not (found := listening(gate.output)):
            raise gate.unexpected_end()
        gate.url = found[1]
        return gate

    async def gate(self) -> Gate:
        """The oldest that is up, or else a new one."""
        return self.gates[0] if self.gates else await self.start_gate()

    async def retire(self, gate: Gate) -> None:
        gate.dismissed = True
        gate.send_signal(signal.SIGTERM)
        if await gate.ended():
            raise gate.unexpected_end()

    async def kill(self, child: Child, fault: str) -> None:
        if not child.alive:
            raise child.unexpected_end()
        child.kill()
        await self.died(child, "", fault)

    async def died(self, child: Child, last_words: str, fault: str) -> None:
        """A kill counts only if the process got to the point, and SIGKILL ended it."""
        code = await child.ended(Blocked(f"This was never reached: {fault}"))
        if code != -signal.SIGKILL or last_words not in child.output:
            raise child.unexpected_end()
        child.dismissed = True
        self.result.kills += 1
        self.saw(fault)

    async def sprung(self, gate: Gate, trap: Trap) -> None:
        where = f"{trap.when} the {trap.boundary} of {trap.invoice}"
        if trap.signal == signal.SIGKILL:
            return await self.died(gate, trap.last_words, f"The gate was killed {where}.")
        await until(lambda: trap.last_words in gate.output, Blocked(f"No gate paused {where}."))
        return self.saw(f"The gate was paused {where}.")

    def saw(self, fault: str) -> None:
        self.result.faults.append(fault)

    def end_processes(self) -> None:
        for child in self._children:
            child.remove()

    # Traffic

    async def ask(self, gate: Gate, invoice: Invoice) -> None:
        """As an agent does: again, until the gate has acknowledged it."""

        async def acknowledged() -> bool:
            return (await self.callers.pay(gate.url, invoice)).ok

        await until(acknowledged, Failed(f"The gate does not take {invoice.name}."), every=0.2)

    async def pay_and_maybe_stop(self, gate: Gate, stop_at: Gate | None = None) -> None:
        """One in three is stopped, at about the end of its window. Neither call is retried."""
        invoice, stops = self.callers.invoice(), self.dice.random() < 1 / 3
        pause = self.dice.uniform(0, 1.5) * self.hold_ms / 1000
        if (await self.callers.pay(gate.url, invoice)).ok and stops:
            await asyncio.sleep(pause)
            await self.callers.stop((stop_at or gate).url, invoice)

    @contextlib.asynccontextmanager
    async def traffic(self, gate: Gate, every: float = 0.1) -> AsyncIterator[None]:
        """Other payments, so that a fault catches effects at every stage."""
        over = asyncio.Event()

        async def flow() -> None:
            while not over.is_set():
                paying = asyncio.create_task(self.pay_and_maybe_stop(gate))
                under_way.append(paying)
                await asyncio.sleep(every)
                await asyncio.wait([paying], timeout=10 * every)  # a slow machine gets less

        under_way = [asyncio.create_task(flow())]
        try:
            yield
            over.set()
            await asyncio.gather(*under_way)
        finally:
            for task in under_way:
                task.cancel()

    # The end

    async def settle(self) -> None:
        """With the faults over, agents ask again for all, and everything must come to an end."""
        gate, callers = await self.gate(), self.callers
        while self.afterwards:
            await self.afterwards.pop()(gate)
        last = callers.invoice()
        # To ask again for what was never sent is a new act, and rightly makes a new effect.
        failed = await callers.everything(gate.url, "/v1/effects", state="failed")
        left = {effect["args"]["invoice"] for effect in failed}
        # What only Kafka or an event acknowledged must arrive with no retry.
        left |= {i.name for i in callers.invoices.values() if i.acknowledged and not i.ids}
        again = [invoice for invoice in callers.invoices.values() if invoice.name not in left]
        for start in range(0, len(again), _AT_ONCE):
            await asyncio.gather(*(self.ask(gate, i) for i in again[start : start + _AT_ONCE]))

        async def ended() -> bool:
            if await callers.everything(gate.url, "/v1/effects", state=",".join(UNFINISHED)):
                return False
            if not self.topics:
                return True
            effects = await callers.everything(gate.url, "/v1/effects")
            states = {effect["id"]: effect["state"] for effect in effects}
            return len(states) >= len(callers.invoices) and states == await self.topics.decisions()

        await until(ended, Failed("With the faults over, some effects never ended."), every=0.25)
        if not self.receiver.has(last.name):
            raise Failed("With the faults over, a new payment did not reach the receiver.")

    async def wind_up(self) -> None:
        """After a case has ended early, stop what it left waiting for a person, and settle."""
        gate = await self.gate()
        self.afterwards.clear()
        for freeze in self.callers.freezes[-1:]:
            if freeze.until == math.inf:
                await self.callers.unfreeze(gate.url)
        for invoice in self.callers.invoices.values():
            if invoice.amount >= files.LARGE:
                await self.ask(gate, invoice)
                await self.callers.stop(gate.url, invoice)
        await self.settle()

    def crashes(self) -> list[Failed]:
        """Of gates that nobody ended. Another may have taken over unremarked."""
        gates = [child for child in self._children if isinstance(child, Gate)]
        return [gate.unexpected_end() for gate in gates if not (gate.alive or gate.dismissed)]

    async def evidence(self) -> Evidence:
        gate, callers = (await self.gate()).url, self.callers
        effects = await callers.everything(gate, "/v1/effects")
        await callers.call(gate, "POST", "/v1/log/checkpoints", {})
        # Two nodes agree on the gate clock only as of their last commits. The wall clock makes up
        # for that, unless they disagree on it too.
        adrift = self.clock_ahead_ms and len(self.gates) > 1
        slack_ms = SystemClock.longest_silence_ms if adrift else _ROUNDING_MS
        return Evidence(
            dedupes=self.receiver.dedupes,
            least_window_seconds=(self.hold_ms - slack_ms) / 1000,
            invoices=list(callers.invoices.values()),
            freezes=callers.freezes,
            decisions=await self.topics.decisions() if self.topics else None,
            effects=effects,
            log=await callers.everything(gate, "/v1/log"),
            arrivals=self.receiver.arrivals(),
            notices=self.receiver.first_notices(),
            public_key=keys.read_public_key(keys.public_path(self.directory / "gatekeeper.key")),
        )
