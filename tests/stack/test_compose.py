"""docker-compose.yml, as the real docker-compose reads it. No container is started."""

import os
import re
import shutil
import subprocess

import pytest
import yaml

from gatekeeper.config.load import load
from stack import kafka
from tests.stack.needs import program
from tests.support.served import ROOT

SECRETS = ["POSTGRES_PASSWORD", "GRAFANA_PASSWORD", "GRAFANA_SECRET_KEY"]
NODES = ["gate", "worker-1", "worker-2"]
ONE_SHOTS = {"topics", "metrics-token"}


def make_secrets(directory):
    subprocess.run(["make", "-s", "-f", ROOT / "Makefile", ".env"], cwd=directory, check=True)
    return directory / ".env"


def compose(env_file):
    return subprocess.run(
        [program("docker-compose"), "--env-file", env_file, "config"],
        cwd=ROOT,
        env={name: value for name, value in os.environ.items() if name not in SECRETS},
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    done = compose(make_secrets(tmp_path_factory.mktemp("secrets")))
    assert (done.returncode, done.stderr) == (0, "")
    return yaml.safe_load(done.stdout)["services"]


@pytest.mark.parametrize("secret", SECRETS)
def test_no_secret_has_a_default(secret, tmp_path):
    env = make_secrets(tmp_path)
    env.write_text(re.sub(rf"{secret}=\w+", "", env.read_text()))

    done = compose(env)

    assert done.returncode != 0
    assert secret in done.stderr
    assert "make .env" in done.stderr


def test_secrets_are_private_random_and_never_replaced(tmp_path):
    first = shutil.copy(make_secrets(tmp_path), tmp_path / "first")

    assert make_secrets(tmp_path).read_text() == first.read_text()
    assert first.stat().st_mode & 0o077 == 0
    assert len(set(re.findall(r"=(\w{48})\n", first.read_text()))) == len(SECRETS)


def test_each_service_is_pinned_checked_and_only_on_loopback(services):
    assert services.keys() == {"kafka", "postgres", "prometheus", "grafana", *NODES, *ONE_SHOTS}
    for name, service in services.items():
        assert "build" in service or re.fullmatch(r"(\w+/)?\w+:v?\d+\.\d+.*", service["image"])
        assert name in ONE_SHOTS or service["healthcheck"]["test"]
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}
        for other, wait in service.get("depends_on", {}).items():
            ready = "service_completed_successfully" if other in ONE_SHOTS else "service_healthy"
            assert wait["condition"] == ready
        for volume in service.get("volumes", []):
            assert volume["type"] == "volume" or os.path.exists(volume["source"])
    assert services["kafka"]["image"].endswith(kafka.VERSION)


def test_the_nodes_load_their_configuration_and_its_topics_are_made(services, monkeypatch):
    for name, value in services["gate"]["environment"].items():
        monkeypatch.setenv(name, value)

    settings = load(ROOT / "stack/gate/gatekeeper.yaml").settings

    made = services["topics"]["environment"]["TOPICS"].split()
    assert made == [*settings.kafka.topics, *settings.kafka.outputs]
    assert (
        settings.kafka.brokers[0] in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    )
    for node in NODES:
        volumes = {volume["target"]: volume["source"] for volume in services[node]["volumes"]}
        assert volumes[str(settings.signing_key.parent)] == "signing-key"


def test_prometheus_scrapes_each_node_where_it_listens(services):
    groups = yaml.safe_load((ROOT / "stack/prometheus/targets.yml").read_text())

    listening = [services[node]["command"][-1].replace("0.0.0.0", node) for node in NODES]
    assert [target for group in groups for target in group["targets"]] == listening
