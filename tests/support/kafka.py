"""One real broker for the whole test run, and a worker process with topics of its own on it."""

import asyncio
import contextlib
import fcntl
import json
import os
import re
from datetime import UTC, datetime

import yaml
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import GroupCoordinatorNotAvailableError
from filelock import FileLock
from prometheus_client.parser import text_string_to_metric_families

from gatekeeper.drill.forks import preload
from stack import kafka
from tests.support import certificates
from tests.support.forked import Forked
from tests.support.served import ROOT, Served, eventually, unique

USER, PASSWORD = "gate", "correct-horse-battery"

preload("gatekeeper.streams.worker")


@contextlib.contextmanager
def shared_broker(directory):
    """Its addresses by protocol. Whoever starts it waits for its other users, then removes it."""
    directory.mkdir(exist_ok=True)
    note, broker = directory / "addresses.json", None
    with (directory / "users").open("a") as users:
        fcntl.flock(users, fcntl.LOCK_SH)
        with FileLock(directory / "starting"):
            if not note.exists():
                broker = _start(directory)
                note.write_text(json.dumps(broker.addresses))
        try:
            yield json.loads(note.read_text())
        finally:
            if broker:
                fcntl.flock(users, fcntl.LOCK_EX)
                note.unlink()
                broker.remove()


def _start(directory):
    certificates.write(directory)
    module = "org.apache.kafka.common.security"
    return kafka.Broker(
        listeners=["SSL", "SASL_SSL"],
        formatting=[f"--add-scram=SCRAM-SHA-512=[name={USER},password={PASSWORD}]"],
        settings={
            "group.min.session.timeout.ms": 2_000,
            "log.cleaner.backoff.ms": 200,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": directory / "broker.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": directory / "ca.pem",
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": (
                f'{module}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
            ),
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
                f"{module}.scram.ScramLoginModule required;"
            ),
        },
    )


def event(type_, **fields):
    return {"id": unique("e"), "time": datetime.now(UTC).isoformat(), "type": type_, **fields}


def request(invoice, agent="billing", **fields):
    args = {"invoice": invoice, "to": "bob", "amount": 500}
    return event("requested", agent=agent, action="payments.transfer", args=args, **fields)


def encoded(value):
    return json.dumps(value).encode() if isinstance(value, dict) else value


class Topics:
    """One test's topics and group, which it knows by short names."""

    def __init__(self, address):
        self.address, self.group = address, unique("gate")

    def __getitem__(self, name):
        return f"{self.group}.{name}"

    def create(self, *names, partitions=1, settings={}):  # noqa: B006
        kafka.create_topics(self.address, {self[name]: partitions for name in names}, settings)

    def settings(self, **sources):
        """The `kafka` key of a configuration that reads `sources`."""
        return {
            "brokers": self.address,
            "group": self.group,
            "session_timeout": "4s",
            "topics": {self[name]: source for name, source in sources.items()},
            **{name: self[name] for name in ("decisions", "findings", "dead_letters")},
        }

    def producing(self, work, **options):
        """Run the coroutine function `work` on a producer, and wait until all is acknowledged."""

        async def produce():
            defaults = {"max_request_size": 2**25, "max_batch_size": 2**17}
            async with AIOKafkaProducer(bootstrap_servers=self.address, **defaults | options) as p:
                await work(p)

        asyncio.run(produce())

    def send(self, name, *values, compression=None, **record):
        """A dict is sent as JSON, and bytes or None as they are."""

        async def send(producer):
            sent = [await producer.send(self[name], encoded(value), **record) for value in values]
            await asyncio.gather(*sent)

        self.producing(send, compression_type=compression)

    def records(self, name):
        """All that the topic holds now."""

        async def read():
            found = []
            async with AIOKafkaConsumer(bootstrap_servers=self.address) as consumer:
                partitions = await self._partitions(name)
                consumer.assign(partitions)
                await consumer.seek_to_beginning()
                for tp, end in (await consumer.end_offsets(partitions)).items():
                    while await consumer.position(tp) < end:
                        found += (await consumer.getmany(tp, timeout_ms=200)).get(tp, [])
            return found

        return asyncio.run(read())

    def messages(self, name):
        return [json.loads(record.value) for record in self.records(name)]

    def latest(self, name):
        """The newest message about each effect or finding, by its id."""
        in_order = sorted(self.messages(name), key=lambda message: message["seq"])
        return {message["id"]: message for message in in_order if message["type"] != "answer"}

    def delivered(self):
        return {id_ for id_, m in self.latest("decisions").items() if m["state"] == "delivered"}

    def standing_findings(self):
        return {id_ for id_, m in self.latest("findings").items() if not m["withdrawn"]}

    def administer(self, work):
        async def administer():
            admin = AIOKafkaAdminClient(bootstrap_servers=self.address)
            try:
                await admin.start()
                return await work(admin)
            finally:
                await admin.close()

        return asyncio.run(administer())

    def committed(self, name):
        """The group's offsets in the topic, added up."""
        try:
            offsets = self.administer(lambda admin: admin.list_consumer_group_offsets(self.group))
        except GroupCoordinatorNotAvailableError:
            return 0  # the broker is new, and no group has used it yet
        return sum(max(at.offset, 0) for tp, at in offsets.items() if tp.topic == self[name])

    def end(self, name):
        async def ends():
            async with AIOKafkaConsumer(bootstrap_servers=self.address) as consumer:
                return await consumer.end_offsets(await self._partitions(name))

        return sum(asyncio.run(ends()).values())

    def wait_until_committed(self, name):
        end = self.end(name)
        eventually(lambda: self.committed(name) == end, f"the group to commit all of {name}")

    async def _partitions(self, name):
        async with AIOKafkaProducer(bootstrap_servers=self.address) as producer:
            return [
                TopicPartition(self[name], n) for n in await producer.partitions_for(self[name])
            ]


class Worker(Served):
    """A real `gatekeeper worker`, configured as `Served` is, with `kafka` as that key."""

    def __init__(self, directory, database, receiver, *others, kafka, settings={}, **policy):  # noqa: B006
        super().__init__(directory, database, receiver, *others, **policy)
        self.configure(kafka=kafka, **settings)

    def configure(self, **keys):
        self.config.write_text(yaml.safe_dump(yaml.safe_load(self.config.read_text()) | keys))

    def another(self):
        """A second process of the same gate."""
        other = object.__new__(Worker)
        log = self._stderr.with_name(f"{unique('worker')}.log")
        vars(other).update(vars(self), process=None, _connections={}, _stderr=log)
        return other

    def start(self, *launcher):
        command = [*(launcher or ["gatekeeper"]), "worker", "--config", self.config]
        self._stderr.touch()
        before, log = len(self.output), self._stderr
        self.process = Forked(command, cwd=ROOT, env=os.environ, stdout=log, stderr=log)
        self.port = int(self.said(r"Listening on \S+:(\d+)", before)[1])
        return self

    def said(self, pattern, since=0):
        """Wait until its log matches."""

        def found():
            over = self.process.poll() is not None
            match = re.search(pattern, self.output[since:])
            assert match or not over, self.output
            return match

        return eventually(found, f"the worker to say {pattern}")

    def readiness(self):
        reply = self.get("/readyz", by=None).json
        return reply.get("detail") or reply["status"]

    def wait_until_ready(self):
        eventually(lambda: self.readiness() == "ready", "the worker to be ready")
        return self

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").raw.decode())
        samples = [sample for family in families for sample in family.samples]
        return next((s.value for s in samples if (s.name, s.labels) == (name, labels)), None)
