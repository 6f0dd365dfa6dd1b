"""A real `gatekeeper serve` process on a free loopback port, with a token for everyone."""

import http.client
import json
import os
import re
import select
import signal
import subprocess
import tempfile
import threading
import time
import uuid
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from gatekeeper.cli.direct import open_store
from gatekeeper.client import loop
from gatekeeper.gate import tokens
from gatekeeper.rules.access import Role
from tests.support import migrated
from tests.support.forked import Forked
from tests.support.setup import PAYMENTS, write_configuration

ROOT = Path(__file__).parents[2]
PATIENCE_SECONDS = 90
CAST = {
    "billing": "agent",
    "support": "agent",
    "dana": "approver",
    "lee": "approver",
    "sam": "approver",
    "fraud": "reviewer",
    "root": "operator",
    "audit": "auditor",
    "prometheus": "metrics",
}
# What a call raises when the gate dies under it.
CUT_OFF = (OSError, http.client.HTTPException)


def eventually(condition, what="the condition"):
    """Poll until `condition` gives something true, and return that."""
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.02
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 1.2, 0.25)  # asking takes CPU from what is waited for
    return found


def unique(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:12]}"


def gatekeeper(*arguments, cwd=ROOT, **environment):
    """Run the command line to its end, with no terminal."""
    with tempfile.TemporaryDirectory() as directory:
        out, err, command = (
            Path(directory, "out"),
            Path(directory, "err"),
            ["gatekeeper", *arguments],
        )
        process = Forked(command, cwd=cwd, env=os.environ | environment, stdout=out, stderr=err)
        try:
            code = process.wait(PATIENCE_SECONDS)
        finally:
            process.kill()
        return subprocess.CompletedProcess(command, code, out.read_text(), err.read_text())


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    raw: bytes

    @property
    def json(self):
        return json.loads(self.raw, parse_float=Decimal)

    def __getitem__(self, key):
        return self.json[key]


class Served:
    """Configured as `Story.start` is: `policy` is laid over the payments policy."""

    def __init__(self, directory, database, receiver, *others, bank=None, **policy):
        destination = {"type": "http", "url": receiver.url, **(bank or {})}
        receiver.dedupes = "dedupes_for" in destination
        self.config = write_configuration(
            directory,
            [PAYMENTS | policy, *others],
            database=database,
            listen="127.0.0.1:0",
            destinations={"bank": destination},
        )
        migrated.copy_if_missing(database)
        self.tokens = self.make_tokens(**CAST)
        self.process, self.port = None, None
        self._stderr = directory / f"{unique('serve')}.log"
        self._connections = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    # The process

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def output(self):
        """All that the gate has printed, over every restart."""
        return self._stderr.read_text()

    def start(self, *launcher):
        """`launcher` is a module and its arguments, to run in place of `gatekeeper`."""
        command = [*(launcher or ["gatekeeper"]), "serve", "--config", self.config]
        self._stderr.touch()
        before, log = len(self.output), self._stderr
        self.process = Forked(command, cwd=ROOT, env=os.environ, stdout=log, stderr=log)

        def listening():
            over = self.process.poll() is not None
            found = re.search(r"Listening on \S+:(\d+)", self.output[before:])
            assert found or not over, self.output
            return found

        self.port = int(eventually(listening, "the gate to listen")[1])
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.exit_code()

    def terminate(self):
        self.process.send_signal(signal.SIGTERM)
        return self.exit_code()

    def exit_code(self):
        code = self.process.wait(PATIENCE_SECONDS)
        while self._connections:
            self._connections.popitem()[1].close()
        return code

    # Its database, behind its back

    def make_tokens(self, **roles):
        def create(store):
            return {
                name: loop.block_on(tokens.create(store, name, [Role(role)], by="test"))
                for name, role in roles.items()
            }

        return self.on_store(create)

    def revoke(self, name):
        self.on_store(lambda store: loop.block_on(tokens.revoke(store, name, by="test")))

    def log_verifies(self):
        return gatekeeper("log", "verify", "--config", self.config).returncode == 0

    def on_store(self, work):
        store = open_store(self.config, create=True)
        try:
            return work(store)
        finally:
            loop.block_on(store.close())

    # Its API

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)

    def send(self, method, path, body=None, *, by="root", headers=None):
        """A dict is sent as JSON, bytes as they are, and an iterator in chunks."""
        token = {"Authorization": f"Bearer {self.tokens[by]}"} if by else {}
        thread = threading.get_ident()
        connection = self._connections.pop(thread, None) or self.connect()
        if connection.sock and select.select([connection.sock], [], [], 0)[0]:
            connection.close()  # the gate hung up while it was idle
        raw = json.dumps(body).encode() if isinstance(body, dict) else body
        try:
            connection.request(method, path, raw, token | (headers or {}))
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read())
        except BaseException:
            connection.close()
            raise
        self._connections[thread] = connection
        return reply

    def get(self, path, *, by="root"):
        return self.send("GET", path, by=by)

    def post(self, path, *, by="root", **body):
        return self.send("POST", path, body, by=by)

    def ask(self, action, args, *, by="billing", run=None, **more):
        """Each call is a run of its own, unless `run` says otherwise."""
        run = run or unique("run")
        return self.post("/v1/effects", by=by, action=action, args=args, run=run, **more)

    def pay(self, invoice="A-7", amount=500, *, by="billing", run=None, **more):
        args = {"invoice": invoice, "to": "bob", "amount": amount, **more}
        return self.ask("payments.transfer", args, by=by, run=run)

    def act(self, verb, effect, *, by="dana", **body):
        return self.post(f"/v1/effects/{effect['id']}/{verb}", by=by, **body)

    def now(self, effect):
        return self.get(f"/v1/effects/{effect['id']}").json

    def outcome(self, effect):
        """The effect, once there is nothing more to wait for."""
        return self.get(f"/v1/effects/{effect['id']}?wait={PATIENCE_SECONDS - 10}").json

    def everything(self, path):
        items, cursor = [], 0
        while cursor is not None:
            page = self.get(f"{path}?limit=1000&cursor={cursor}").json
            items, cursor = items + page["items"], page["next"]
        return items
