"""Celery: a task ends while its effect is held, and the gate's webhook sends it again.

Nothing is kept in between. The task that is sent again carries only the effect's id and reads the
rest from the gate, so a webhook that comes early, late or twice changes nothing.
"""

import functools
import inspect
import logging
import weakref
from collections.abc import Callable
from typing import Any
from wsgiref.types import WSGIApplication

from gatekeeper.extras import needing

with needing("celery"):
    from celery import Celery, Task, signals

from gatekeeper.client import loop
from gatekeeper.client.call import Call, Shape, before_performing
from gatekeeper.client.clients import Client
from gatekeeper.client.values import from_json
from gatekeeper.integrations import _calls, _receiver
from gatekeeper.integrations._calls import REPEAT_OF, Answer, Status, ToolCall
from gatekeeper.integrations._functions import logging_errors
from gatekeeper.rules.effect import CALLER
from gatekeeper.rules.errors import BadInput, NotFound, Unauthenticated, Unavailable
from gatekeeper.rules.exact import Args
from gatekeeper.rules.states import PENDING, State
from gatekeeper.rules.times import SECOND, backoff_ms

__all__ = ["Guard"]

logger = logging.getLogger("gatekeeper")

# Headers, which a model's arguments cannot set.
_RUN, _EFFECT, _ENDED = "gatekeeper_run", "gatekeeper_effect", "gatekeeper_ended"
# A task may safely run twice, so none is lost with its worker, or to a gate that is down.
_DEFAULTS = {"acks_late": True, "reject_on_worker_lost": True, "max_retries": None}
# A broker delivers a long countdown again and again.
_LONGEST_PAUSE_MS = 30 * SECOND
_SWEEP_SECONDS = 60
_ENDINGS = {f"effect.{state}" for state in State if state not in (*PENDING, State.SENDING)}

_GUARDED_APPS: weakref.WeakSet[Celery] = weakref.WeakSet()


class Guard:
    """Puts tasks of one Celery app behind the gate."""

    def __init__(self, app: Celery, client: Client) -> None:
        if not isinstance(client, Client):
            raise TypeError("Guard needs a Client, whose methods block: Guard(app, Client())")
        if app in _GUARDED_APPS:
            raise ValueError("This app has a Guard already. Import that one.")
        _GUARDED_APPS.add(app)
        self._app, self._client = app, client
        self._guarded: dict[str, _Guarded] = {}

        @app.task(name="gatekeeper.sweep", shared=False, ignore_result=True)  # type: ignore[untyped-decorator]
        def sweep() -> None:
            self._sweep()

        self._sweep_task = sweep
        app.add_periodic_task(
            _SWEEP_SECONDS, app.signature("gatekeeper.sweep"), name="gatekeeper.sweep"
        )
        # With no id, Celery takes this method of two Guards for one.
        kept = {"weak": False, "dispatch_uid": f"gatekeeper-{id(self)}"}
        signals.worker_ready.connect(self._worker_ready, **kept)
        signals.worker_process_shutdown.connect(self._child_ends, **kept)

    def task(
        self, action: str, *, then: Any = None, **options: Any
    ) -> Callable[[Callable[..., Any]], Task]:
        """As `app.task`, but the function runs only once the gate has released it, and only once.

        The task returns `{status, message, effect, result}`. `then` is a task or a signature that
        is sent the same once the effect has ended, in whatever way. It may be sent twice.
        """
        if not isinstance(action, str):
            raise TypeError('task needs the name of an action: @guard.task("payments.transfer")')
        if then is not None and not hasattr(then, "apply_async"):
            raise TypeError("then must be a Celery task or a signature")
        if options.get("bind"):
            raise TypeError("a guarded task cannot be bound: use celery.current_task")

        def decorate(function: Callable[..., Any]) -> Task:
            if action in self._guarded:
                raise ValueError(f"{action} has a task already, and only one can go on with it")
            guarded = _Guarded(self._client, action, _shape_of(function), then)

            @functools.wraps(function)
            def run(*args: Any, **kwargs: Any) -> Args | None:
                return guarded.run(args, kwargs)

            guarded.task = self._app.task(**{"shared": False} | _DEFAULTS | options)(run)
            self._guarded[action] = guarded
            return guarded.task

        return decorate

    def receiver(self, secret: str) -> WSGIApplication:
        """A WSGI app for the gate's webhook. It answers 2xx only once the broker has the task."""
        return _receiver.wsgi(secret, self._heard)

    def _heard(self, type_: str, effect: Args) -> None:
        if (guarded := self._guarded.get(str(effect.get("action")))) is None:
            return
        ours_to_do = effect.get("destination") == CALLER
        # With no `then`, a task must still tell the monitor of what the gate has sent.
        sent_by_the_gate = type_ == "effect.delivered" and not ours_to_do
        if type_ == "effect.ready" and ours_to_do:
            guarded.send(str(effect.get("id")))
        elif sent_by_the_gate or (type_ in _ENDINGS and guarded.then is not None):
            guarded.send(str(effect.get("id")), ended=True)

    def _sweep(self) -> None:
        """Send the task of each effect that is cleared, in case its webhook was lost."""
        try:
            for action, guarded in self._guarded.items():
                for effect in self._client.list(state=State.READY, action=action):
                    if effect.destination == CALLER and not effect.waiting_for:
                        guarded.send(effect.id)
        except (Unavailable, Unauthenticated) as error:
            logger.warning("The sweep is left to the next one. %s", error.message)

    def _worker_ready(self, sender: Any, **_: Any) -> None:
        if sender.app is self._app:
            self._sweep_task.delay()

    def _child_ends(self, **_: Any) -> None:
        _calls.flush(self._client)


