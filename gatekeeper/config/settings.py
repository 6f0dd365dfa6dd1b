"""The keys of `gatekeeper.yaml`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from gatekeeper.channels.plugin import NotifierSettings
from gatekeeper.config.canary import CanarySettings
from gatekeeper.config.checkpoints import CheckpointSettings
from gatekeeper.config.destinations import AnyDestination
from gatekeeper.config.email import EmailSettings
from gatekeeper.config.kafka import KafkaSettings
from gatekeeper.config.messaging import impersonations
from gatekeeper.config.oidc import OidcSettings
from gatekeeper.config.pagerduty import PagerDutySettings
from gatekeeper.config.people import PersonSettings
from gatekeeper.config.retention import RetentionSettings
from gatekeeper.config.reviewers import ReviewerSettings
from gatekeeper.config.slack import SlackSettings
from gatekeeper.config.webhooks import WebhookSettings
from gatekeeper.readers.mapping import FieldMapping
from gatekeeper.rules.effect import CALLER
from gatekeeper.rules.errors import did_you_mean
from gatekeeper.rules.quotas import Quotas
from gatekeeper.rules.rota import Rota, Zone
from gatekeeper.rules.schema import Mistake, Model, Name, Names, OneOrMany, OrEmpty, refuse
from gatekeeper.rules.watching import TokenSource
from gatekeeper.store.urls import SQLITE

# One @ only: with two, part of the password would be taken for the host, and shown in errors.
_POSTGRESQL = re.compile(
    r"postgres(ql)?(\+psycopg)?://"
    r"([^:/@]*(:[^@]*)?@)?([\w.-]*|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?([/?][^@\s]*)?"
)
_URL = re.compile(r"https?://([a-z0-9_.-]+|\[[0-9a-f:.]+\])(:[0-9]{1,5})?/?", re.IGNORECASE)


def _database(url: str) -> str:
    file = url.removeprefix(SQLITE)
    if url.startswith(SQLITE) and file and ":memory:" not in file and "?" not in file:
        return url
    if _POSTGRESQL.fullmatch(url) and _has_usable_options(url):
        return url
    raise ValueError(
        "give sqlite:///FILE or postgresql://USER:PASSWORD@HOST:PORT/NAME, "
        "with any @ in the user or password written as %40"
    )


def _has_usable_options(url: str) -> bool:
    from sqlalchemy import exc, make_url  # slow to import, and needed only for PostgreSQL

    try:
        parsed = make_url(url).set(drivername="postgresql+psycopg")
        parsed.get_dialect()().create_connect_args(parsed)
    except (exc.ArgumentError, ValueError):
        return False
    return "plugin" not in parsed.query


def _address(listen: str) -> str:
    host, _, port = listen.rpartition(":")
    if not (host and port.isdecimal() and len(port) <= 5 and int(port) < 2**16):
        raise ValueError("give HOST:PORT, such as 127.0.0.1:8470")
    return listen


def _url(url: str) -> str:
    if not _URL.fullmatch(url):
        raise ValueError("give a scheme and a host with no path, such as https://gate.example.com")
    return url.rstrip("/").lower()


class Settings(Model):
    database: Annotated[str, AfterValidator(_database), Field(repr=False)] = (
        f"{SQLITE}gatekeeper.db"
    )
    signing_key: Path = Path("gatekeeper.key")
    listen: Annotated[str, AfterValidator(_address)] = "127.0.0.1:8470"
    policies: Annotated[tuple[Path, ...], OneOrMany] = (Path("policies"),)
    people: Annotated[dict[Name, Annotated[PersonSettings, OrEmpty]], OrEmpty] = {}
    rotas: Annotated[dict[Name, Rota], OrEmpty] = {}
    fallback: Names = ()
    timezone: Zone = "UTC"
    url: Annotated[str, AfterValidator(_url)] | None = None
    slack: SlackSettings | None = None
    email: EmailSettings | None = None
    pagerduty: PagerDutySettings | None = None
    oidc: OidcSettings | None = None
    destinations: Annotated[dict[Name, AnyDestination], OrEmpty] = {}
    reviewers: Annotated[dict[Name, ReviewerSettings], OrEmpty] = {}
    webhooks: Annotated[dict[Name, WebhookSettings], OrEmpty] = {}
    notifiers: Annotated[dict[Name, NotifierSettings], OrEmpty] = {}
    sources: Annotated[dict[Name, Annotated[TokenSource, OrEmpty]], OrEmpty] = {}
    formats: tuple[FieldMapping, ...] = ()
    kafka: KafkaSettings | None = None
    canary: CanarySettings | None = None
    checkpoints: CheckpointSettings | None = None
    retention: RetentionSettings | None = None
    limits: Annotated[Quotas, OrEmpty] = Quotas()

    @model_validator(mode="after")
    def _names_are_unambiguous(self) -> Self:
        fakes = impersonations(self.destinations, self.email, self.slack, self.kafka)
        refuse([*self._clashes(), *self._gaps_in_rotas(), *fakes])
        return self

    def _clashes(self) -> Iterator[Mistake]:
        if CALLER in self.destinations:
            yield ("destinations", CALLER), f'"{CALLER}" is built in. Choose another name.'
        groups = {group for person in self.people.values() for group in person.groups}
        for name in groups & self.people.keys():
            yield ("people", name), f'"{name}" is both a person and a group. Rename one.'
        for name in self.rotas.keys() & (groups | self.people.keys()):
            yield ("rotas", name), f'"{name}" is a person or a group too. Rename one.'
        for key in ("slack", "email"):
            holders: dict[str, str] = {}
            for name, person in self.people.items():
                address = (getattr(person, key) or "").lower()
                if address and holders.setdefault(address, name) != name:
                    why = "so one human could give two approvals. Give each their own."
                    yield ("people", name, key), f'{holders[address]} has this "{key}" too, {why}'

    def _gaps_in_rotas(self) -> Iterator[Mistake]:
        for name, rota in self.rotas.items():
            if rota.pagerduty and not self.pagerduty:
                yield ("rotas", name), 'this needs the "pagerduty" key, with an API "token".'
            for person in rota.everyone:
                if person not in self.people:
                    hint = did_you_mean(person, self.people) or ' Add them under "people".'
                    yield ("rotas", name), f'"{person}" is not a person.{hint}'

    @property
    def base_url(self) -> str:
        """Where people reach this gate."""
        return self.url or f"http://{self.listen}"

    def relative_to(self, directory: Path) -> Self:
        database = self.database
        if database.startswith(SQLITE):
            database = SQLITE + str((directory / database.removeprefix(SQLITE)).absolute())
        return self.model_copy(
            update={
                "database": database,
                "signing_key": directory / self.signing_key,
                "policies": tuple(directory / path for path in self.policies),
                "email": self.email and self.email.relative_to(directory),
                "destinations": {
                    name: own.relative_to(directory) for name, own in self.destinations.items()
                },
                "checkpoints": self.checkpoints and self.checkpoints.relative_to(directory),
                "kafka": self.kafka and self.kafka.relative_to(directory),
            }
        )
