"""Apache Kafka from Maven Central, as one throwaway KRaft broker on loopback."""

import asyncio
import base64
import shutil
import subprocess
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import for_code
from filelock import FileLock

from stack import cache
from stack.postgres import free_port

VERSION = "4.1.1"

_POM = f"""\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>local</groupId><artifactId>broker</artifactId><version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""
_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
# A short-lived broker on a small machine: start quickly, and leave the cores to the gate.
_JVM = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")
_START_SECONDS = 120


class KafkaFailed(Exception):
    pass


def missing_program() -> str | None:
    """What must be installed before a broker can start. Maven is needed only once."""
    needed = ["java"] if _jars().exists() else ["java", "mvn"]
    return next((program for program in needed if not shutil.which(program)), None)


def fetch() -> Path:
    """The directory of Kafka's jars. It appears whole or not at all."""
    jars = _jars()
    jars.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{jars}.lock"):
        if not jars.exists():
            with tempfile.TemporaryDirectory(dir=jars.parent) as scratch:
                Path(scratch, "pom.xml").write_text(_POM)
                options = ["-B", "-q", "-DincludeScope=runtime", "-DoutputDirectory=jars"]
                _run("Maven could not fetch Kafka", ["mvn", *options, _COPY], Path(scratch))
                Path(scratch, "jars").rename(jars)
    return jars


class Broker:
    """Started at once, with a plain listener at `address`. It makes no topic unasked.

    `listeners` adds a listener on a free port for each protocol, such as SSL: see `addresses`.
    `settings` are laid over server.properties, and `formatting` goes to `kafka-storage format`.
    """

    def __init__(
        self,
        port: int | None = None,
        *,
        listeners: Sequence[str] = (),
        settings: Mapping[str, object] = {},
        formatting: Sequence[str] = (),
    ) -> None:
        self._java = ["java", *_JVM, "-cp", f"{fetch()}/*"]
        self._directory = Path(tempfile.mkdtemp(prefix="gatekeeper-kafka-"))
        self._process: subprocess.Popen[bytes] | None = None
        self.log = self._directory / "log"
        self.address = f"127.0.0.1:{port or free_port()}"
        self.addresses = {"PLAINTEXT": self.address}
        self.addresses |= {protocol: f"127.0.0.1:{free_port()}" for protocol in listeners}
        lines = [f"{key}={value}\n" for key, value in {**self._settings(), **settings}.items()]
        (self._directory / "server.properties").write_text("".join(lines))
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        storage = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", *formatting]
        try:
            command = [*self._java, *storage, "--config=server.properties"]
            _run("Kafka could not format its storage", command, self._directory)
            self.start()
        except BaseException:
            self.remove()
            raise

    def start(self) -> None:
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(
                [*self._java, "kafka.Kafka", "server.properties"],
                cwd=self._directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        deadline = time.monotonic() + _START_SECONDS
        while "Kafka Server started" not in (said := self.log.read_text(errors="replace")):
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise KafkaFailed(f"Kafka did not start. It needs Java 17.\n{said[-3000:]}")
            time.sleep(0.1)

    def stop(self) -> None:
        """As a crash would."""
        if self._process:
            self._process.kill()
            self._process.wait()

    def remove(self) -> None:
        self.stop()
        shutil.rmtree(self._directory)

    def _settings(self) -> dict[str, object]:
        controller = f"127.0.0.1:{free_port()}"
        listeners = ",".join(f"{name}://{address}" for name, address in self.addresses.items())
        protocols = ",".join(f"{name}:{name}" for name in self.addresses)
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": f"{protocols},CONTROLLER:PLAINTEXT",
            "log.dirs": "data",
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "log.cleaner.dedupe.buffer.size": 8 * 2**20,
        }


def create_topics(
    address: str, partitions: Mapping[str, int], settings: Mapping[str, str] = {}
) -> None:
    """Make each named topic with that many partitions."""

    async def create() -> None:
        topics = [NewTopic(t, n, 1, topic_configs=dict(settings)) for t, n in partitions.items()]
        admin = AIOKafkaAdminClient(bootstrap_servers=address)
        try:
            await admin.start()
            for topic, code, *_ in (await admin.create_topics(topics)).topic_errors:
                if code:
                    raise KafkaFailed(f"Kafka did not make {topic}: {for_code(code).__name__}.")
        finally:
            await admin.close()

    asyncio.run(create())


def _jars() -> Path:
    return cache() / f"kafka-{VERSION}"


def _run(failure: str, command: list[str], directory: Path) -> None:
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    if done.returncode:
        raise KafkaFailed(f"{failure}.\n{(done.stdout + done.stderr)[-3000:]}")
