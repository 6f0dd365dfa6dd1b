"""A user's own notifier, as a channel. A notice is delivered once `notify` has returned."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import AfterValidator

from gatekeeper import plugins
from gatekeeper.channels import Undelivered
from gatekeeper.channels.links import Links
from gatekeeper.plugin_host import Busy, Host, Overdue, PluginSettings
from gatekeeper.rules.cards import Card
from gatekeeper.rules.change import Notice
from gatekeeper.rules.schema import Duration
from gatekeeper.rules.times import SECOND

METHODS = ("notify",)
_CALLS_AT_ONCE = 32
# So many notices, each refused alone with none taken in between, are an outage.
_OUTAGE = 3


def channel_of(notifier: str) -> str:
    """No name has a colon, so no notifier can be taken for another channel of the outbox."""
    return f"notifier:{notifier}"


def _timeout(ms: int) -> int:
    if not 0 < ms <= 15 * SECOND:
        raise ValueError("give more than 0s and at most 15s, as a person is waiting to be told")
    return ms


class NotifierSettings(PluginSettings):
    timeout: Annotated[Duration, AfterValidator(_timeout)] = 10 * SECOND


class PluginChannel:
    batch = 20
    pause_ms = 5 * SECOND
    refresh_pause_ms = 0

    def __init__(
        self, settings: NotifierSettings, addresses: Mapping[str, str], links: Links
    ) -> None:
        self._host, self._timeout_ms = (
            Host(settings, METHODS, most=_CALLS_AT_ONCE),
            settings.timeout,
        )
        self._addresses, self._links = addresses, links
        self._refused: dict[str, set[str]] = {}  # by person

    def address(self, notice: Notice) -> str:
        return notice.person

    async def deliver(self, address: str, cards: Sequence[Card]) -> None:
        if address not in self._addresses:
            raise Undelivered(f"This node has no address for {address}. Reload it.")
        notices = tuple(map(self._notice, cards))
        try:
            ended = await self._host.call(
                "notify", self._timeout_ms, self._addresses[address], notices
            )
        except (Busy, Overdue):
            raise Undelivered("the notifier took too long") from None
        if ended.error is None and ended.value is not False:
            self._refused.pop(address, None)
            return
        how = "returned False" if ended.error is None else f"raised {type(ended.error).__name__}"
        down = isinstance(ended.error, ConnectionError | TimeoutError)
        of_content = not down and self._may_be_of_content(address, notices)
        raise Undelivered(f"the notifier {how}", of_content=of_content)

    async def refresh(self, place: str, cards: Sequence[Card]) -> None:
        """Its messages have no place, so none is refreshed."""

    def start(self) -> None:
        """The plug-in was made with the node."""

    async def close(self) -> None:
        await self._host.close()

    def _may_be_of_content(self, person: str, notices: Sequence[plugins.Notice]) -> bool:
        """A notifier does not say whether it is down, or dislikes one notice."""
        if len(notices) > 1:
            return True
        refused = self._refused.setdefault(person, set())
        if len(refused) < _OUTAGE:
            refused.add(notices[0].id)
        return len(refused) < _OUTAGE

    def _notice(self, card: Card) -> plugins.Notice:
        notice, effect, links = card.notice, card.effect, self._links
        return plugins.Notice(
            id=notice.id,
            kind=notice.kind.value,
            person=notice.person,
            headline=f"{effect.action}: {card.headline}" if effect else card.headline,
            summary=effect.summary if effect else notice.summary,
            url=(links.effect if effect else links.incident)(notice.about),
        )
