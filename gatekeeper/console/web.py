"""What every page of the console passes through: who is asking, was it they, and the headers."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlencode

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from gatekeeper.config.settings import Settings
from gatekeeper.console.browser import SIGN_IN, Browser, derived, same
from gatekeeper.console.rendering import render
from gatekeeper.gate import sign_ins
from gatekeeper.gate.gate import Gate
from gatekeeper.rules import limits
from gatekeeper.rules.access import Actor
from gatekeeper.rules.errors import BadInput, Forbidden, TooLarge, Unauthenticated
from gatekeeper.web.requests import raw_body, to_tell

COOKIE = "gatekeeper"
_VISITOR_COOKIE = "gatekeeper-visitor"  # what the sign-in forms' CSRF token is tied to
_STATIC = "/console/static/"

_FORM_BYTES = 3 * limits.BODY_BYTES  # a form may spell each byte of a revision as three
_PUBLIC_FORM_BYTES = 8 * 1024
_FORM_FIELDS = 3 * limits.PAGE_ITEMS
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # under `no-referrer`, a form's Origin would be `null`
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}

Form = ImmutableMultiDict[str, str]


@dataclass(slots=True)
class Visit:
    """One request. On a route that is not public, someone is always signed in."""

    request: Request
    now_ms: int
    browser: Browser = field(init=False)
    signed_in: Actor | None = None
    form: Form = field(default_factory=Form)
    csrf: str = ""

    @property
    def actor(self) -> Actor:
        assert self.signed_in is not None, "a public route asks `signed_in`"
        return self.signed_in

    def page(self, template: str, status: int = 200, **context: Any) -> Response:
        shared = {"actor": self.signed_in, "csrf": self.csrf, "request": self.request}
        return HTMLResponse(render(template, **shared | context), status)


Handler = Callable[[Visit], Awaitable[Response]]


class Web:
    def __init__(self, gate: Gate, settings: Settings) -> None:
        self.gate, self.settings = gate, settings
        self.routes: list[Route] = []

    def route(self, method: str, path: str, handler: Handler, *, public: bool = False) -> None:
        """Add to `routes`. A header that `handler` sets wins over the console's own."""

        async def endpoint(request: Request) -> Response:
            visit = Visit(request, self.gate.store.clock.wall_ms())
            try:
                response = await self._answer(visit, handler, public)
            except Exception as error:
                told = to_tell(error, f"The console's {method} {path}")
                response = visit.page("error.html", told.status, message=told.message)
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        self.routes.append(Route(path, endpoint, methods=[method]))

    async def _answer(self, visit: Visit, handler: Handler, public: bool) -> Response:
        if public and visit.request.scope["path"].startswith(_STATIC):
            return await handler(visit)  # a refusal or an outage needs its stylesheet too
        browser = visit.browser = Browser(visit.request, self.settings.url)
        cookie = browser.secret(COOKIE)
        if visit.request.method == "POST":
            browser.check_sent_from_here()
            if not (public or await self._who(cookie)):
                return _to_sign_in(visit)  # unread, or anyone could fill the memory with forms
            visit.form = await _form(visit.request, _PUBLIC_FORM_BYTES if public else _FORM_BYTES)
        visit.signed_in = await self._who(cookie)  # again: a slow form can outlast a revocation
        if public:
            return await _as_anyone(visit, handler)
        if not visit.signed_in:
            return _to_sign_in(visit)
        visit.csrf = derived(cookie, "csrf")
        _check_csrf(visit, visit.csrf)
        try:
            return await handler(visit)
        except Unauthenticated:  # revoked this very moment
            return _to_sign_in(visit)

    async def _who(self, cookie: str) -> Actor | None:
        return await sign_ins.who(self.gate.store, cookie) if cookie else None


async def _as_anyone(visit: Visit, handler: Handler) -> Response:
    known = visit.browser.secret(_VISITOR_COOKIE)
    visitor = known or secrets.token_urlsafe(32)
    visit.csrf = derived(visit.browser.secret(COOKIE) or visitor, "csrf")
    # Another tab may have signed in since this form was drawn.
    _check_csrf(visit, visit.csrf, derived(visitor, "csrf"))
    response = await handler(visit)
    if not known and isinstance(response, HTMLResponse):
        visit.browser.keep(response, _VISITOR_COOKIE, visitor)
    return response


def _check_csrf(visit: Visit, *good: str) -> None:
    given = visit.form.get("csrf", "")
    if visit.request.method == "POST" and not any(same(given, token) for token in good):
        raise Forbidden(
            "That form is out of date, or the browser keeps no cookies, so nothing was done. "
            "Go back, reload the page and try again."
        )


async def _form(request: Request, most_bytes: int) -> Form:
    try:
        raw = await raw_body(request, most_bytes)
    except TooLarge:
        why = f"The form is larger than {most_bytes:,} bytes, so nothing was done."
        raise TooLarge(why) from None
    try:
        pairs = parse_qsl(raw.decode(), True, errors="strict", max_num_fields=_FORM_FIELDS)
    except ValueError:
        raise BadInput(
            f"The form is not UTF-8, or has more than {_FORM_FIELDS:,} fields, so nothing was done."
        ) from None
    return Form(pairs)


def _to_sign_in(visit: Visit) -> Response:
    query = {"next": visit.browser.wanted}
    if visit.request.method == "POST":
        query["why"] = "undone"  # whoever tapped Stop must not think that it stopped
    return RedirectResponse(f"{SIGN_IN}?{urlencode(query)}", 303)
