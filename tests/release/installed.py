"""Uses an installed Gatekeeper as a newcomer would. `.ci/release` runs it, with no test tools."""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import gatekeeper

SOURCE = Path(__file__).parents[2].absolute()
COMMAND = Path(sys.executable).with_name("gatekeeper")
PATIENCE_SECONDS = 180
# Raise these only on purpose. docs/reference/compatibility.md says what the base is for.
MOST_PACKAGES, MOST_MEGABYTES = 50, 160


def run(*arguments, exits=0):
    done = subprocess.run(
        [COMMAND, *arguments], capture_output=True, text=True, timeout=PATIENCE_SECONDS
    )
    assert done.returncode == exits, f"{arguments}: {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def eventually(answer, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := answer()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.1)
    return found


def get(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


@contextmanager
def running(command):
    """Gives its URL. It must end well on SIGTERM."""
    said = Path(f"{command}.log")

    def url():
        assert node.poll() is None, said.read_text()
        return re.findall(r"Listening on (http://[\d.:]+)", said.read_text())

    with said.open("w") as log:
        node = subprocess.Popen([COMMAND, command, "--listen", "127.0.0.1:0"], stderr=log)
    try:
        yield eventually(url, command)[0]
        node.terminate()
        assert node.wait(PATIENCE_SECONDS) == 0, said.read_text()
    finally:
        node.kill()


def files_in(directory, under):
    """With their contents. `os.walk` follows the link to streams/, and `rglob` would not."""
    return {
        (under / path.relative_to(directory)).as_posix(): path.read_bytes()
        for parent, _, names in os.walk(directory, followlinks=True)
        for path in (Path(parent, name) for name in names)
    }


def it_holds_the_whole_package_and_nothing_else():
    ours = metadata.distribution("rewind-gatekeeper")
    package = Path("gatekeeper")
    wanted = files_in(SOURCE / package, package) | files_in(SOURCE / "policies", package / "packs")
    installed = {
        file.as_posix(): file.read_binary()
        for file in ours.files
        if not re.search(r"\.dist-info/|\.pyc$|bin/gatekeeper$", file.as_posix())
    }

    assert Path(gatekeeper.__file__).is_relative_to(sys.prefix)
    assert {"gatekeeper/py.typed", "gatekeeper/streams/app.py"} <= wanted.keys()
    assert installed == wanted, {name for name, _ in installed.items() ^ wanted.items()}
    assert ours.metadata["License-Expression"] == "Apache-2.0"
    assert "Apache License" in ours.read_text("licenses/LICENSE")
    assert run("--version").stdout.strip() == ours.version


def the_base_is_small():
    packages = list(metadata.distributions())
    megabytes = sum(file.size or 0 for package in packages for file in package.files) / 1e6

    print(f"  {len(packages)} packages, {megabytes:.0f} MB before compiling")
    assert len(packages) <= MOST_PACKAGES
    assert megabytes <= MOST_MEGABYTES


def the_demo_tells_its_story():
    assert json.loads(run("demo", "--json").stdout)["ok"]


def a_pack_is_copied_and_passes_its_cases():
    run("init", "--pack", "payments")

    assert json.loads(run("check", "--json").stdout)["cases"]["passed"] > 0
    assert run("schema", "policy").stdout == (SOURCE / "schemas/policy.schema.json").read_text()


def a_served_gate_holds_a_payment_and_has_its_console():
    run("init")
    token = run("token", "create", "billing", "--role", "agent").stdout

    with running("serve") as url, gatekeeper.Client(url, token) as gate:
        payment = {"invoice": "A-7", "to": "bob", "amount": 5000}
        assert gate.request("payments.transfer", payment, run="r").state == "held"
        status, page = get(f"{url}/console/sign-in")
        assert status == 200
        assert get(url + re.findall(r'href="(/[^"]+\.css[^"]*)"', page)[0])[0] == 200


def an_audit_finds_a_double_payment():
    run("init")
    paid = {"type": "executed", "action": "payments.transfer", "args": {"invoice": "A-7"}}
    events = [paid | {"id": n, "time": f"2026-03-02T10:0{n}:00Z", "outcome": "ok"} for n in (1, 2)]
    Path("log.json").write_text(json.dumps(events))

    found = json.loads(run("audit", "log.json", "--json", exits=1).stdout)["findings"]

    assert [finding["check"] for finding in found] == ["duplicate"]


def what_needs_an_extra_names_it():
    Path("gatekeeper.yaml").write_text("database: postgresql://127.0.0.1/unreached")

    assert "`kafka` extra" in run("worker", exits=2).stderr
    assert "`mcp` extra" in run("mcp", "--", "true", exits=2).stderr
    assert "`postgres` extra" in run("list", exits=2).stderr


def with_kafka(brokers):
    run("init")
    name = f"release-{uuid.uuid4().hex}"
    topics = {key: f"{name}.{key}" for key in ("decisions", "findings", "dead_letters")}
    kafka = {"brokers": brokers, "group": name, "topics": {name: {"agents": "billing"}}} | topics
    with Path("gatekeeper.yaml").open("a") as config:
        config.write(f"kafka: {json.dumps(kafka)}\n")
    return [name, *topics.values()]


def a_worker_with_no_broker_serves_and_says_that_it_is_not_ready():
    with socket.socket() as refusing:  # bound and not listening, so the port is nobody else's
        refusing.bind(("127.0.0.1", 0))
        with_kafka(f"127.0.0.1:{refusing.getsockname()[1]}")
        with running("worker") as url:
            assert get(f"{url}/healthz")[0] == 200
            status, why = get(f"{url}/readyz")

    assert (status, "Kafka" in why) == (503, True), why


def a_worker_holds_a_payment_that_is_requested_through_kafka():
    from aiokafka import AIOKafkaProducer
    from aiokafka.admin import AIOKafkaAdminClient, NewTopic

    brokers = os.environ["KAFKA_BROKERS"]
    topics = with_kafka(brokers)
    event = {"id": 1, "time": datetime.now(UTC).isoformat(), "type": "requested", "run": "r"}
    event |= {"agent": "billing", "action": "payments.transfer"}
    event["args"] = {"invoice": "A-7", "to": "bob", "amount": 5000}

    async def request():
        admin = AIOKafkaAdminClient(bootstrap_servers=brokers)
        await admin.start()
        await admin.create_topics([NewTopic(topic, 1, 1) for topic in topics])
        await admin.close()
        async with AIOKafkaProducer(bootstrap_servers=brokers) as producer:
            await producer.send_and_wait(topics[0], json.dumps(event).encode())

    asyncio.run(request())
    token = run("token", "create", "oncall", "--role", "approver").stdout
    with running("worker") as url, gatekeeper.Client(url, token) as gate:
        [effect] = eventually(gate.list, "the effect")

    assert (effect.state, effect.args) == ("held", event["args"])


CHECKS = {
    "base": [
        it_holds_the_whole_package_and_nothing_else,
        the_base_is_small,
        the_demo_tells_its_story,
        a_pack_is_copied_and_passes_its_cases,
        a_served_gate_holds_a_payment_and_has_its_console,
        an_audit_finds_a_double_payment,
        what_needs_an_extra_names_it,
    ],
    "kafka": [a_worker_with_no_broker_serves_and_says_that_it_is_not_ready],
}
if os.environ.get("KAFKA_BROKERS"):
    CHECKS["kafka"].append(a_worker_holds_a_payment_that_is_requested_through_kafka)

if __name__ == "__main__":
    for check in CHECKS[sys.argv[1]]:
        with tempfile.TemporaryDirectory() as directory:
            os.chdir(directory)
            check()
        print(f"  ok: {check.__name__.replace('_', ' ')}", flush=True)
