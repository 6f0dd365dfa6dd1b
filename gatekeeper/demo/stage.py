"""A whole gate for the demo: `gatekeeper serve` and a receiver, in a temporary directory."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import zoneinfo
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from gatekeeper import keys
from gatekeeper.client import loop
from gatekeeper.client.clients import Client
from gatekeeper.client.remote import Remote
from gatekeeper.clock import SystemClock
from gatekeeper.config.load import load_storage
from gatekeeper.console.ways_in import one_time_link
from gatekeeper.demo.receiver import Receiver
from gatekeeper.gate import tokens
from gatekeeper.rules.access import Role
from gatekeeper.rules.errors import Unavailable
from gatekeeper.rules.exact import Args
from gatekeeper.rules.verify import Verification, Verifier
from gatekeeper.rules.views import Checkpoint
from gatekeeper.store.store import Store

PATIENCE_SECONDS = 45

_SETUP = Path(__file__).with_name("setup")
_CAST = {
    "billing": Role.AGENT,
    "dana": Role.OPERATOR,
    "lee": Role.APPROVER,
    "security": Role.REVIEWER,
    "auditor": Role.AUDITOR,
}


@dataclass(frozen=True)
class Stage:
    url: str
    receiver: Receiver
    agent: Client
    dana: Client
    lee: Client
    security: Client
    auditor: Remote
    public_key: Path
    database: str
    tokens: dict[str, str]

    def link_for(self, name: str) -> str:
        """It signs them in to the console, once."""
        with _opened(self.database) as store:
            return loop.block_on(one_time_link(store, self.url, name, by="demo"))

    def report(self, by: Client, events: list[Args]) -> None:
        loop.block_on(by._session.backend.report(events))

    def verify_log(self) -> Verification:
        """As an auditor would: over HTTP, against the public key and a signed checkpoint."""
        checkpoint = msgspec.convert(loop.block_on(self.auditor.call("checkpoint", {})), Checkpoint)
        verifier = Verifier([keys.read_public_key(self.public_key)], checkpoint)
        cursor = "0"
        while cursor is not None:
            page = loop.block_on(self.auditor.call("log", {"cursor": cursor}))
            for record in page["items"]:
                verifier.record(record)
            cursor = page["next"]
        return verifier.finish()


@contextlib.contextmanager
def staged(setup: Literal["story", "console"]) -> Iterator[Stage]:
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gatekeeper-")))
        for file in (_SETUP / setup).iterdir():
            shutil.copyfile(file, directory / file.name)
        config = directory / "gatekeeper.yaml"
        config.write_text(f"{config.read_text()}timezone: {_local_zone()}\n")
        storage = load_storage(config)
        token = _make_tokens(storage.database)
        receiver = stack.enter_context(Receiver(directory / "ledger.db"))
        url = stack.enter_context(_serving(config, receiver))
        agent, dana, lee, security = (
            stack.enter_context(Client(url, token[name]))
            for name in ("billing", "dana", "lee", "security")
        )
        auditor = Remote(url, token["auditor"], PATIENCE_SECONDS)
        stack.callback(lambda: loop.block_on(auditor.close()))
        public_key = keys.public_path(storage.signing_key)
        yield Stage(
            url, receiver, agent, dana, lee, security, auditor, public_key, storage.database, token
        )


def _local_zone() -> str:
    name = (os.environ.get("TZ") or os.path.realpath("/etc/localtime")).rpartition("zoneinfo/")[2]
    return name if name in zoneinfo.available_timezones() else "UTC"


def _make_tokens(database: str) -> dict[str, str]:
    with _opened(database) as store:
        return {
            name: loop.block_on(tokens.create(store, name, [role], by="demo"))
            for name, role in _CAST.items()
        }


@contextlib.contextmanager
def _opened(database: str) -> Iterator[Store]:
    store = Store(database, SystemClock())
    try:
        yield store
    finally:
        loop.block_on(store.close())


@contextlib.contextmanager
def _serving(config: Path, receiver: Receiver) -> Iterator[str]:
    output = config.with_name("serve.log")
    with output.open("wb") as stream:
        process = subprocess.Popen(
            [sys.executable, "-m", "gatekeeper", "serve"],
            cwd=config.parent,
            env=os.environ | {"DEMO_RECEIVER": receiver.url},
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
        )
    try:
        yield _url_of(process, output)
    finally:
        # Its database is about to be deleted, so a graceful end would save nothing.
        process.kill()
        process.wait()


def _url_of(process: subprocess.Popen[bytes], output: Path) -> str:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        if found := re.search(r"Listening on (http://[\d.]+:\d+),", output.read_text()):
            return found[1]
        time.sleep(0.05)
    raise Unavailable(f"The demo's gate did not start. It printed:\n{output.read_text()}")
