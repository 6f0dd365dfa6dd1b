import os

import pytest

from stack import kafka, postgres
from tests.support.kafka import Topics, Worker, shared_broker

OUTPUTS = ("decisions", "findings", "dead_letters")
BILLING = {"agents": ["billing"]}


@pytest.fixture(scope="session")
def broker_files(tmp_path_factory):
    """Under xdist, a directory that every process of the run sees."""
    own = tmp_path_factory.getbasetemp()
    return (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "broker"


@pytest.fixture(scope="session")
def broker(broker_files):
    if program := kafka.missing_program():
        missing = pytest.fail if os.environ.get("REQUIRE_SERVICES") else pytest.skip
        missing(f"Kafka needs {program}, which was not found")
    with shared_broker(broker_files) as addresses:
        yield addresses


@pytest.fixture
def topics(broker):
    return Topics(broker["PLAINTEXT"])


@pytest.fixture
def own_cluster(cluster):
    """One that a test may crash."""
    own = postgres.Cluster(postgres.find_programs())
    yield own
    own.remove()


@pytest.fixture
def new_worker(tmp_path, bank):
    """Makes workers that are not yet started. They pay at once, unless told otherwise."""
    made = []

    def new(*policies, kafka, database=f"sqlite:///{tmp_path}/gate.db", **policy):
        directory = tmp_path / f"gate-{len(made)}"
        policy = {"hold": "0s"} | policy
        made.append(Worker(directory, database, bank, *policies, kafka=kafka, **policy))
        return made[-1]

    yield new
    for worker in made:
        worker.kill()
        if worker.process:
            print(worker.output)
            assert "Traceback" not in worker.output
