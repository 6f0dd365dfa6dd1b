"""The client's methods, written once. `clients.py` offers them as sync and as async."""

import asyncio
import builtins
import math
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from typing import Any, Literal, TypeVar

import msgspec

from gatekeeper.client import loop
from gatekeeper.client.backend import Backend
from gatekeeper.client.reporter import Reporter
from gatekeeper.client.values import to_json
from gatekeeper.rules import limits
from gatekeeper.rules.effect import CALLER
from gatekeeper.rules.errors import GatekeeperError, Unavailable
from gatekeeper.rules.exact import Args
from gatekeeper.rules.states import State
from gatekeeper.rules.times import SECOND, backoff_ms
from gatekeeper.rules.views import Actions, Claim, Effect, EffectPage, Freeze, Me

T = TypeVar("T")

CONTEXT: ContextVar[Mapping[str, str] | None] = ContextVar("gatekeeper_context", default=None)

# How long a call that is under way rides out a restart of the gate.
PATIENCE_SECONDS = 60.0


class Session:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.name: str | None = None
        self._closings = 0
        self.reporter = Reporter(self._report)
        self._reporting = loop.Opened(self.close)

    async def request(
        self,
        action: str,
        args: Mapping[str, Any],
        *,
        run: str | None = None,
        reason: str | None = None,
        repeat_of: str | None = None,
    ) -> Effect:
        """Ask for an effect. Asking again for the same act gives the original, as a `duplicate`."""
        given = {"run": run, "reason": reason, "repeat_of": repeat_of}
        about = {**(CONTEXT.get() or {}), **_given(given)}
        if "run" not in about:
            about["run"] = await self.own_name()
        return await self._call(Effect, "request", action=action, args=args, **about)

    async def own_name(self) -> str:
        self.name = self.name or (await self._call(Me, "me")).name
        return self.name

    async def actions(self) -> Actions:
        return await self._call(Actions, "actions")

    async def get(self, id: str) -> Effect:
        """The effect as it is now."""
        return await self._call(Effect, "get", id=id)

    async def wait(self, id: str, timeout: float | None = None) -> Effect:
        """The effect once you can act on it, or as it is after `timeout` seconds."""
        deadline = self.backend.monotonic() + (math.inf if timeout is None else timeout)
        closings = self._closings

        def left() -> float:
            return max(deadline - self.backend.monotonic(), 0)

        def poll() -> Awaitable[Effect]:
            if self._closings != closings:
                raise GatekeeperError("The client was closed during the wait.", code="closed")
            seconds = min(left(), self.backend.longest_poll_seconds)
            return self._call(Effect, "get", id=id, wait=round(seconds, 3))

        while True:
            effect = await self.patiently(poll, min(left(), PATIENCE_SECONDS))
            if can_act(effect) or left() < 0.001:
                return effect

    async def list(
        self,
        *,
        state: str | None = None,
        action: str | None = None,
        agent: str | None = None,
        run: str | None = None,
        waiting_for: str | None = None,
        limit: int = 1000,
    ) -> builtins.list[Effect]:
        """Up to `limit` effects, oldest first. `state` may name several, with commas."""
        query: Args = {"state": state, "action": action, "agent": agent, "run": run}
        found: builtins.list[Effect] = []
        while len(found) < limit:
            most = min(limit - len(found), limits.PAGE_ITEMS)
            page = await self._call(
                EffectPage, "list", waiting_for=waiting_for, limit=most, **query
            )
            found += page.items
            if page.next is None:
                break
            query["cursor"] = page.next
        return found

    async def stop(self, id: str, reason: str | None = None) -> Effect:
        """Raises `Conflict` if it is too late."""
        return await self._call(Effect, "stop", id=id, reason=reason)

    async def revise(self, id: str, args: Mapping[str, Any], *, digest: str) -> Effect:
        """Replace the arguments. Reviews and approvals are voided, and the window starts again."""
        return await self._call(Effect, "revise", id=id, args=args, digest=digest)

    async def review(
        self,
        id: str,
        outcome: Literal["PASS", "FAIL", "TIMEOUT", "ERROR"],
        *,
        digest: str,
        note: str | None = None,
    ) -> Effect:
        """Give a verdict on the arguments that `digest` names."""
        return await self._call(Effect, "review", id=id, outcome=outcome, digest=digest, note=note)

    async def open(self, id: str) -> Effect:
        """As `get`, and records that a person has looked."""
        return await self._call(Effect, "open", id=id)

    async def extend(self, id: str, more: str = "10m") -> Effect:
        """Lengthen the window."""
        return await self._call(Effect, "extend", id=id, more=more)

    async def approve(self, id: str, *, digest: str) -> Effect:
        """Approve the arguments that `digest` names."""
        return await self._call(Effect, "approve", id=id, digest=digest)

    async def claim(self, id: str) -> Claim:
        """Win the right to perform a `caller` effect, or raise `Conflict`."""
        return await self._call(Claim, "claim", id=id)

    async def heartbeat(self, id: str, *, lease: str) -> Effect:
        """Extend a lease. One that lapses leaves the effect in doubt."""
        return await self._call(Effect, "heartbeat", id=id, lease=lease)

    async def complete(
        self,
        id: str,
        outcome: Literal["delivered", "failed", "in_doubt", "unsent"],
        *,
        lease: str,
        result: Any = None,
        reason: str | None = None,
    ) -> Effect:
        """Say how a claimed effect went. Say `failed` or `unsent` only if you are sure."""
        receipt = {"outcome": outcome, "result": result, "reason": reason}
        return await self._call(Effect, "complete", id=id, lease=lease, **receipt)

    async def resolve(self, id: str, outcome: Literal["delivered", "failed"], note: str) -> Effect:
        """Settle an effect that is in doubt. `note` says how you know."""
        return await self._call(Effect, "resolve", id=id, outcome=outcome, note=note)

    async def freeze(
        self,
        reason: str,
        *,
        action: str | None = None,
        agent: str | None = None,
        run: str | None = None,
    ) -> Freeze:
        """Release nothing that matches all that is given. With nothing given, nothing at all."""
        return await self._call(
            Freeze, "freeze", reason=reason, action=action, agent=agent, run=run
        )

    async def unfreeze(self, id: str) -> Freeze:
        """Lift a freeze."""
        return await self._call(Freeze, "unfreeze", id=id)

    async def close(self) -> None:
        """End the waits and release connections. A client that is used again opens new ones."""
        self._closings += 1
        self._reporting.clear()
        await self.reporter.flush()
        await self.backend.close()

    def report(self, event: Args) -> None:
        """From any thread. What still waits when the process ends is sent then."""
        self._reporting.set()
        self.reporter.add(event)

    async def _report(self, events: builtins.list[Args]) -> None:
        async def send() -> None:
            run = {"run": await self.own_name()}  # as for a request that names none
            await self.backend.report([run | event for event in events])

        await self.patiently(send, PATIENCE_SECONDS)

    async def patiently(self, call: Callable[[], Awaitable[T]], seconds: float) -> T:
        """Retry transport, never judgement."""
        now = asyncio.get_running_loop().time
        deadline, failures = None, 0
        while True:
            try:
                return await call()
            except Unavailable as error:
                deadline, failures = deadline or now() + seconds, failures + 1
                least = error.details.get("retry_after", 0)
                if now() + least >= deadline:
                    raise
            await asyncio.sleep(max(min(backoff_ms(failures) / SECOND, 2, deadline - now()), least))

    async def _call(self, view: type[T], name: str, /, **fields: Any) -> T:
        answer = await self.backend.call(name, to_json(_given(fields)))
        try:
            return msgspec.convert(answer, view)
        except msgspec.ValidationError as error:
            raise Unavailable(f"The answer is not a gate's: {error}.") from None


def can_act(effect: Effect) -> bool:
    if effect.state is State.READY:
        return effect.destination == CALLER and not effect.waiting_for
    return effect.state not in (State.HELD, State.SENDING)


def _given(fields: Mapping[str, Any]) -> Args:
    return {key: value for key, value in fields.items() if value is not None}
