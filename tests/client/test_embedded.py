"""The gate in the agent's own process, on the real clock."""

import asyncio
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from gatekeeper import AsyncClient, BadInput, Client, GatekeeperError, Refused
from tests.support.served import eventually
from tests.support.setup import PAYMENTS, write_configuration

ACTION = "payments.transfer"


def run_python(script, directory):
    command = [sys.executable, "-W", "error", "-c", textwrap.dedent(script)]
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


@pytest.fixture
def sending(tmp_path, bank):
    destinations = {"bank": {"type": "http", "url": bank.url}}
    return write_configuration(tmp_path, [PAYMENTS | {"hold": "300ms"}], destinations=destinations)


def test_with_a_destination_the_gate_sends_and_the_function_never_runs(sending, bank):
    with Client.embedded(sending, name="billing") as agent:
        result = agent.guard(ACTION)(lambda invoice, amount: 1 / 0)("A-7", 500)

    assert result["id"].startswith("tr_")
    assert bank.payments == [("A-7", 500)]


def test_many_short_waits_add_up_to_a_window(sending, bank):
    async def main():
        async with AsyncClient.embedded(sending, name="billing") as agent:
            effect = await agent.request(ACTION, {"invoice": "A-7", "amount": 500})
            for _ in range(600):
                if (await agent.wait(effect.id, timeout=0.05)).state == "delivered":
                    break

    asyncio.run(main())

    assert bank.payments == [("A-7", 500)]


def test_a_stop_from_another_opener_of_the_file_ends_the_wait(config):
    (other := config.with_name("other.yaml")).write_text(f"{config.read_text()}listen: 127.0.0.1:1")
    with (
        Client.embedded(config, name="billing") as agent,
        Client.embedded(other, name="dana", role="approver") as dana,
        ThreadPoolExecutor() as pool,
    ):
        effect = agent.request(ACTION, {"invoice": "A-7"})
        call = pool.submit(agent.guard(ACTION, wait=60)(lambda invoice: "paid"), "A-7")
        dana.stop(effect.id)

        with pytest.raises(Refused):
            call.result(timeout=30)


def test_a_mistake_in_the_configuration_is_raised_where_the_client_is_made(tmp_path):
    with pytest.raises(BadInput, match="gatekeeper init"):
        Client.embedded(tmp_path / "gatekeeper.yaml", name="billing")


def test_a_script_that_never_closes_its_client_exits_cleanly_and_remembers(tmp_path):
    write_configuration(tmp_path, [PAYMENTS | {"destination": "caller", "hold": "0s"}])
    script = """
        from gatekeeper import Client
        gate = Client.embedded(name="billing")
        gate.guard("payments.transfer")(lambda invoice: print("paid"))("A-7")
    """

    assert run_python(script, tmp_path) + run_python(script, tmp_path) == ["paid"]


def test_forked_workers_share_a_client_that_was_made_before_the_fork(tmp_path):
    write_configuration(tmp_path, [PAYMENTS | {"destination": "caller", "hold": "0s"}])
    script = """
        import multiprocessing
        from gatekeeper import Client
        gate = Client.embedded(name="billing")
        pay = gate.guard("payments.transfer")(lambda invoice: print("paid", flush=True))
        fork = multiprocessing.get_context("fork")
        workers = [fork.Process(target=pay, args=["A-7"]) for _ in range(3)]
        [worker.start() for worker in workers]
        [worker.join() for worker in workers]
    """

    assert run_python(script, tmp_path) == ["paid"]


def test_importing_the_client_loads_no_server(tmp_path):
    loaded = run_python(
        "import sys, gatekeeper; gatekeeper.Client(); print(*sys.modules)", tmp_path
    )

    assert "gatekeeper.client.guard" in loaded
    assert not {"sqlalchemy", "starlette", "pydantic", "cel_expr_python"} & set(loaded)


def test_a_call_in_a_thread_that_outlives_the_main_one_still_gives_its_receipt(tmp_path):
    config = write_configuration(tmp_path, [PAYMENTS | {"destination": "caller", "hold": "0s"}])
    script = """
        import threading
        from gatekeeper import Client
        gate, acting = Client.embedded(name="billing"), threading.Event()

        @gate.guard("payments.transfer")
        def pay(invoice):
            acting.set()
            threading.main_thread().join()

        threading.Thread(target=pay, args=["A-7"]).start()
        acting.wait()
    """
    run_python(script, tmp_path)

    with Client.embedded(config, name="billing") as agent:
        assert [effect.state for effect in agent.list()] == ["delivered"]


def node_of(client):
    client.list()
    return client._session.backend._node


@pytest.mark.parametrize("shared", [False, True])
def test_closing_a_client_ends_its_waits_and_no_other_clients(config, shared):
    agent, other = (Client.embedded(config, name=name) for name in ("billing", "support"))
    effect = agent.request(ACTION, {"invoice": "A-7"})
    assert not shared or node_of(other) is node_of(agent)
    with ThreadPoolExecutor() as pool, other:
        waiting = pool.submit(agent.wait, effect.id, 60)
        eventually(lambda: agent._session.backend._node.gate.waiters._watches)
        agent.close()

        with pytest.raises(GatekeeperError, match="closed"):
            waiting.result(timeout=10)
        assert other.request(ACTION, {"invoice": "A-7"}).duplicate


def test_a_later_client_gets_the_files_as_they_are_now(config, tmp_path):
    with Client.embedded(config, name="billing") as first:
        assert first.request(ACTION, {"invoice": "A-7"}).state == "held"

        write_configuration(tmp_path, [PAYMENTS | {"destination": "caller", "hold": "0s"}])
        with Client.embedded(config, name="billing") as edited:
            assert edited.request(ACTION, {"invoice": "A-8"}).state == "ready"

            for file in tmp_path.glob("gatekeeper.db*"):
                file.unlink()
            with Client.embedded(config, name="billing") as afresh:
                assert afresh.list() == []


@pytest.mark.parametrize("database", ["gate.db", "sqlite:///gate"])
def test_a_database_given_in_place_of_the_configuration_is_explained(database):
    with pytest.raises(BadInput, match="give the configuration"):
        Client.embedded(database, name="billing")
