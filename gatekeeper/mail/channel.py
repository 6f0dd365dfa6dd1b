"""Email as a channel. A notice is delivered once the mail server has accepted it."""

from collections.abc import Sequence

from gatekeeper.channels import Undelivered
from gatekeeper.channels.links import Links
from gatekeeper.config.settings import Settings
from gatekeeper.mail.notices import compose
from gatekeeper.mail.smtp import Smtp
from gatekeeper.rules.cards import Card
from gatekeeper.rules.change import Notice
from gatekeeper.rules.times import SECOND


class EmailChannel:
    batch = 100
    pause_ms = 5 * SECOND
    refresh_pause_ms = 0

    def __init__(self, settings: Settings) -> None:
        assert settings.email
        self._smtp, self._links = Smtp(settings.email), Links(settings.base_url)
        self._people = settings.people

    def address(self, notice: Notice) -> str:
        """A name, so that a person whom this node does not know fails in `deliver`, in words."""
        return notice.person

    async def deliver(self, address: str, cards: Sequence[Card]) -> None:
        person = self._people.get(address)
        if person is None or person.email is None:
            # Not lasting: another node's configuration has it, or the notice would not exist.
            raise Undelivered(f'This node has no "email" for {address}. Reload it.')
        await self._smtp.send(person.email, compose(cards, self._links))

    async def refresh(self, place: str, cards: Sequence[Card]) -> None:
        """An email has no place, since it cannot be changed."""

    def start(self) -> None:
        """Each email has a connection of its own."""

    async def close(self) -> None:
        """Nothing is kept open."""
