"""A destination under the `destinations` key of `gatekeeper.yaml`. Its `type` says which keys."""

import re
from functools import reduce
from operator import or_
from typing import Annotated, Any

from pydantic import BeforeValidator

from gatekeeper.config import messaging
from gatekeeper.config.documents import Document
from gatekeeper.destinations.http_settings import HttpSettings
from gatekeeper.destinations.plugin import PluginDestinationSettings
from gatekeeper.destinations.settings import DestinationSettings
from gatekeeper.rules import exact
from gatekeeper.rules.errors import did_you_mean
from gatekeeper.rules.schema import Place, refuse
from gatekeeper.rules.text import listed

_BODIES = (["destinations", "body"], ["destinations", "value"])  # HTTP's, and Kafka's
_JSON = re.compile(r"true|false|-?(0|[1-9][0-9]{0,39})(\.[0-9]{1,40})?", re.IGNORECASE)

KINDS: dict[str, type[DestinationSettings]] = {
    "http": HttpSettings,
    "plugin": PluginDestinationSettings,
    "smtp": messaging.SmtpDestinationSettings,
    "slack": messaging.SlackDestinationSettings,
    "kafka": messaging.KafkaDestinationSettings,
}


def type_of(given: dict[str, Any]) -> str:
    return next((str(value).lower() for key, value in given.items() if key.lower() == "type"), "")


def type_the_bodies(document: Document) -> None:
    """In a `body`, true, false or a number with no quotes is that in JSON too, and not text."""

    def typed(text: str, place: Place) -> Any:
        in_body = len(place) > 3 and [str(step).lower() for step in place[:3:2]] in _BODIES
        is_json = in_body and document.bare.get(place) and _JSON.fullmatch(text)
        return exact.loads(text.lower()) if is_json else text

    document.rewrite(typed)


def _of_its_kind(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    kind = type_of(given)
    if kind not in KINDS:
        choice = listed(list(KINDS), "or")
        problem = f"must be {choice}.{did_you_mean(kind, KINDS)}"
        refuse([(("type",), f'"type" {problem if kind else f"is required. Give {choice}."}')])
    return KINDS[kind].model_validate(given)


AnyDestination = Annotated[
    DestinationSettings,
    BeforeValidator(_of_its_kind, json_schema_input_type=reduce(or_, KINDS.values())),
]
