"""The ways in that the configuration turns on, and whose an email address is."""

import logging
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from gatekeeper.channels import Undelivered
from gatekeeper.config.settings import Settings
from gatekeeper.console.attempts import Attempts
from gatekeeper.console.browser import HOME, SIGN_IN, console_path
from gatekeeper.extras import needing
from gatekeeper.gate import sign_ins
from gatekeeper.mail.smtp import Email, Smtp
from gatekeeper.rules.errors import GatekeeperError
from gatekeeper.rules.times import MINUTE
from gatekeeper.store.store import Store

if TYPE_CHECKING:
    from gatekeeper.console.provider import Provider

logger = logging.getLogger("gatekeeper")

LINK_PATH, CALLBACK_PATH = f"{SIGN_IN}/link", f"{SIGN_IN}/oidc/callback"
LINK_MINUTES = sign_ins.LINK_LASTS_MS // MINUTE


async def one_time_link(store: Store, base_url: str, name: str, *, by: str, to: str = HOME) -> str:
    """A link that signs `name` in once, and then leads `to` a page of the console."""
    return _link(base_url, await sign_ins.make_link(store, name, by=by), to)


class EmailedLinks:
    def __init__(self, store: Store, settings: Settings) -> None:
        assert settings.email
        self._store, self._settings, self._smtp = store, settings, Smtp(settings.email)
        # A link that fails is withdrawn, so the cap alone would let a stranger fill the log.
        self._failures = Attempts(5)

    async def send(self, address: str, to: str) -> None:
        """Whatever happens, the one who asked is not told: it would give away who is known."""
        name = owner(self._settings, address)
        if name and not self._failures.used_up(name):
            try:
                await self._send(name, to)
            except (Undelivered, GatekeeperError) as failure:
                self._failures.allow(name)
                logger.error("No sign-in link was sent to %s. %s", name, failure)

    async def _send(self, name: str, to: str) -> None:
        if code := await sign_ins.make_link_to_email(self._store, name):
            email = _sign_in_email(name, _link(self._settings.base_url, code, to))
            try:
                await self._smtp.send(str(self._settings.people[name].email), email)
            except Undelivered:
                await sign_ins.withdraw_link(self._store, code)  # or it would fill the cap
                raise


def owner(settings: Settings, address: str) -> str | None:
    if not address.isascii():
        return None  # some other letters turn into ASCII ones in lower case
    people = settings.people.items()
    return next((n for n, p in people if p.email and p.email.lower() == address.lower()), None)


def provider(settings: Settings) -> "Provider | None":
    if settings.oidc is None:
        return None
    with needing("oidc", 'The key "oidc"'):
        from gatekeeper.console.provider import Provider
    return Provider(settings.oidc, settings.base_url + CALLBACK_PATH)


def _link(base_url: str, code: str, to: str) -> str:
    onward = {} if console_path(to) == HOME else {"next": to}
    return f"{base_url}{LINK_PATH}?{urlencode({'code': code} | onward)}"


def _sign_in_email(name: str, link: str) -> Email:
    return Email(
        "Your link to sign in to Gatekeeper",
        f"Sign in as {name}:\n{link}\n\n"
        f"The link works once, for {LINK_MINUTES} minutes. Do not pass it on: whoever has it can "
        "act as you.\nIf you did not ask for it, do nothing.\n",
    )
