"""Tells an application when a paused graph is worth resuming."""

import asyncio
import contextlib
import math
from collections.abc import Iterable, Mapping
from typing import Any

from gatekeeper.client import loop
from gatekeeper.client.session import PATIENCE_SECONDS, Session, can_act
from gatekeeper.integrations._calls import AnyClient, Status
from gatekeeper.integrations._langchain.pause import payload_of
from gatekeeper.rules.errors import Unavailable

_AFTER_AN_OUTAGE_SECONDS = 1.0  # or a gate that answers reads but fails writes is asked in a spin


def held_effects(paused: Any) -> list[str]:
    """The ids of the effects that a graph waits for.

    `paused` is what `invoke` returned, a chunk of `stream`, what `get_state` returned, or the
    interrupts of any of these.
    """
    return list(dict.fromkeys(p["effect"] for p in _payloads(paused) if p["effect"]))


def wait_for_decision(client: AnyClient, paused: Any, timeout: float | None = None) -> bool:
    """True once one of the graph's calls can go on: resume it with `invoke(None, config)`.

    False if none of them waits for the gate, or after `timeout` seconds.
    """
    return loop.block_on(_any_decided(client._session, _payloads(paused), timeout))


async def await_decision(client: AnyClient, paused: Any, timeout: float | None = None) -> bool:
    """As `wait_for_decision`, under asyncio."""
    return await loop.wait_for(_any_decided(client._session, _payloads(paused), timeout))


def _payloads(paused: Any) -> list[Mapping[str, Any]]:
    if isinstance(paused, Mapping):
        paused = paused.get("__interrupt__", ())
    pauses = getattr(paused, "interrupts", paused)
    return list(filter(None, map(payload_of, pauses))) if isinstance(pauses, Iterable) else []


async def _any_decided(
    session: Session, payloads: list[Mapping[str, Any]], timeout: float | None
) -> bool:
    deadline = session.backend.monotonic() + (math.inf if timeout is None else timeout)
    waits = [asyncio.create_task(_decided(session, payload, deadline)) for payload in payloads]
    try:
        for wait in asyncio.as_completed(waits):
            if await wait:
                return True
        return False
    finally:
        for wait in waits:
            wait.cancel()
        await asyncio.gather(*waits, return_exceptions=True)


async def _decided(session: Session, payload: Mapping[str, Any], deadline: float) -> bool:
    def left() -> float:
        return max(deadline - session.backend.monotonic(), 0)

    if payload["status"] == Status.UNREACHABLE:
        await asyncio.sleep(min(left(), _AFTER_AN_OUTAGE_SECONDS))
    while True:
        with contextlib.suppress(Unavailable):
            if payload["effect"]:
                return can_act(await session.wait(payload["effect"], left()))
            await session.patiently(
                lambda: session.backend.call("me", {}), min(left(), PATIENCE_SECONDS)
            )
            return True
        if not left():
            return False
