"""A throwaway PostgreSQL cluster on loopback, with its durability left on."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg


def find_programs() -> Path | None:
    """The directory that holds `initdb`. Debian keeps it off the PATH."""
    if found := shutil.which("initdb"):
        return Path(found).resolve().parent
    return max((p.parent for p in Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Cluster:
    """Started at once. It trusts every local user, so keep nothing real in it."""

    def __init__(self, programs: Path, port: int | None = None) -> None:
        self._programs, self._port = programs, port or free_port()
        self._directory = Path(tempfile.mkdtemp(prefix="gatekeeper-postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        if self._user:
            shutil.chown(self._directory, self._user)
        self._run("initdb", "--username=gate", "--auth=trust", "--encoding=UTF8", "--no-sync")
        self.start()

    def start(self) -> None:
        options = f"-p {self._port} -c listen_addresses=127.0.0.1 -k {self._directory}"
        self._run("pg_ctl", "start", "--wait", "--log", self._directory / "log", "-o", options)

    def stop(self) -> None:
        """As a crash would."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    def remove(self) -> None:
        if (self._directory / "data/postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self._directory)

    def new_database(self) -> str:
        """The URL of an empty database. It is a schema, which is much quicker to make and drop."""
        name = f"gate_{uuid.uuid4().hex}"
        url = f"postgresql://gate@127.0.0.1:{self._port}/postgres"
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{url}?options=-csearch_path%3D{name}"

    def _run(self, program: str, *arguments: str | Path) -> None:
        subprocess.run(
            [self._programs / program, "--pgdata", self._directory / "data", *arguments],
            user=self._user,
            cwd=self._directory,
            env={**os.environ, "LC_ALL": "C"},
            stdout=subprocess.DEVNULL,
            check=True,
        )
