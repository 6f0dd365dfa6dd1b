"""A gate in this process."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gatekeeper import readers
from gatekeeper.client import loop
from gatekeeper.client.backend import Backend
from gatekeeper.config.load import load
from gatekeeper.gate.gate import Gate, authorize
from gatekeeper.gate.senders import Sender
from gatekeeper.monitor.event import Entry
from gatekeeper.routes import EVENTS
from gatekeeper.rules import exact
from gatekeeper.rules.access import Actor, Role
from gatekeeper.rules.errors import BadInput, Unavailable
from gatekeeper.rules.exact import Args
from gatekeeper.rules.schema import check_name

if TYPE_CHECKING:
    from gatekeeper.client.nodes import Nodes
    from gatekeeper.node.node import Node


def actor_for(name: str, *roles: str) -> Actor:
    try:
        return Actor(check_name(name), frozenset(map(Role, roles)))
    except ValueError as error:
        raise BadInput(f"{error}.") from None


async def call_gate(gate: Gate, actor: Actor, name: str, fields: Args) -> Any:
    """Through JSON both ways, so that limits and answers are just as they are over HTTP."""
    body = exact.dumps(fields)
    exact.refuse_past_limit(len(body))
    answer = await gate.call(actor, name, exact.loads(body), size_bytes=len(body))
    return exact.loads_trusted(exact.dumps(answer))


async def report_to_gate(gate: Gate, actor: Actor, events: list[Args]) -> None:
    authorize(actor, EVENTS)
    sender = Sender.of_token(actor)
    items = readers.read_bytes(exact.dumps({"events": events}), sender.source)
    await gate.ingest(sender, [item for item in items if isinstance(item, Entry)])


class Embedded(Backend):
    """It is a node while it waits, as that is when a person's stop can still reach it."""

    def __init__(self, config: Path, actor: Actor) -> None:
        if config.suffix in (".db", ".sqlite", ".sqlite3") or str(config).startswith("sqlite:"):
            raise BadInput(
                f"{config}: give the configuration, whose `database` names the SQLite file. "
                "`gatekeeper init` writes one."
            )
        self._config, self._actor = config.absolute(), actor
        load(self._config)  # so that a mistake is raised where the client is made
        self._node: Node | None = None
        self._opening = asyncio.Lock()
        self._waits: set[asyncio.Timeout] = set()
        self._opened = loop.Opened(self.close)

    async def call(self, name: str, fields: Args) -> Any:
        node = await self._open()
        if fields.get("wait"):
            with contextlib.suppress(TimeoutError):
                async with node.up(), self._until_closed():
                    return await call_gate(node.gate, self._actor, name, fields)
            fields = fields | {"wait": 0}
        return await call_gate(node.gate, self._actor, name, fields)

    async def report(self, events: list[Args]) -> None:
        await report_to_gate((await self._open()).gate, self._actor, events)

    async def close(self) -> None:
        if self._node and self._opened.here:
            node, self._node = self._node, None
            self._opened.clear()
            while self._waits:
                self._waits.pop().reschedule(0)
            await _nodes().leave(node)

    @contextlib.asynccontextmanager
    async def _until_closed(self) -> AsyncIterator[None]:
        """The node may go on, for other clients."""
        async with asyncio.timeout(None) as wait:
            self._waits.add(wait)
            try:
                yield
            finally:
                self._waits.discard(wait)

    async def _open(self) -> "Node":
        """On first use, so that a client made at import can be used by forked workers."""
        if self._node is None:
            async with self._opening:
                if self._node is None:
                    self._node = await _nodes().join(load(self._config))
                    self._opened.set()
        if not self._opened.here:
            raise Unavailable(
                "This embedded client was in use before the process forked, and a database "
                "connection cannot cross a fork. Close it before forking."
            )
        return self._node


def _nodes() -> "Nodes":
    from gatekeeper.client import nodes  # the command line shares this module, and is no node

    return nodes.here()
