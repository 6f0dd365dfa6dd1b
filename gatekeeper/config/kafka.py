"""The `kafka` key of `gatekeeper.yaml`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from gatekeeper.rules.rulebook import DECISIONS, FINDINGS
from gatekeeper.rules.schema import Distinct, Duration, Mistake, Model, OneOrMany, OrEmpty, refuse
from gatekeeper.rules.text import quoted
from gatekeeper.rules.times import SECOND
from gatekeeper.rules.watching import Source

_BROKER = re.compile(r"([A-Za-z0-9_.-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})")
_KAFKA_NAME = re.compile(r"(?!\.\.?\Z)[A-Za-z0-9._-]{1,249}")


def _broker(address: str) -> str:
    if not ((found := _BROKER.fullmatch(address)) and 0 < int(found[2]) < 2**16):
        raise ValueError("give HOST:PORT, such as kafka-1:9092, with no scheme or password")
    return address


def _kafka_name(name: str) -> str:
    if not _KAFKA_NAME.fullmatch(name):
        raise ValueError(f"{quoted(name)} is no Kafka name: use up to 249 of A-Z a-z 0-9 . _ -")
    return name


def _switch(value: Any) -> Any:
    """A bare `tls:` turns it on: whoever wrote that did not mean plain text."""
    word = "true" if value is None else str(value).lower()
    return {"true": {}, "false": None}.get(word, value)


KafkaName = Annotated[str, AfterValidator(_kafka_name)]


class TlsSettings(Model):
    ca: Path | None = None
    certificate: Path | None = None
    key: Path | None = None
    key_password: SecretStr | None = None

    @model_validator(mode="after")
    def _key_has_a_certificate(self) -> Self:
        if self.key and not self.certificate:
            refuse([(("key",), 'a "key" needs its "certificate". Add that.')])
        return self

    def relative_to(self, directory: Path) -> Self:
        paths = {"ca": self.ca, "certificate": self.certificate, "key": self.key}
        return self.model_copy(update={key: directory / p for key, p in paths.items() if p})


class SaslSettings(Model):
    mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"],
        BeforeValidator(lambda value: str(value).upper()),
    ]
    username: SecretStr
    password: SecretStr


class Cluster(Model):
    brokers: Annotated[
        tuple[Annotated[str, AfterValidator(_broker)], ...],
        OneOrMany,
        Distinct,
        Field(min_length=1),
    ]
    tls: Annotated[
        TlsSettings | None, BeforeValidator(_switch, json_schema_input_type=TlsSettings | bool)
    ] = None
    sasl: Annotated[SaslSettings | None, OrEmpty] = None

    def relative_to(self, directory: Path) -> Self:
        return self.model_copy(update={"tls": self.tls and self.tls.relative_to(directory)})


class KafkaSettings(Cluster):
    group: KafkaName = "gatekeeper"
    topics: Annotated[dict[KafkaName, Annotated[Source, OrEmpty]], Field(min_length=1)]
    decisions: KafkaName = "gatekeeper.decisions"
    findings: KafkaName = "gatekeeper.findings"
    dead_letters: KafkaName = "gatekeeper.dead-letters"
    session_timeout: Annotated[Duration, Field(ge=SECOND)] = 10 * SECOND

    @property
    def feeds(self) -> dict[str, str]:
        """The topic of each outbox channel."""
        return {DECISIONS: self.decisions, FINDINGS: self.findings}

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.decisions, self.findings, self.dead_letters

    @model_validator(mode="after")
    def _nothing_loops(self) -> Self:
        refuse(self._loops())
        return self

    def _loops(self) -> Iterator[Mistake]:
        for name in self.topics.keys() & self.outputs:
            why = f'the worker writes to "{name}", so it would read its own output for ever.'
            yield ("topics", name), f"{why} Remove it here."
        if self.dead_letters in self.feeds.values():
            why = "a dead letter is anyone's bytes, and could pass for a decision or a finding."
            yield ("dead_letters",), f"{why} Give dead letters a topic of their own."
