"""Calls to Slack. Each is tried once, and its failure says what to fix and holds no secret."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from gatekeeper.channels import Undelivered
from gatekeeper.config.slack import SlackApp, SlackSettings
from gatekeeper.destinations.outgoing import retry_after_ms
from gatekeeper.proxies import proxy_for
from gatekeeper.rules.text import quoted, visible
from gatekeeper.rules.times import HOUR, SECOND

TIMEOUT_SECONDS = 10

# At the debug level, slack-sdk logs whole messages and the socket's ticket.
_SILENT = logging.Logger("slack_sdk", logging.CRITICAL + 1)
_PASSING = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}
_OF_CONTENT = {"invalid_blocks", "invalid_blocks_format", "msg_too_long", "msg_blocks_too_long"}
_RATE_LIMITED = {"ratelimited", "rate_limited"}
_FIXES = {
    "channel_not_found": (
        "check the ID, that it is of the app's workspace, and that a private channel has the app"
    ),
    "not_in_channel": "type /invite @Gatekeeper in the channel",
    "is_archived": "the channel is archived, so name another",
    "user_not_found": "check the member ID",
    "cannot_dm_bot": "give a person's member ID, not a bot's",
    "messages_tab_disabled": "turn the Messages Tab on, under the app's App Home",
    "missing_scope": "give the token the scopes in docs/platform/slack.md, and reinstall the app",
    **dict.fromkeys(
        ("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"),
        "copy the token again from the app's settings into {key}, and check that the app is "
        "installed",
    ),
}


class Refusal(Undelivered):
    """Slack answered `ok: false`, with this `error`."""

    def __init__(self, error: str, key: str, *, lasting: bool) -> None:
        fix = f": {_FIXES[error].format(key=quoted(key))}" if error in _FIXES else ""
        super().__init__(
            f"Slack answered {visible(error, 60)}{fix}",
            lasting=lasting,
            of_content=error in _OF_CONTENT,
        )
        self.error = error


class RateLimited(Undelivered):
    pass


class SlackClient:
    def __init__(self, settings: SlackApp, session: aiohttp.ClientSession | None = None) -> None:
        self._settings, self._session = settings, session

    @property
    def session(self) -> aiohttp.ClientSession:
        if self._session is None:
            timeout = aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)
            self._session = aiohttp.ClientSession(timeout=timeout)
        return self._session

    async def call(self, method: str, **fields: Any) -> AsyncSlackResponse:
        """A method of the Web API, as the bot."""
        with reaching_slack():
            return await self._web().api_call(method, json=fields)

    async def post(self, channel: str, message: dict[str, Any]) -> AsyncSlackResponse:
        return await self.call(
            "chat.postMessage",
            channel=channel,
            mrkdwn=False,
            unfurl_links=False,
            unfurl_media=False,
            **message,
        )

    async def socket_url(self) -> str:
        """Good for one connection. Asking for it opens none."""
        assert isinstance(self._settings, SlackSettings)
        assert self._settings.app_token is not None
        token = self._settings.app_token.get_secret_value()
        with reaching_slack("app_token"):
            return str((await self._web().apps_connections_open(app_token=token))["url"])

    async def respond(self, response_url: str, message: dict[str, Any]) -> None:
        """Answer only the person who tapped, even where the app is not a member."""
        if not self._is_slacks(response_url):
            raise Undelivered("the response_url is not Slack's", lasting=True)
        body = {**message, "response_type": "ephemeral", "replace_original": False}
        with reaching_slack():
            async with self.session.post(
                response_url, json=body, allow_redirects=False, proxy=proxy_for(response_url)
            ) as response:
                if response.status != 200:
                    raise Undelivered(f"Slack answered HTTP {response.status}")

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    def _web(self) -> AsyncWebClient:
        web = AsyncWebClient(
            self._settings.bot_token.get_secret_value(),
            self._settings.api_url,
            session=self.session,
            logger=_SILENT,
            retry_handlers=[],  # the default one can post twice
        )
        web.proxy = proxy_for(self._settings.api_url)  # slack-sdk's own choice ignores NO_PROXY
        return web

    def _is_slacks(self, url: str) -> bool:
        """Only the configuration names hosts. A payload may name the API's own, or its hooks."""
        api = urlsplit(self._settings.api_url)
        return url.startswith((f"{api.scheme}://{api.netloc}/", f"https://hooks.{api.netloc}/"))


@contextlib.contextmanager
def reaching_slack(key: str = "bot_token") -> Iterator[None]:
    """The libraries' errors quote URLs and bodies, so none of their text is passed on."""
    try:
        yield
    except SlackApiError as error:
        raise _refusal(error.response, key) from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        cause = f"Slack could not be reached ({type(error).__name__})"
        raise Undelivered(f"{cause}: check the network and any proxy") from None


def _refusal(response: Any, key: str) -> Undelivered:
    data = getattr(response, "data", None)
    code = data.get("error") if isinstance(data, dict) else None
    status = getattr(response, "status_code", None) or response.status
    if status == 429 or code in _RATE_LIMITED:
        after_ms = min(retry_after_ms(response.headers.get("Retry-After", "")) or SECOND, HOUR)
        return RateLimited("Slack's rate limit was reached", retry_after_ms=after_ms)
    if not isinstance(code, str):
        return Undelivered(f"Slack's API gave no usable answer (HTTP {status})")
    return Refusal(code, key, lasting=status < 500 and code not in _PASSING)
