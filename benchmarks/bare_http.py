"""The limit that HTTP sets: FastAPI on uvicorn, which makes a life's exchanges and keeps nothing.

Its answers are a real gate's, so that the same bytes travel.
"""

import asyncio
import contextlib
import json
import sys

import uvicorn
from fastapi import FastAPI, Request, Response

from benchmarks import gates, lives
from benchmarks.contenders import driver
from benchmarks.processes import module, serving
from benchmarks.receiver import receiving
from gatekeeper.rules import exact
from stack.postgres import free_port


def run(bench):
    """Lives a second on a server that only answers and delivers."""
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
    app, held, sending = FastAPI(), {}, {}
    templates = {
        state: json.dumps(json.loads(sample) | {"id": "@", "state": state}, separators=(",", ":"))
        for state in ("held", "ready", "delivered")
    }

    def answer(id_, state):
        return Response(templates[state].replace("@", id_, 1), media_type="application/json")

    @app.post("/v1/effects")
    async def accept(request: Request):
        args = json.loads(await request.body())["args"]
        held[args["invoice"]] = args
        return answer(args["invoice"], "held")

    @app.post("/v1/effects/{id}/approve")
    async def approve(request: Request):
        await request.body()
        id_ = request.path_params["id"]
        sending[id_] = asyncio.create_task(deliver(held.pop(id_)))
        return answer(id_, "ready")

    @app.get("/v1/effects/{id}")
    async def wait(request: Request):
        await sending.pop(id_ := request.path_params["id"])
        return answer(id_, "delivered")

    app.get("/readyz")(lambda: "ready")
    quiet = {"log_level": "warning", "access_log": False, "server_header": False}
    async with driver.delivering(receiver_url) as deliver:
        await uvicorn.Server(uvicorn.Config(app, port=port, lifespan="off", **quiet)).serve()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1]), *sys.argv[2:]))
