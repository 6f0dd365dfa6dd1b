"""A scratch database for one trial, and the ways in which it can be taken away."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, Protocol

from sqlalchemy import URL

from gatekeeper.drill import launcher
from gatekeeper.drill.children import Child
from gatekeeper.drill.proxy import Proxy
from gatekeeper.extras import needing
from gatekeeper.rules.errors import BadInput, Unavailable
from gatekeeper.rules.text import visible
from gatekeeper.store.urls import SQLITE

_KIB = 1024


class Scratch(Protocol):
    url: str

    def gone(self) -> contextlib.AbstractAsyncContextManager[str]:
        """Each of these gives what was done, in words."""

    def full(self, gate: Child, dice: Random) -> contextlib.AbstractAsyncContextManager[str]: ...


class Sqlite:
    def __init__(self, directory: Path) -> None:
        self._volume = directory / "database"
        self._volume.mkdir()
        self.url = f"{SQLITE}{self._volume}/gatekeeper.db"

    @contextlib.asynccontextmanager
    async def gone(self) -> AsyncIterator[str]:
        away = self._volume.rename(self._volume.with_name("database-away"))
        try:
            yield "The database's directory was moved away"
        finally:
            if self._volume.exists():  # something has been made in its place
                self._volume.rename(self._volume.with_name(f"stray-{secrets.token_hex(4)}"))
            away.rename(self._volume)

    @contextlib.asynccontextmanager
    async def full(self, gate: Child, dice: Random) -> AsyncIterator[str]:
        # Not a whole number of pages, so that a write can be torn.
        most = dice.randrange(64 * _KIB, 512 * _KIB)
        await gate.order(partial(launcher.limit_files, most))
        yield f"No file could be written past {most:,} bytes"
        await gate.order(partial(launcher.limit_files, None))


class Postgres:
    """The user's server. Only databases that are made here are written, altered or dropped."""

    def __init__(self, url: str) -> None:
        with needing("postgres", "PostgreSQL"):
            import psycopg
        self._driver = psycopg
        try:
            scheme, _, rest = url.partition("://")
            if scheme not in ("postgresql", "postgres", "postgresql+psycopg"):
                raise psycopg.ProgrammingError
            self._given: dict[str, Any] = psycopg.conninfo.conninfo_to_dict(f"postgresql://{rest}")
        except psycopg.ProgrammingError:  # its text could quote the password
            raise BadInput("--postgres takes a URL, such as postgresql://USER@HOST/DB.") from None
        self._given = {"connect_timeout": 10} | self._given
        self._given.pop("options", None)  # a search path names what a new database lacks
        self._host, self._address, self._port = "", "", 0

    async def check(self) -> None:
        async with self.scratch():
            pass

    @contextlib.asynccontextmanager
    async def scratch(self) -> AsyncIterator[Scratch]:
        name = f"gatekeeper_drill_{secrets.token_hex(8)}"
        creating = asyncio.create_task(self.run(f"CREATE DATABASE {name} TEMPLATE template0"))
        try:
            await asyncio.shield(creating)
            async with Proxy(self._address or self._host, self._port) as proxy:
                yield _Database(self, name, self._url(name, proxy.port), proxy)
        finally:
            await creating  # an interrupt must not let it be made after it is dropped
            await self.run(f"DROP DATABASE {name} WITH (FORCE)")

    async def run(self, statement: str) -> None:
        def run() -> None:
            with self._driver.connect(**self._given, autocommit=True) as connection:
                info = connection.info
                self._host, self._address, self._port = info.host, info.hostaddr, info.port
                connection.execute(statement.encode())

        try:
            await asyncio.to_thread(run)
        except self._driver.Error as error:
            cause = visible(str(error).partition("\n")[0], 200)
            raise Unavailable(
                f"PostgreSQL did not run `{statement}`: {cause}. "
                "--postgres needs a server that is up, and a role with CREATEDB."
            ) from None

    def _url(self, name: str, port: int) -> str:
        """Through the proxy. The host's name stays, since a certificate is checked against it."""
        query = {key: str(value) for key, value in self._given.items()}
        query |= {"host": self._host if self._address else "localhost", "hostaddr": "127.0.0.1"}
        query |= {"port": str(port), "dbname": name}
        return URL.create("postgresql", database=name, query=query).render_as_string(False)


class _Database:
    def __init__(self, server: Postgres, name: str, url: str, proxy: Proxy) -> None:
        self._server, self._name, self.url, self._proxy = server, name, url, proxy

    @contextlib.asynccontextmanager
    async def gone(self) -> AsyncIterator[str]:
        self._proxy.refusing = True
        self._proxy.cut()
        yield "Every connection to PostgreSQL was cut, and new ones were refused"
        self._proxy.refusing = False

    @contextlib.asynccontextmanager
    async def full(self, gate: Child, dice: Random) -> AsyncIterator[str]:
        """To fill the server's disk would harm its other databases."""
        setting = "default_transaction_read_only"
        await self._server.run(f"ALTER DATABASE {self._name} SET {setting} = on")
        self._proxy.cut()  # only a new session takes the setting
        yield "PostgreSQL made the database read-only, as a hosted one does when it is full"
        await self._server.run(f"ALTER DATABASE {self._name} RESET {setting}")
