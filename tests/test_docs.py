"""The README and the client's page work as they are written."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from gatekeeper.integrations._calls import flush
from gatekeeper.testing import TestGate
from tests.monitor.logs import Log
from tests.support.sizes import size

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def shell(script, directory):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", script],
        cwd=directory,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def starter(tmp_path_factory):
    directory = tmp_path_factory.mktemp("starter")
    _make, set_up, _on_call, _audit = blocks("README.md", "sh")  # CI runs the first block itself
    shell(set_up, directory)
    (directory / "agent.py").write_text(blocks("README.md", "python")[0])
    return directory


@pytest.fixture
def started(starter, tmp_path):
    return shutil.copytree(starter, tmp_path / "started")


def test_the_readmes_program_pays_once_and_then_its_person_stops_a_lookalike(started):
    policy = started / "policies/payments.yaml"
    assert "hold: 30s" in policy.read_text()
    policy.write_text(policy.read_text().replace("hold: 30s", size("hold: 1s", full="hold: 30s")))

    assert shell("python agent.py; python agent.py", started) == "Paying bob 500\n"

    program = started / "agent.py"
    program.write_text(program.read_text().replace("A-7", "A-8"))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "agent.py"], cwd=started, **pipes) as agent:
        try:
            [id_] = re.findall(r"ef_\w+", agent.stderr.readline())
            shown = shell(blocks("README.md", "sh")[2].replace("ID", id_), started)
            paid, error = agent.communicate(timeout=60)
        finally:
            agent.kill()

    assert "Pay bob 500" in shown
    assert "Intact" in shown
    assert paid == ""
    assert re.search(r"Refused: .*Paid by cheque", error)


def test_the_readmes_audit_drafts_a_policy_that_then_finds_a_double_payment(tmp_path):
    log = Log()
    log.pay()
    log.pay()
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/week.ndjson").write_text("\n".join(map(json.dumps, log)))

    shown = shell(blocks("README.md", "sh")[3].replace(" # exits", "|| echo exit $? #"), tmp_path)

    assert "Incident 1: duplicate, of payments.transfer" in shown
    assert shown.endswith("exit 1\n")


def test_the_readmes_policy_is_part_of_the_one_that_init_writes(started):
    quoted = yaml.safe_load(blocks("README.md", "yaml")[0])
    written = yaml.safe_load((started / "policies/payments.yaml").read_text())

    assert quoted.pop("rules")[0] in written["rules"]
    assert quoted.items() <= written.items()


def test_the_client_pages_example_passes_its_own_test(started):
    (started / "test_example.py").write_text("\n".join(blocks("docs/agents/client.md", "python")))

    assert "1 passed" in shell("python -m pytest -q test_example.py", started)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readmes_langchain_agent_is_held_and_then_pays(started):
    from langchain.agents import create_agent
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import InMemorySaver

    class Scripted(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    def pay(invoice: str, to: str, amount: int) -> None:
        """Pay an invoice."""
        paid.append(invoice)

    call = {"name": "pay", "args": {"invoice": "A-7", "to": "bob", "amount": 500}, "id": "c1"}
    model, paid = Scripted(messages=iter([AIMessage("", tool_calls=[call]), "Done."])), []
    names = {"create_agent": create_agent, "checkpointer": InMemorySaver()}
    exec(blocks("README.md", "python")[1], program := names | {"model": model, "pay": pay})
    thread = {"configurable": {"thread_id": "t"}}

    with TestGate(started / "gatekeeper.yaml") as test:
        test.attach(program["gate"])
        assert "__interrupt__" in program["agent"].invoke({"messages": ["Pay."]}, thread)
        assert paid == []
        test.advance(seconds=30)
        program["agent"].invoke(None, thread)
        flush(program["gate"])

    assert paid == ["A-7"]
