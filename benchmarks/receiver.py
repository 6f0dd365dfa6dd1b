"""The receiver: a process that notes each arrival in its own memory, and dedupes nothing.

It is a bare protocol, since whatever CPU it takes is taken from the contender.
"""

import asyncio
import contextlib
import json
import sys
import time
from collections import Counter

import httptools

from benchmarks.processes import Failed, fetch, module, serving
from stack.postgres import free_port


def check(arrived, expected):
    """Each invoice that is expected arrived once, and no other did."""
    arrived, expected = Counter(arrived), Counter(expected)
    if arrived != expected:
        missing, extra = expected - arrived, arrived - expected
        first = next(iter(extra or missing))
        raise Failed(
            f"The receiver's count is wrong: of {expected.total():,}, {missing.total():,} never "
            f"came, and {extra.total():,} came twice or unasked, such as {first}."
        )


class Receiver:
    def __init__(self, url):
        self.url = url

    def arrivals(self):
        """The invoice and the time of each."""
        return json.loads(fetch(self.url))

    def count(self):
        return int(fetch(f"{self.url}/count"))

    def check(self, payments):
        check((invoice for invoice, _ in self.arrivals()), (p["invoice"] for p in payments))


@contextlib.contextmanager
def receiving():
    port = free_port()
    with serving(module(__name__, port), url := f"http://127.0.0.1:{port}"):
        yield Receiver(url)


class _Connection(asyncio.Protocol):
    arrivals = []

    def connection_made(self, transport):
        self._transport, self._parser = transport, httptools.HttpRequestParser(self)
        self._path = self._body = b""

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_url(self, part):
        self._path += part

    def on_body(self, part):
        self._body += part

    def on_message_complete(self):
        if self._parser.get_method() == b"POST":
            self.arrivals.append((json.loads(self._body)["invoice"], time.time()))
            answer = {"id": len(self.arrivals)}
        else:
            answer = len(self.arrivals) if self._path == b"/count" else self.arrivals
        body = json.dumps(answer).encode()
        head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
        self._transport.write(head % len(body) + body)
        self._path = self._body = b""


async def _serve(port):
    loop = asyncio.get_running_loop()
    await (await loop.create_server(_Connection, "127.0.0.1", port, backlog=1024)).serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1])))
