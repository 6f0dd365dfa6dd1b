"""The nodes of this process's embedded clients. Those with one configuration share one.

Two nodes on a database would take turns at its lock, and hear of each other's commits late.
"""

import asyncio
import contextlib
import os
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

from gatekeeper.config.load import Configuration
from gatekeeper.config.settings import Settings
from gatekeeper.gate import loading
from gatekeeper.node.node import Node
from gatekeeper.rules.errors import Unavailable


@dataclass(slots=True)
class _Use:
    settings: Settings
    clients: int = 1


class Nodes:
    def __init__(self) -> None:
        self._uses: dict[Node, _Use] = {}
        self._turn = asyncio.Lock()

    async def join(self, configuration: Configuration) -> Node:
        settings = configuration.settings
        async with self._turn:
            for node, use in self._uses.items():
                if use.settings == settings and await _is_current(node, configuration):
                    use.clients += 1
                    return node
            node = await Node.open(configuration, occasion=loading.Occasion("start", "embedded"))
            self._uses[node] = _Use(settings)
            return node

    async def leave(self, node: Node) -> None:
        async with self._turn:
            use = self._uses[node]
            use.clients -= 1
            if use.clients:
                return
            del self._uses[node]
        await node.close()


_by_process: dict[int, Nodes] = defaultdict(Nodes)


def here() -> Nodes:
    return _by_process[os.getpid()]


async def _is_current(node: Node, configuration: Configuration) -> bool:
    """Not if its file has been replaced, or another program has put other policies in force."""
    with contextlib.suppress(Unavailable):
        return await node.gate.store.write(partial(loading.is_in_force, configuration.rulebook))
    return False
