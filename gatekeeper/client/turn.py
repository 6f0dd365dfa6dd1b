"""One call's dealings with the gate: request, wait, claim, perform, complete."""

import asyncio
import contextlib
import functools
import inspect
import logging
import math
from collections.abc import Callable, Coroutine, Iterator
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple

from gatekeeper.client import loop
from gatekeeper.client.call import Call
from gatekeeper.client.session import CONTEXT, PATIENCE_SECONDS, Session, can_act
from gatekeeper.client.values import as_result
from gatekeeper.rules import limits
from gatekeeper.rules.effect import CALLER
from gatekeeper.rules.errors import Conflict, GatekeeperError, Unavailable
from gatekeeper.rules.errors import NotPerformed as NotPerformed
from gatekeeper.rules.states import State
from gatekeeper.rules.views import Claim, Effect, without_advice

logger = logging.getLogger("gatekeeper")

_PERFORMING: ContextVar[Effect] = ContextVar("gatekeeper_effect")


class _Unfinished(GatekeeperError):
    def __init__(self, message: str, effect: Effect | None = None) -> None:
        super().__init__(message)
        # Optional only so that pickle can rebuild the error, as task queues do.
        self.effect: Effect = effect  # type: ignore[assignment]


class Held(_Unfinished):
    """The wait ran out, and the effect may still happen. Make the same call later to go on."""

    code = "held"


class Refused(_Unfinished):
    """The effect did not happen: it was stopped, rejected, expired or failed."""

    code = "refused"


class InDoubt(_Unfinished):
    """The effect may or may not have happened. A person will settle it; do not try again."""

    code = "in_doubt"


class Unsure(Exception):
    """An adapter's own words on why the outcome is unknown. People and the model see them."""


def current_effect() -> Effect:
    """Inside a guarded function, its effect. Pass `.key` on as the provider's idempotency key."""
    try:
        return _PERFORMING.get()
    except LookupError:
        raise RuntimeError("current_effect() works only inside a guarded function") from None


class Taken(NamedTuple):
    """A delivered effect. If this turn performed it, `result` is the function's own object."""

    effect: Effect
    result: Any
    performed: bool


