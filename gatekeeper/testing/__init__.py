"""Test your agent against your real policies, on a fake clock, with nothing sent anywhere."""

import asyncio
import tempfile
from collections.abc import Callable
from datetime import datetime, timedelta
from os import PathLike
from pathlib import Path
from typing import Any, Self

from gatekeeper.client import loop
from gatekeeper.client.backend import Backend
from gatekeeper.client.clients import AsyncClient, Client
from gatekeeper.client.embedded import actor_for
from gatekeeper.client.turn import NotPerformed
from gatekeeper.client.values import to_json
from gatekeeper.config.load import Configuration, assemble, settings_document
from gatekeeper.config.secretless import DECIDING, entries, stand_in_for_secrets
from gatekeeper.config.settings import Settings
from gatekeeper.rules.effect import Effect, Receipt
from gatekeeper.rules.errors import BadInput, did_you_mean
from gatekeeper.rules.states import Outcome
from gatekeeper.rules.times import to_datetime
from gatekeeper.store.urls import SQLITE
from gatekeeper.testing.rig import FakeClock, OnRig, Rig

__all__ = ["TestGate"]


class TestGate:
    """The real gate on a throwaway database. Its destinations only record what they are sent.

    Time passes in `advance`, and in a wait, which returns at once with the clock moved on.
    """

    __test__ = False  # or pytest would collect it

    def __init__(self, config: str | PathLike[str] = "gatekeeper.yaml") -> None:
        self._directory = tempfile.TemporaryDirectory(prefix="gatekeeper-")
        configuration = _harmless(Path(config), Path(self._directory.name))
        self._recorders = {name: _Recorder() for name in configuration.settings.destinations}
        self._rig = loop.block_on(Rig.open(configuration, FakeClock(), self._recorders))
        self._attached: list[tuple[Client | AsyncClient, Backend]] = []

    @property
    def now(self) -> datetime:
        """The time on its clock."""
        return to_datetime(self._rig.clock.wall_ms())

    def client(self, name: str = "agent", role: str = "agent") -> Client:
        """A client of this gate, which speaks as `name`."""
        return Client._on(OnRig(self._rig, actor_for(name, role)))

    def attach(
        self, client: Client | AsyncClient, name: str = "agent", role: str = "agent"
    ) -> None:
        """Point your program's own client, and all that it guards, at this gate until it closes."""
        session = client._session
        self._attached.append((client, session.backend))
        session.backend, session.name = OnRig(self._rig, actor_for(name, role)), None

    def advance(
        self, *, days: float = 0, hours: float = 0, minutes: float = 0, seconds: float = 0
    ) -> None:
        """Move the clock on, and do all that falls due. With no time given, do what is due now."""
        span = timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
        if span < timedelta(0):
            raise ValueError("the clock only moves forward")
        loop.block_on(self._rig.advance(span // timedelta(milliseconds=1)))

    def received(self, destination: str) -> list[dict[str, Any]]:
        """The arguments of each attempt that a destination has had."""
        return list(self._recorder(destination).received)

    def answer(self, destination: str, function: Callable[[dict[str, Any]], Any]) -> None:
        """Answer a destination's attempts: return a result, or raise as a guarded function does."""
        self._recorder(destination).answer = function

    def close(self) -> None:
        """Let attached clients go, and remove the database. A `with` block does so too."""
        while self._attached:
            client, backend = self._attached.pop()
            client._session.backend, client._session.name = backend, None
        if Path(self._directory.name).exists():
            loop.block_on(self._rig.node.close())
            self._directory.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _recorder(self, name: str) -> "_Recorder":
        if name not in self._recorders:
            raise BadInput(
                f'There is no destination "{name}".{did_you_mean(name, self._recorders)}'
            )
        return self._recorders[name]


class _Recorder:
    concurrency = 32
    address = ""

    def __init__(self) -> None:
        self.received: list[dict[str, Any]] = []
        self.answer: Callable[[dict[str, Any]], Any] = lambda _: None

    async def send(self, effect: Effect) -> Receipt:
        self.received.append(to_json(effect.request.args))
        try:
            # In a thread, so that the answer may itself call a client.
            result = await asyncio.to_thread(self.answer, self.received[-1])
            return Receipt(Outcome.DELIVERED, None, to_json(result))
        except NotPerformed as refusal:
            return Receipt(Outcome.FAILED, str(refusal))
        except Exception as error:
            return Receipt(Outcome.IN_DOUBT, f"the destination raised {type(error).__name__}")

    async def close(self) -> None:
        """It holds nothing open."""


def _harmless(config: Path, directory: Path) -> Configuration:
    """The configuration without its database, hosts or secrets, so a test needs none of them."""
    document = settings_document(config)
    document.keep_only(DECIDING)
    for rota in entries(document, "rotas").values():
        if rota.pop("pagerduty", None):  # the first of the people is always on call
            first = list(entries(document, "people"))[:1]
            rota.update(people=first, timezone="UTC", start="2026-01-01")
    stand_in_for_secrets(document)
    document.read_environment()
    throwaway = {"database": f"{SQLITE}{directory}/gate.db", "signing_key": directory / "gate.key"}
    settings = document.as_(Settings).relative_to(config.parent).model_copy(update=throwaway)
    return assemble(settings, document)
