"""A Slack message as an effect. Slack does not dedupe, so one that may be there is left so."""

import re
from typing import Any

import aiohttp

from gatekeeper.channels import Undelivered
from gatekeeper.config.messaging import SlackDestinationSettings
from gatekeeper.destinations.outgoing import Connector, one_request
from gatekeeper.rules import exact, templates
from gatekeeper.rules.effect import Effect, Receipt
from gatekeeper.rules.states import Outcome
from gatekeeper.rules.templates import Unfit
from gatekeeper.rules.times import MINUTE, SECOND
from gatekeeper.slack import blocks
from gatekeeper.slack.client import RateLimited, Refusal, SlackClient

_TS = re.compile(r"[0-9]{1,20}\.[0-9]{1,20}")
# Errors that come before anything is posted. Of others, such as internal_error, Slack says that
# part of the call may have succeeded.
_OF_THE_MESSAGE = {
    *("cannot_reply_to_message", "invalid_arguments", "invalid_blocks", "invalid_blocks_format"),
    *("msg_blocks_too_long", "msg_too_long", "no_text", "is_archived", "restricted_action"),
    *("restricted_action_read_only_channel", "restricted_action_thread_locked"),
}
_OF_THE_SET_UP = {
    *("account_inactive", "invalid_auth", "not_authed", "token_expired", "token_revoked"),
    *("missing_scope", "no_permission", "channel_not_found", "not_in_channel"),
}


class SlackDestination:
    def __init__(self, settings: SlackDestinationSettings) -> None:
        self._settings, self.concurrency = settings, settings.concurrency
        self.address = exact.digest([settings.api_url, settings.channel])[:16]

    async def send(self, effect: Effect) -> Receipt:
        message = self._message(effect)
        # A kept connection may have been closed, which would look like a break after sending.
        timeout = aiohttp.ClientTimeout(total=self._settings.timeout / SECOND)
        try:
            with one_request() as progress:
                async with aiohttp.ClientSession(connector=Connector(), timeout=timeout) as session:
                    client = SlackClient(self._settings, session)
                    posted = await client.post(self._settings.channel, message)
        except Undelivered as failure:
            return _receipt(failure, connected=progress.connected)
        return Receipt(Outcome.DELIVERED, None, {key: posted.get(key) for key in ("channel", "ts")})

    async def close(self) -> None:
        """Each message has a connection of its own."""

    def _message(self, effect: Effect) -> dict[str, Any]:
        fields = templates.fields_of(effect)
        text = templates.text(self._settings.text, fields).strip()
        # Cutting it would post something other than what was approved.
        lines = re.split(r"\r?\n", text[: blocks.MESSAGE_SIZE])
        sections = blocks.sections(line or " " for line in lines)
        if not text or not blocks.fits(sections):
            raise Unfit("the text is empty, or longer than one Slack message holds")
        message = blocks.message(" ".join(text.split()), sections)
        if (thread := templates.fill(self._settings.thread, fields, "text")) is None:
            return message
        if not _TS.fullmatch(thread := templates.spelt(thread)):
            raise Unfit('a thread must be named by its "ts", such as "1700000000.000100"')
        return message | {"thread_ts": thread}


def _receipt(failure: Undelivered, *, connected: bool) -> Receipt:
    if not connected or isinstance(failure, RateLimited):
        return Receipt(Outcome.UNSENT, str(failure), retry_after_ms=failure.retry_after_ms)
    if not isinstance(failure, Refusal):
        return Receipt(
            Outcome.IN_DOUBT, "Slack did not confirm the message, and may have posted it"
        )
    if failure.lasting and failure.error in _OF_THE_MESSAGE:
        return Receipt(Outcome.FAILED, str(failure))
    if failure.lasting and failure.error in _OF_THE_SET_UP:
        # No verdict on this message, which can wait until that is put right.
        return Receipt(Outcome.UNSENT, str(failure), retry_after_ms=MINUTE)
    return Receipt(Outcome.IN_DOUBT, f"{failure}, and may have posted the message")
