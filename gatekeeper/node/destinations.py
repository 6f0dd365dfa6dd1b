"""The destinations that a configuration asks for."""

from gatekeeper.config import messaging
from gatekeeper.config.settings import Settings
from gatekeeper.destinations import Destination
from gatekeeper.destinations.http import HttpDestination
from gatekeeper.destinations.http_settings import HttpSettings
from gatekeeper.destinations.plugin import PluginDestination, PluginDestinationSettings
from gatekeeper.destinations.settings import DestinationSettings
from gatekeeper.extras import needing


def destinations_for(settings: Settings) -> dict[str, Destination]:
    return {name: destination_for(own) for name, own in settings.destinations.items()}


def destination_for(own: DestinationSettings) -> Destination:
    """A kind that needs a heavy library is imported only if it is used."""
    if isinstance(own, messaging.SmtpDestinationSettings):
        from gatekeeper.mail.destination import SmtpDestination

        return SmtpDestination(own)
    if isinstance(own, messaging.SlackDestinationSettings):
        from gatekeeper.slack.destination import SlackDestination

        return SlackDestination(own)
    if isinstance(own, messaging.KafkaDestinationSettings):
        with needing("kafka", "A Kafka destination"):
            from gatekeeper.kafka.destination import KafkaDestination

        return KafkaDestination(own)
    if isinstance(own, PluginDestinationSettings):
        return PluginDestination(own)
    assert isinstance(own, HttpSettings)
    return HttpDestination(own)
