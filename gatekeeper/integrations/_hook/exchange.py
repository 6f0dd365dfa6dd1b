"""`gatekeeper hook`: claims a call before the coding agent makes it, and reports it afterwards.

It never answers "allow", and never rewrites a call, so the agent's own permissions still apply.
"""

import contextlib
import time
from dataclasses import replace
from typing import Any, Literal

from gatekeeper.client import loop
from gatekeeper.client.session import can_act
from gatekeeper.client.values import as_result
from gatekeeper.integrations._calls import REPEAT_OF, Answer, Status, ToolCall, events_of, look
from gatekeeper.integrations._hook import stdin
from gatekeeper.integrations._hook.claims import ClaimFile, Lease
from gatekeeper.integrations._hook.guard import Tell, failed
from gatekeeper.integrations._hook.remote import connect
from gatekeeper.integrations._hook.stdin import CWD, Input
from gatekeeper.rules import exact
from gatekeeper.rules.effect import CALLER
from gatekeeper.rules.errors import BadInput, Conflict, GatekeeperError, Unavailable
from gatekeeper.rules.states import State
from gatekeeper.rules.text import listed, quoted, visible
from gatekeeper.rules.views import Effect

_FLUSH_SECONDS = 1.0
_REPORT_SECONDS = 4.0


def run(action: str | None, wait: float) -> None:
    """Returns to let the agent go on, or raises `Tell`."""
    try:
        call = stdin.read()
        _Hook(call, action or call.tool_name).answer(wait)
    except GatekeeperError as error:
        raise failed(error.message) from None


