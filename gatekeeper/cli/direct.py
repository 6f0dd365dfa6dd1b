"""The command line on the database itself. It is no node: no window runs, and nothing is sent."""

from pathlib import Path
from typing import Any

from gatekeeper import keys
from gatekeeper.client.backend import Backend
from gatekeeper.client.embedded import actor_for, call_gate, report_to_gate
from gatekeeper.clock import SystemClock
from gatekeeper.config.load import load_storage
from gatekeeper.gate import tokens
from gatekeeper.gate.gate import Gate
from gatekeeper.rules.access import Actor, Role
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args
from gatekeeper.store import log
from gatekeeper.store.store import Store
from gatekeeper.store.transaction import Snapshot
from gatekeeper.store.urls import sqlite_file


def open_store(config: Path, *, create: bool = False) -> Store:
    url = load_storage(config).database
    if not create and (file := sqlite_file(url)) and not file.exists():
        raise BadInput(
            f"There is no database at {file} yet. Run `gatekeeper serve`, "
            "or set GATEKEEPER_URL to reach a gate elsewhere."
        )
    return Store(url, SystemClock())


class Direct(Backend):
    """With no token it acts as an operator, since whoever can open the database can do anything."""

    def __init__(self, config: Path, token: str, name: str, *, signs: bool) -> None:
        self._token, self._operator = token, actor_for(name, Role.OPERATOR)
        key = load_storage(config).signing_key if signs else None
        signing_key = keys.read_signing_key(key) if key and key.exists() else None
        self._gate = Gate(open_store(config), signing_key)

    async def call(self, name: str, fields: Args) -> Any:
        return await call_gate(self._gate, await self._actor(), name, fields)

    async def report(self, events: list[Args]) -> None:
        await report_to_gate(self._gate, await self._actor(), events)

    async def _actor(self) -> Actor:
        store = self._gate.store
        return await tokens.authenticate(store, self._token) if self._token else self._operator

    async def anchors(self) -> list[tuple[int, str]]:
        """Records that the rest of the database says the log holds."""

        def read(snapshot: Snapshot) -> list[tuple[int, str]]:
            newest = log.newest_checkpoint(snapshot.connection)
            signed = [(newest.seq, newest.hash)] if newest else []
            return [(snapshot.log_seq, snapshot.log_hash), *signed]

        return await self._gate.store.read(read)

    async def close(self) -> None:
        await self._gate.store.close()
