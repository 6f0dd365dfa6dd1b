"""The `webhooks` key of `gatekeeper.yaml`, and what any endpoint that gets signed posts needs."""

import base64
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, SecretStr

from gatekeeper.destinations.http_settings import whole_url
from gatekeeper.rules.schema import AnyCase, Distinct, Duration, Model, OneOrMany
from gatekeeper.rules.times import MINUTE, SECOND

_SECRET = re.compile(r"whsec_([A-Za-z0-9+/]+)={0,2}")
_KEY_BYTES = range(24, 65)  # as Standard Webhooks asks


def _secret(secret: SecretStr) -> SecretStr:
    found = _SECRET.fullmatch(secret.get_secret_value().strip())
    if not found or len(found[1]) % 4 == 1 or len(found[1]) * 3 // 4 not in _KEY_BYTES:
        raise ValueError(
            "give whsec_ and then 24 to 64 random bytes in base64. "
            "`echo whsec_$(openssl rand -base64 32)` makes one"
        )
    return SecretStr(f"whsec_{base64.b64encode(base64.b64decode(found[1] + '==')).decode()}")


def _timeout(ms: int) -> int:
    if not 0 < ms <= MINUTE:
        raise ValueError("give more than 0s and at most 1m, as a node waits this long to close")
    return ms


Timeout = Annotated[Duration, AfterValidator(_timeout)]
Secret = Annotated[SecretStr, AfterValidator(_secret)]
Feed = Annotated[Literal["decisions", "findings"], AnyCase]


class EndpointSettings(Model):
    url: Annotated[SecretStr, AfterValidator(whole_url)]
    # Each signs every post, so that a receiver can move from one to the next at its own pace.
    secret: Annotated[tuple[Secret, ...], OneOrMany, Field(min_length=1)]
    timeout: Timeout = 10 * SECOND


class WebhookSettings(EndpointSettings):
    feeds: Annotated[tuple[Feed, ...], OneOrMany, Distinct, Field(min_length=1)] = (
        "decisions",
        "findings",
    )
