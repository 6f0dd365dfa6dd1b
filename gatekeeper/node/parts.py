"""The parts of a node that are made from its settings, and that a reload replaces one by one."""

import asyncio
from dataclasses import dataclass, field
from typing import Literal

from gatekeeper.channels import Channel
from gatekeeper.channels.plugin import channel_of
from gatekeeper.config.settings import Settings
from gatekeeper.destinations import Destination, ReadsBack
from gatekeeper.gate.gate import Gate
from gatekeeper.node.channels import channel_for
from gatekeeper.node.courier import Courier
from gatekeeper.node.destinations import destination_for
from gatekeeper.node.herald import Herald
from gatekeeper.node.looker import Looker
from gatekeeper.node.on_call import OnCall
from gatekeeper.node.refresher import Refresher
from gatekeeper.node.retention import Retention
from gatekeeper.node.reviewers import ReviewerPoster
from gatekeeper.node.sender import Sender
from gatekeeper.node.service import Service
from gatekeeper.node.webhooks import WebhookPoster
from gatekeeper.rules.rulebook import EMAIL, SLACK, Contract
from gatekeeper.store.store import Store
from gatekeeper.webhooks.endpoint import Endpoint

Kind = Literal["herald", "channel", "destination", "on_call", "webhook", "reviewer", "retention"]
Key = tuple[Kind, str]


@dataclass(slots=True)
class Part:
    services: list[Service] = field(default_factory=list)
    channel: Channel | None = None

    async def close(self) -> None:
        """Once its loops have ended. What is under way ends under the settings that began it."""
        jobs = [job for service in self.services for job in service.jobs]
        await asyncio.gather(*jobs, return_exceptions=True)
        if self.channel:
            await self.channel.close()
        for service in self.services:
            await service.close()


def made_from(settings: Settings) -> dict[Key, object]:
    """Each part that is asked for, with the settings that it reads. A reload compares these."""
    people = (settings.people, settings.timezone, settings.base_url)
    notifiers = {channel_of(name): own for name, own in settings.notifiers.items()}
    channels = {SLACK: settings.slack, EMAIL: settings.email} | notifiers
    parts: dict[Key, object] = {("herald", ""): True} if any(channels.values()) else {}
    parts |= {("channel", name): (own, people) for name, own in channels.items() if own}
    parts |= {("destination", name): own for name, own in settings.destinations.items()}
    if any(rota.pagerduty for rota in settings.rotas.values()):
        parts["on_call", ""] = (settings.pagerduty, settings.rotas, people)
    parts |= {("webhook", name): own for name, own in settings.webhooks.items()}
    parts |= {("reviewer", name): own for name, own in settings.reviewers.items()}
    if settings.retention:
        parts["retention", ""] = settings.retention
    return parts


def make(key: Key, settings: Settings, gate: Gate) -> Part:
    """It connects to nothing, and does nothing until a node runs it."""
    store, (kind, name) = gate.store, key
    match kind:
        case "herald":
            return Part([Herald(store)])
        case "channel":
            return of_channel(store, name, channel_for(name, settings, gate))
        case "destination":
            own = settings.destinations[name]
            return of_destination(store, name, destination_for(own), own.contract())
        case "on_call":
            return Part([OnCall(store, settings)])
        case "webhook":
            return Part([WebhookPoster(store, name, Endpoint(settings.webhooks[name]))])
        case "reviewer":
            return Part([ReviewerPoster(store, name, Endpoint(settings.reviewers[name]))])
        case "retention":
            return Part([Retention(gate, settings)])


def of_channel(store: Store, name: str, channel: Channel) -> Part:
    return Part([Courier(store, name, channel), Refresher(store, name, channel)], channel)


def of_destination(store: Store, name: str, destination: Destination, contract: Contract) -> Part:
    services: list[Service] = [Sender(store, name, destination, contract)]
    if contract.delay is not None and isinstance(destination, ReadsBack):
        services.append(Looker(store, name, destination, contract))
    return Part(services)