class _Guarded:
    task: Task

    def __init__(self, client: Client, action: str, shape: Shape, then: Any) -> None:
        self._client, self._action, self._shape, self.then = client, action, shape, then

    def send(self, effect: str, *, ended: bool = False) -> None:
        """The task itself, so that its queue and its time limits apply."""
        self.task.apply_async(headers={_EFFECT: effect, _ENDED: ended}, ignore_result=True)

    def run(self, args: tuple[Any, ...], kwargs: Args) -> Args | None:
        request = self.task.request
        headers = request.headers or {}
        if _EFFECT in headers and not (args or kwargs):
            answer = self._go_on(headers[_EFFECT], ended=bool(headers.get(_ENDED)))
        else:
            answer = self._ask(args, dict(kwargs), headers.get(_RUN) or request.root_id)
        in_a_worker = not (request.called_directly or request.is_eager)
        if answer and answer.status is Status.UNREACHABLE and in_a_worker:
            pause_ms = min(backoff_ms(request.retries + 1), _LONGEST_PAUSE_MS)
            raise self.task.retry(exc=Unavailable(answer.message), countdown=pause_ms / SECOND)
        return _outcome(answer) if answer else None

    def _ask(self, args: tuple[Any, ...], kwargs: Args, run: str | None) -> Answer:
        request, repeat = self.task.request, {REPEAT_OF: kwargs.pop(REPEAT_OF, None)}
        if request.chain or request.callbacks or request.chord:
            raise TypeError(
                f"{self.task.name} ends while its effect is held, so what is chained after it "
                "would run too soon. Nothing was asked for. Use guard.task(..., then=TASK)."
            )
        try:
            # Typed now, so that nobody is woken for what the function could not be given.
            given = self._typed(Call(self._shape, args, kwargs).args).args
        except (TypeError, BadInput) as error:
            return Answer(Status.REFUSED, f"This call was not run: {str(error).rstrip('.')}.")
        return self._carry(given | repeat, run)

    def _go_on(self, id_: str, *, ended: bool) -> Answer | None:
        """None if this task has nothing to do with that effect."""
        try:
            effect = self._client.get(id_)
            agent = loop.block_on(self._client._session.own_name())
        except NotFound:
            return None
        except (Unavailable, Unauthenticated) as error:
            return Answer(Status.UNREACHABLE, error.message)
        # Another agent's shows neither, and shows at all only if this one asked for the same act.
        if (effect.action, effect.agent) not in ((self._action, agent), ("", "")):
            return None
        _calls.events_of(self._client, effect.run).restored("resumed")
        # Arguments that differ from the cleared ones make the message spell out a revision.
        answer = self._carry({} if effect.revised_by else effect.args, effect.run, id_)
        over = answer.effect and answer.status not in (Status.HELD, Status.UNREACHABLE)
        if ended and over and self.then is not None:
            self.then.apply_async((_outcome(answer),))
        return answer

    def _carry(self, args: Args, run: str | None, effect: str | None = None) -> Answer:
        request = self.task.request
        ids = {"id": request.id, "parent": request.parent_id, "effect": effect}
        call = ToolCall(action=self._action, args=args, run=run, **ids)
        return _calls.carry(self._client, call, self._perform)

    def _perform(self, cleared: Args) -> Any:
        with before_performing():
            perform = self._typed(cleared).with_arguments(cleared)
        with logging_errors(self.task.name):
            return perform()

    def _typed(self, args: Args) -> Call:
        """From the gate's JSON alone, as the first task's own objects are gone by then."""
        values = {}
        for name, value in args.items():
            try:
                values[name] = from_json(value, self._shape.hint(name) or Any)
            except (TypeError, ValueError):
                raise BadInput(f"its {name} does not fit the function's type for it") from None
        try:
            return Call(self._shape, (), values)
        except TypeError as error:
            raise BadInput(str(error)) from None


def _shape_of(function: Callable[..., Any]) -> Shape:
    if inspect.iscoroutinefunction(function):
        raise TypeError("a Celery task cannot be an `async def`")
    shape = Shape(function, ())
    for name, parameter in shape.signature.parameters.items():
        unnamed = parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL)
        if unnamed or name in (REPEAT_OF, *shape.skip):
            raise TypeError(f"a guarded task cannot take {parameter}: give it plain, named ones")
    return shape


def _outcome(answer: Answer) -> Args:
    effect = answer.effect and answer.effect.id
    said = {"status": answer.status.value, "message": answer.message}
    return said | {"effect": effect, "result": answer.result}