class _Hook:
    def __init__(self, call: Input, action: str) -> None:
        self._call, self._action, self._gate = call, action, connect()
        self._session, self._events = self._gate._session, events_of(self._gate, call.run)

    def answer(self, wait: float) -> None:
        match self._call.hook_event_name:
            case "PreToolUse":
                self._before(time.monotonic() + wait)
            case "PostToolUse" if self._call.interrupted:
                self._after("in_doubt", "the tool was interrupted")
            case "PostToolUse":
                self._after("delivered")
            case "PostToolUseFailure":
                self._after("in_doubt", "the tool ran, and reported a failure")
            case "PermissionDenied":
                self._after("unsent", "the coding agent's own check denied it")
            case "SessionStart":
                if self._call.source == "resume":
                    self._events.restored("the session was resumed")
                    self._flush()
            case other:
                raise BadInput(f"It does not handle {quoted(other)}. Remove it from that event.")

    def _before(self, deadline: float) -> None:
        call, actions = self._call, loop.block_on(self._session.actions())
        if self._action in actions.reads:
            return
        if self._action not in actions.gated:
            self._events.asked(self._action, call.tool_use_id, None, Status.REFUSED, call.agent_id)
            raise self._tell(
                f"This call was not run. No policy names {quoted(self._action)}. "
                "Do not do it any other way: tell the user."
            )
        if REPEAT_OF in call.args:
            raise BadInput(f"The tool has its own {REPEAT_OF}, so it cannot be gated.")
        asked = ToolCall(
            action=self._action,
            args=call.args | {REPEAT_OF: call.repeat_of},
            run=call.run,
            id=call.tool_use_id,
            parent=call.agent_id,
        )
        answer = loop.block_on(look(self._gate, asked))
        while answer.status is Status.HELD and (effect := answer.effect):
            # A claim that someone else holds may never be reported, so it is not waited for.
            if effect.state is State.SENDING and effect.destination == CALLER:
                raise self._tell(
                    f"This call was not run. The same act, {effect.id}, was let through earlier, "
                    "and how it went is not known yet. Do not ask again."
                )
            effect = loop.block_on(
                self._session.wait(effect.id, max(deadline - time.monotonic(), 0))
            )
            if effect.state is State.READY and can_act(effect) and self._claim(effect):
                return
            answer = loop.block_on(look(self._gate, replace(asked, effect=effect.id)))
            if time.monotonic() >= deadline:
                break
        raise self._tell(self._explain(answer))

    def _claim(self, effect: Effect) -> bool:
        self._refuse_if_different(effect)
        self._flush()  # now, so that nothing stands between the claim and the exit
        file = ClaimFile.of(self._call)
        try:
            claim = loop.block_on(self._session.claim(effect.id))
        except Conflict:
            return False  # a stop, a freeze or another agent came first
        try:
            self._refuse_if_different(claim)
            file.save(claim)
            file.keep_alive()
        except BaseException as error:
            file.remove()
            with contextlib.suppress(GatekeeperError):
                blocked = {"lease": claim.lease, "reason": "the hook blocked the call"}
                loop.block_on(self._session.complete(claim.id, "unsent", **blocked))
            if isinstance(error, OSError):
                raise BadInput(
                    f"It cannot write in {file.path.parent}: {error.strerror}."
                ) from None
            raise
        return True

    def _refuse_if_different(self, cleared: Effect) -> None:
        """After a revision or a reworded retry, the model must make the call that was cleared."""
        ours, theirs = self._call.args, cleared.args
        if exact.same(ours, theirs):
            return
        other = {k: v for k, v in theirs.items() if k not in ours or not exact.same(ours[k], v)}
        steps = []
        if CWD in other:
            steps.append(f"in the directory {_json(other.pop(CWD))}")
        if other:
            steps.append(f"with exactly {_json(other)}")
        if extra := sorted(ours.keys() - theirs.keys()):
            steps.append(f"without {listed([quoted(key) for key in extra])}")
        who = listed(list(dict.fromkeys(cleared.revised_by)))
        how = f"{who} revised it first" if who else "it was cleared in other words"
        raise self._tell(f"This call was not run, as {how}. Make it again {listed(steps)}.")

    def _explain(self, answer: Answer) -> str:
        said, effect = [answer.message], answer.effect
        if answer.status is Status.HELD and effect and effect.destination == CALLER:
            said.append("Make the very same call again to go on waiting: it runs only that way.")
        elif answer.status is Status.DELIVERED:
            said.insert(0, "This call was not run here, because it is already done.")
        if f"{REPEAT_OF}=" in answer.message:
            said.append(
                f"To give {REPEAT_OF}, end the command with the comment: # {REPEAT_OF}=ID"
                if self._call.is_shell
                else f"This tool cannot take {REPEAT_OF}, so only the user can do it again."
            )
        return " ".join(said)

    def _after(
        self, outcome: Literal["delivered", "in_doubt", "unsent"], reason: str | None = None
    ) -> None:
        file = ClaimFile.of(self._call)
        if held := file.read():
            file.remove()
            effect = self._complete(held, outcome, reason)
            if effect.state is State.IN_DOUBT:
                raise self._tell(effect.message)
            if outcome == "delivered":
                self._events.delivered(effect)
        elif outcome != "unsent":
            self._report_unclaimed(ok=outcome == "delivered")
        self._flush()

    def _complete(self, held: Lease, outcome: Any, reason: str | None) -> Effect:
        receipt = {"reason": reason, "result": _keepable(self._call.tool_response)}
        try:
            return loop.block_on(
                self._session.patiently(
                    lambda: self._session.complete(
                        held.effect, outcome, lease=held.lease, **receipt
                    ),
                    _REPORT_SECONDS,
                )
            )
        except Unavailable:
            raise Tell(
                f"The gate could not be told how this call went, so a person will be asked to "
                f"settle {held.effect}. Do not make the call again."
            ) from None

    def _report_unclaimed(self, *, ok: bool) -> None:
        call = self._call
        if self._action in loop.block_on(self._session.actions()).gated:
            self._events.uncleared(self._action, call.tool_use_id, call.args, ok=ok)
        else:
            self._events.tool(self._action, call.tool_use_id, ok=ok, parent=call.agent_id)

    def _tell(self, message: str) -> Tell:
        self._flush()
        return Tell(message)

    def _flush(self) -> None:
        with contextlib.suppress(TimeoutError):
            loop.submit(self._session.reporter.flush()).result(_FLUSH_SECONDS)


def _keepable(result: Any) -> Any:
    with contextlib.suppress(BadInput):
        return as_result(result)
    return None


def _json(value: Any) -> str:
    return visible(exact.dumps(value).decode(), 8_000)
