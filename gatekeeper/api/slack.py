"""Signed HTTP from Slack, for a gate that has a `signing_secret`."""

import json
from urllib.parse import parse_qsl

from slack_sdk import signature
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from gatekeeper.api.app import add_route
from gatekeeper.channels import Channel
from gatekeeper.clock import Clock
from gatekeeper.rules import limits
from gatekeeper.rules.errors import BadInput, Unauthenticated
from gatekeeper.rules.times import SECOND
from gatekeeper.slack.channel import SlackChannel
from gatekeeper.slack.manifest import PATH
from gatekeeper.web.requests import raw_body


class _GateTime(signature.Clock):
    def __init__(self, clock: Clock) -> None:
        self._clock = clock

    def now(self) -> float:
        return self._clock.wall_ms() / SECOND


def mount(app: Starlette, channel: Channel) -> None:
    """With Socket Mode there is no route at all."""
    assert isinstance(channel, SlackChannel)
    if (secret := channel.settings.signing_secret) is None:
        return
    verifier = signature.SignatureVerifier(secret.get_secret_value(), _GateTime(channel.clock))

    async def take(request: Request) -> Response:
        raw = await raw_body(request, limits.BODY_BYTES)
        sent = request.headers.get("x-slack-request-timestamp", "")[:20]
        if not verifier.is_valid(raw, sent, request.headers.get("x-slack-signature", "")):
            raise Unauthenticated(
                'This is not signed by Slack within the last 300 s. Check "signing_secret", '
                "and the gate's clock."
            )
        form = dict(parse_qsl(raw.decode()))
        if "ssl_check" in form:
            return Response()
        try:
            payload = json.loads(form["payload"]) if "payload" in form else form
        except (ValueError, RecursionError):
            raise BadInput("The payload is not JSON.") from None
        answer = await channel.handler.take(payload)
        return JSONResponse(answer) if answer else Response()

    add_route(app, "slack", "POST", PATH, take)
