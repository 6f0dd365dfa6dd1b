"""A receiver with its own ledger. Safety tests count payments here, never in the gate."""

import json
import threading
from collections import deque
from dataclasses import dataclass, field
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer:
    """How the bank treats one attempt. With no `status`, it hangs up without a word."""

    status: int | None = 200
    commit: bool = True
    body: str | None = None
    headers: dict = field(default_factory=dict)
    after: threading.Event | None = None  # it commits, then waits for this before it answers


def refusal(status, body="{}", **headers):
    return Answer(status, False, body, {k.replace("_", "-"): v for k, v in headers.items()})


@dataclass
class Attempt:
    key: str
    raw: bytes
    headers: dict

    @property
    def args(self):
        return json.loads(self.raw, parse_float=Decimal)


class Bank:
    """Pays every request, unless `dedupes` is set and it has seen the key."""

    def __init__(self, port=0):
        self.dedupes = False
        self.attempts, self.ledger = [], []
        self._script = deque()
        self._changed = threading.Condition()
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.bank = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/transfers"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def payments(self):
        return [(entry.args["invoice"], entry.args["amount"]) for entry in self.ledger]

    def will(self, *answers):
        """Script the next attempts. After them it pays and answers 200."""
        self._script.extend(answers)

    def wait_until(self, condition, timeout=60):
        with self._changed:
            assert self._changed.wait_for(condition, timeout), "the bank never got there"

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def take(self, attempt):
        with self._changed:
            answer = self._script.popleft() if self._script else Answer()
            self.attempts.append(attempt)
            seen = self.dedupes and any(entry.key == attempt.key for entry in self.ledger)
            if answer.commit and not seen:
                self.ledger.append(attempt)
            self._changed.notify_all()
        return answer


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    block_on_close = False

    def handle_error(self, request, client_address):
        """A gate that was killed hangs up mid-answer, which is no fault of the bank's."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        raw = self.rfile.read(length)
        if len(raw) < length:
            self.close_connection = True
            return
        attempt = Attempt(self.headers.get("Idempotency-Key", ""), raw, dict(self.headers))
        answer = self.server.bank.take(attempt)
        if answer.after:
            answer.after.wait(120)
        if answer.status is None:
            self.close_connection = True
            return
        receipt = json.dumps({"id": f"tr_{attempt.key[:8]}"})
        body = (receipt if answer.body is None else answer.body).encode()
        self.send_response(answer.status)
        for name, value in {"Content-Length": len(body), **answer.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        """Quiet."""
