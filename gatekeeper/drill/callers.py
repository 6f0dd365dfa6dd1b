"""The agent and the person. They note what they asked for, and what the gate acknowledged."""

import math
import secrets
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

import aiohttp

from gatekeeper.drill.files import AGENT, PERSON, SENT, SMALL
from gatekeeper.drill.waiting import Failed
from gatekeeper.rules import exact
from gatekeeper.rules.exact import Args


@dataclass
class Invoice:
    """One act, and all that those outside the gate know of it."""

    name: str
    action: str = SENT
    amount: int = SMALL
    made_at: float = field(default_factory=time.monotonic)
    acknowledged: bool = False
    ids: set[str] = field(default_factory=set)
    states: set[str] = field(default_factory=set)
    digest: str = ""
    approval_tried_at: float = math.inf
    stop_tried: bool = False
    stop_accepted: bool = False

    @property
    def path(self) -> str:
        return f"/v1/effects/{min(self.ids)}"

    def told(self, id_: str, state: str) -> None:
        self.acknowledged = True
        self.ids.add(id_)
        self.states.add(state)

    def request(self) -> Args:
        """Worded anew each time, and in a new run, as a model's retry is."""
        args = {"invoice": self.name, "amount": self.amount, "reference": secrets.token_hex(4)}
        return {"action": self.action, "args": args, "run": secrets.token_hex(8)}

    def event(self) -> Args:
        about = {"id": secrets.token_hex(8), "time": datetime.now(UTC).isoformat()}
        return about | {"type": "requested", "agent": AGENT} | self.request()


@dataclass
class Frozen:
    """From the acknowledgement of a freeze, until the request to lift it."""

    id: str
    since: float
    until: float = math.inf


class Reply(NamedTuple):
    status: int  # 0 if no answer came
    body: Any

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


class Callers:
    def __init__(self, session: aiohttp.ClientSession, tokens: dict[str, str]) -> None:
        self._session, self.tokens = session, tokens
        self.invoices: dict[str, Invoice] = {}
        self.freezes: list[Frozen] = []
        self.server_errors: list[str] = []

    def invoice(self, action: str = SENT, amount: int = SMALL) -> Invoice:
        name = f"A-{len(self.invoices) + 1}"
        return self.invoices.setdefault(name, Invoice(name, action, amount))

    async def pay(self, gate: str, invoice: Invoice) -> Reply:
        reply = await self.call(gate, "POST", "/v1/effects", invoice.request(), by=AGENT)
        return _noted(invoice, reply)

    async def look(self, gate: str, invoice: Invoice) -> str | None:
        reply = _noted(invoice, await self.call(gate, "GET", invoice.path, by=AGENT))
        return reply.body["state"] if reply.ok else None

    async def stop(self, gate: str, invoice: Invoice) -> Reply:
        invoice.stop_tried = True
        reply = await self.call(gate, "POST", f"{invoice.path}/stop", {})
        invoice.stop_accepted |= reply.ok
        return _noted(invoice, reply)

    async def approve(self, gate: str, invoice: Invoice) -> Reply:
        invoice.approval_tried_at = min(invoice.approval_tried_at, time.monotonic())
        body = {"digest": invoice.digest}
        return _noted(invoice, await self.call(gate, "POST", f"{invoice.path}/approve", body))

    async def freeze(self, gate: str) -> Reply:
        reply = await self.call(gate, "POST", "/v1/freezes", {"reason": "A drill"})
        if reply.ok:
            self.freezes.append(Frozen(reply.body["id"], time.monotonic()))
        return reply

    async def unfreeze(self, gate: str) -> Reply:
        self.freezes[-1].until = time.monotonic()
        return await self.call(gate, "DELETE", f"/v1/freezes/{self.freezes[-1].id}")

    async def everything(self, gate: str, path: str, **filters: str) -> list[Args]:
        items, cursor = [], "0"
        query = "".join(f"&{key}={value}" for key, value in filters.items())
        while cursor is not None:
            page = await self.call(gate, "GET", f"{path}?limit=1000&cursor={cursor}{query}")
            if not page.ok:
                raise Failed(f"With the fault over, GET {path} gave {page.status or 'no answer'}.")
            items += page.body["items"]
            cursor = page.body["next"]
        return items

    async def call(
        self, gate: str, method: str, path: str, body: object = None, *, by: str = PERSON
    ) -> Reply:
        headers = {"Authorization": f"Bearer {self.tokens[by]}", "Content-Type": "application/json"}
        data = None if body is None else exact.dumps(body)
        try:
            async with self._session.request(method, gate + path, data=data, headers=headers) as r:
                status, raw = r.status, await r.read()
        except (aiohttp.ClientError, TimeoutError):
            return Reply(0, None)
        if status == 500:
            self.server_errors.append(f"{method} {path} was answered with 500.")
            return Reply(status, None)
        return Reply(status, exact.loads_trusted(raw))


def _noted(invoice: Invoice, reply: Reply) -> Reply:
    if reply.ok:
        invoice.told(reply.body["id"], reply.body["state"])
        invoice.digest = reply.body["digest"]
    return reply