class Turn:
    """`ask` gives the effect, and how many seconds to wait for it: None is for ever."""

    def __init__(
        self,
        session: Session,
        call: Call,
        ask: Callable[[], Coroutine[Any, Any, tuple[Effect, float | None]]],
    ) -> None:
        self._session, self._call, self._ask = session, call, ask
        self._claiming: asyncio.Task[Claim] | None = None

    def blocking(self) -> Taken:
        """Raises `Held`, `Refused` or `InDoubt`, or whatever the gate refuses the request with."""
        with self._handing_back_if_interrupted():
            effect = loop.block_on(self._await_clearance())
        if not isinstance(effect, Claim):
            return Taken(effect, effect.result, performed=False)
        try:
            with self._performing(effect) as perform:
                result = perform()
                _refuse_if_unfinished(result)
        except BaseException as error:
            loop.block_on(self._report_error(effect, error))
            raise
        return loop.block_on(self._report_success(effect, result))

    async def awaiting(self) -> Taken:
        with self._handing_back_if_interrupted():
            effect = await loop.wait_for(self._await_clearance())
        if not isinstance(effect, Claim):
            return Taken(effect, effect.result, performed=False)
        try:
            with self._performing(effect) as perform:
                result = await perform()
        except BaseException as error:
            await loop.wait_for(self._report_error(effect, error))
            raise
        return await asyncio.shield(loop.wait_for(self._report_success(effect, result)))

    async def decided(self) -> Effect:
        """The effect once it can be claimed or has ended. Raises `Held` if the wait runs out."""
        effect, wait = await self._ask()
        if not can_act(effect):
            effect = await self._session.wait(effect.id, wait)
        if not can_act(effect):
            raise _held(effect)
        return effect

    async def looking(self) -> Taken:
        """Ask, but neither wait nor claim. Whatever is unfinished raises `Held`."""
        effect, _ = await loop.wait_for(self._ask())
        if effect.state in (State.HELD, State.READY, State.SENDING):
            raise _held(effect)
        return Taken(_ended(effect), effect.result, performed=False)

    async def _await_clearance(self) -> Effect:
        """A won claim, or an effect that was delivered without this call."""
        session, now = self._session, self._session.backend.monotonic
        effect, wait = await self._ask()
        deadline = now() + (math.inf if wait is None else wait)
        while True:
            if not can_act(effect):
                effect = await session.wait(effect.id, max(deadline - now(), 0))
            if not can_act(effect):
                raise _held(effect)
            if effect.state is not State.READY:
                return _ended(effect)
            with contextlib.suppress(Conflict):  # another replica, a stop or a freeze came first
                claim = functools.partial(self._claim, effect.id)
                if won := await session.patiently(claim, PATIENCE_SECONDS):
                    return won
            effect = await session.get(effect.id)

    async def _claim(self, id_: str) -> Claim | None:
        now = self._session.backend.monotonic
        asked_at, self._claiming = now(), asyncio.create_task(self._session.claim(id_))
        claim = await asyncio.shield(self._claiming)
        if now() < asked_at + claim.lease_seconds:
            return claim
        await self._complete(claim, "unsent", reason="its agent was paused until the lease lapsed")
        return None

    @contextlib.contextmanager
    def _handing_back_if_interrupted(self) -> Iterator[None]:
        """A claim that is won just as the call is cancelled must not lapse into doubt."""
        try:
            yield
        except (asyncio.CancelledError, KeyboardInterrupt):
            loop.submit(self._hand_back())
            raise

    async def _hand_back(self) -> None:
        if self._claiming:
            with contextlib.suppress(GatekeeperError):
                await self._complete(await self._claiming, "unsent", reason="it was interrupted")

    @contextlib.contextmanager
    def _performing(self, claim: Claim) -> Iterator[Callable[[], Any]]:
        perform = self._call.with_arguments(claim.args)
        heartbeats, effect = loop.submit(self._keep_lease(claim)), _PERFORMING.set(claim)
        # What this function asks for in its turn is in the same run, but is no repeat.
        context = CONTEXT.set({k: v for k, v in (CONTEXT.get() or {}).items() if k == "run"})
        try:
            yield perform
        finally:
            CONTEXT.reset(context)
            _PERFORMING.reset(effect)
            heartbeats.cancel()

    async def _report_success(self, claim: Claim, result: Any) -> Taken:
        try:
            kept = as_result(result)
        except Exception as error:
            logger.warning(
                "The result of %s is not kept, so a retry gets None. %s", claim.id, error
            )
            kept = None
        effect = await self._complete(claim, "delivered", result=kept)
        return Taken(effect or claim, result, performed=True)

    async def _report_error(self, claim: Claim, error: BaseException) -> None:
        """Raises `Refused` or `InDoubt`, unless the error is an interrupt, which must go on."""
        if isinstance(error, NotPerformed):
            reason = str(error)[: limits.TEXT_CHARS].encode(errors="replace").decode()
            effect = await self._complete(claim, "failed", reason=reason)
            raise Refused(effect.message if effect else reason, effect or claim) from error
        # Only the type is sent, since an exception's text can hold a secret.
        reason = f"the function raised {type(error).__name__}"
        reason = str(error) if isinstance(error, Unsure) else reason
        effect = await self._complete(claim, "in_doubt", reason=reason)
        unknown = f"It is unknown whether this happened ({reason}). Do not try it again."
        if isinstance(error, Exception):
            raise InDoubt(effect.message if effect else unknown, effect or claim) from error

    async def _keep_lease(self, claim: Claim) -> None:
        with contextlib.suppress(GatekeeperError):  # lapsed; a late receipt still counts
            while True:
                await asyncio.sleep(claim.lease_seconds / 6)
                with contextlib.suppress(Unavailable):
                    await self._session.heartbeat(claim.id, lease=claim.lease)

    async def _complete(
        self,
        claim: Claim,
        outcome: Literal["delivered", "failed", "in_doubt", "unsent"],
        **receipt: Any,
    ) -> Effect | None:
        complete = functools.partial(
            self._session.complete, claim.id, outcome, lease=claim.lease, **receipt
        )
        try:
            return await self._session.patiently(complete, PATIENCE_SECONDS)
        except GatekeeperError as error:
            logger.error(
                "%s ended as %s, but the gate was not told, so it will be in doubt. %s",
                *(claim.id, outcome, error.message),
            )
            return None


def _held(effect: Effect) -> Held:
    if effect.destination != CALLER or effect.state is State.SENDING:
        return Held(effect.message, effect)
    # The gate's own advice is to wait, but once this call has ended nobody is there to act.
    again = "It has not happened, and will not unless you make the same call again later"
    return Held(f"{without_advice(effect.message)}. {again}: it runs only once.", effect)


def _ended(effect: Effect) -> Effect:
    if effect.state is State.DELIVERED:
        return effect
    raise (InDoubt if effect.state is State.IN_DOUBT else Refused)(effect.message, effect)


def _refuse_if_unfinished(result: object) -> None:
    if inspect.iscoroutine(result):
        result.close()
    if inspect.isawaitable(result):
        raise TypeError("the function returned an awaitable: guard an `async def` instead")
