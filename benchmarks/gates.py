"""A gate to measure: its configuration, and ways to run it in this process or in another."""

import asyncio
import contextlib
import itertools
import time
from pathlib import Path
from typing import NamedTuple

import yaml

from benchmarks.contenders.driver import ACTION, payment, request
from benchmarks.processes import module, serving
from gatekeeper.config.load import load
from gatekeeper.gate import tokens
from gatekeeper.node.node import Node
from gatekeeper.rules.access import Actor, Role
from stack.postgres import free_port

AGENT = Actor("billing", frozenset({Role.AGENT}))
DANA = Actor("dana", frozenset({Role.APPROVER}))
POLICY = {
    "action": ACTION,
    "kind": "transfer",
    "identity": ["args.invoice"],
    "ignore": ["args.reference"],
    "lookalike": ["args.to", "args.amount"],
    "summary": "Pay {args.to} {args.amount}",
    "hold": "12h",
    "notify": ["dana"],
    "rules": [{"when": "args.amount > 1000", "approvals": 1}],
}
# As the first, but its window ends while a benchmark watches.
BRIEF, BRIEF_SECONDS = "payments.refund", 1
SERIAL = itertools.count()


class Setup(NamedTuple):
    config: Path
    url: str
    tokens: dict[str, str]
    cookie: str = ""  # of a sign-in to the console


def configure(directory, database, receiver=None):
    """With no receiver, the caller performs its own effects."""
    settings = {"database": database, "people": {"dana": {}}, "policies": "policies.yaml"}
    settings["listen"], policy = f"127.0.0.1:{free_port()}", POLICY
    if receiver:
        bank = {"type": "http", "url": receiver.url, "dedupes_for": "24h", "concurrency": 64}
        settings["destinations"], policy = {"bank": bank}, POLICY | {"destination": "bank"}
    policies = [policy, policy | {"action": BRIEF, "hold": f"{BRIEF_SECONDS}s"}]
    (directory / "policies.yaml").write_text(yaml.safe_dump_all(policies))
    (config := directory / "gatekeeper.yaml").write_text(yaml.safe_dump(settings))
    return Setup(config, f"http://{settings['listen']}", asyncio.run(_make_tokens(config)))


async def _make_tokens(config):
    async with opened(config) as node:
        store = node.gate.store
        return {
            a.name: await tokens.create(store, a.name, a.roles, by="bench") for a in (AGENT, DANA)
        }


def served(setup):
    return serving(module("gatekeeper", "serve", "--config", setup.config), f"{setup.url}/readyz")


@contextlib.asynccontextmanager
async def opened(config):
    """A node that is down: it takes commands, but no window runs."""
    node = await Node.open(load(config), quiet=True)
    try:
        yield node
    finally:
        await node.close()


@contextlib.asynccontextmanager
async def running(config):
    async with opened(config) as node, node.up():
        yield node.gate


def new_payment():
    return payment(next(SERIAL))


async def accept(gate, action=ACTION):
    return await gate.call(AGENT, "request", request(new_payment(), action))


async def accept_while_down(config, count, action=ACTION):
    effects = []
    async with opened(config) as node:
        while left := min(count - len(effects), 250):
            effects += await asyncio.gather(*(accept(node.gate, action) for _ in range(left)))
    return effects


async def whole_life(gate):
    """With no receiver."""
    effect = await accept(gate)
    await gate.call(DANA, "approve", {"id": effect.id, "digest": effect.digest})
    claim = await gate.call(AGENT, "claim", {"id": effect.id})
    receipt = {"id": effect.id, "lease": claim.lease, "outcome": "delivered"}
    await gate.call(AGENT, "complete", receipt)


async def per_second(work, gate, *, clients, count):
    async def client():
        for _ in range(count // clients):
            await work(gate)

    began = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(clients)))
    return count // clients * clients / (time.perf_counter() - began)
