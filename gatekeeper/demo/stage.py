"""A whole gate for the story: `gatekeeper serve` and a receiver, in a temporary directory."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from gatekeeper import keys
from gatekeeper.client import loop
from gatekeeper.client.clients import Client
from gatekeeper.client.remote import Remote
from gatekeeper.clock import SystemClock
from gatekeeper.config.load import load_storage
from gatekeeper.demo.receiver import Receiver
from gatekeeper.gate import tokens
from gatekeeper.rules.access import Role
from gatekeeper.rules.errors import Unavailable
from gatekeeper.rules.verify import Verification, Verifier
from gatekeeper.rules.views import Checkpoint
from gatekeeper.store.store import Store

PATIENCE_SECONDS = 45

_SETUP = Path(__file__).with_name("setup")
_CAST = {
    "agent": Role.AGENT,
    "dana": Role.APPROVER,
    "security": Role.REVIEWER,
    "auditor": Role.AUDITOR,
}


@dataclass(frozen=True)
class Stage:
    url: str
    receiver: Receiver
    agent: Client
    dana: Client
    security: Client
    auditor: Remote
    public_key: Path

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
def staged() -> Iterator[Stage]:
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gatekeeper-")))
        for file in _SETUP.iterdir():
            shutil.copyfile(file, directory / file.name)
        config = directory / "gatekeeper.yaml"
        storage = load_storage(config)
        token = _make_tokens(storage.database)
        receiver = stack.enter_context(Receiver(directory / "ledger.db"))
        url = stack.enter_context(_serving(config, receiver))
        agent, dana, security = (
            stack.enter_context(Client(url, token[name])) for name in ("agent", "dana", "security")
        )
        auditor = Remote(url, token["auditor"], PATIENCE_SECONDS)
        stack.callback(lambda: loop.block_on(auditor.close()))
        public_key = keys.public_path(storage.signing_key)
        yield Stage(url, receiver, agent, dana, security, auditor, public_key)


def _make_tokens(database: str) -> dict[str, str]:
    store = Store(database, SystemClock())
    try:
        return {
            name: loop.block_on(tokens.create(store, name, [role], by="demo"))
            for name, role in _CAST.items()
        }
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
