"""The limit that HTTP sets: uvicorn with no framework, which only makes a life's exchanges.

Its answers are a real gate's, so that the same bytes travel.
"""

import asyncio
import contextlib
import gc
import json
import sys

import uvicorn

from benchmarks import gates, lives
from benchmarks.contenders import driver
from benchmarks.processes import module, serving
from benchmarks.receiver import receiving
from gatekeeper.rules import exact
from stack.postgres import free_port


def run(bench):
    with receiving() as receiver, served(bench, receiver.url) as (server, setup):
        pids = {"server": server.pid}
        figures = lives.race(bench, "served", receiver, pids, url=setup.url, tokens=setup.tokens)
    bench.note("Bare HTTP", **figures)


@contextlib.contextmanager
def served(bench, receiver_url=""):
    directory, port = bench.directory(), free_port()
    setup = gates.configure(directory, f"sqlite:///{directory}/sample.db")
    sample, url = asyncio.run(_an_answer(setup.config)), f"http://127.0.0.1:{port}"
    with serving(module(__name__, port, receiver_url, sample), f"{url}/readyz") as server:
        yield server, setup._replace(url=url)


async def _an_answer(config):
    async with gates.opened(config) as node:
        return exact.dumps(await gates.accept(node.gate)).decode()


async def _serve(port, receiver_url, sample):
    held, sending = {}, {}
    templates = {
        state: json.dumps(json.loads(sample) | {"id": "@", "state": state}, separators=(",", ":"))
        for state in ("held", "ready", "delivered")
    }

    async def app(scope, receive, send):
        body, more = b"", True
        while more:
            part = await receive()
            body, more = body + part.get("body", b""), part.get("more_body")
        match scope["path"].split("/")[2:]:
            case ["effects"]:
                args = json.loads(body)["args"]
                id_, state = args["invoice"], "held"
                held[id_] = args
            case ["effects", id_, "approve"]:
                sending[id_], state = asyncio.create_task(deliver(held.pop(id_))), "ready"
            case ["effects", id_]:
                await sending.pop(id_)
                state = "delivered"
            case _:
                id_, state = "", "ready"
        answer = templates[state].replace("@", id_, 1).encode()
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(answer))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": answer})

    quiet = {"log_level": "warning", "access_log": False, "server_header": False}
    async with driver.delivering(receiver_url) as deliver:
        await uvicorn.Server(uvicorn.Config(app, port=port, lifespan="off", **quiet)).serve()


if __name__ == "__main__":
    gc.freeze()  # as `serve` does
    asyncio.run(_serve(int(sys.argv[1]), *sys.argv[2:]))
