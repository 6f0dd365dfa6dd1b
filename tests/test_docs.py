"""The manual's examples work as they are written, and all that it points to is there."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml

from gatekeeper.cli import app
from gatekeeper.integrations._calls import flush
from gatekeeper.testing import TestGate
from tests.monitor.logs import Log
from tests.support.sizes import size

ROOT = Path(__file__).parent.parent
PAGES = [
    page.relative_to(ROOT)
    for pattern in ("*.md", "docs/**/*.md", "dashboards/*.md", "policies/**/*.md")
    for page in sorted(ROOT.glob(pattern))
]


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
    shell("gatekeeper init", directory)
    return directory


@pytest.fixture
def started(starter, tmp_path):
    return shutil.copytree(starter, tmp_path / "started")


def test_the_readmes_program_pays_once_however_often_it_is_run(started):
    [_make] = blocks("README.md", "sh")  # CI runs this itself, and would not run a second
    [program] = blocks("README.md", "python")
    (started / "agent.py").write_text(program)
    policy = started / "policies/payments.yaml"
    assert "hold: 30s" in policy.read_text()
    policy.write_text(policy.read_text().replace("hold: 30s", size("hold: 1s", full="hold: 30s")))

    assert shell("python agent.py; python agent.py", started) == "Paying bob 500\n"


def test_the_audit_page_drafts_a_policy_that_then_finds_a_double_payment(tmp_path):
    log = Log()
    log.pay()
    log.pay()
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/week.ndjson").write_text("\n".join(map(json.dumps, log)))
    [commands] = blocks("docs/auditor/audit.md", "sh")

    shown = shell(commands.replace(" # exits", " || echo exit $? #"), tmp_path)

    assert "Incident 1: duplicate, of payments.transfer" in shown
    assert shown.endswith("exit 1\n")


def test_going_live_leaves_a_gate_that_pays_the_bank_itself(started):
    page = blocks("docs/platform/go-live.md", "yaml")
    for name, keys in zip(("gatekeeper.yaml", "policies/payments.yaml"), page, strict=True):
        file = started / name
        file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | yaml.safe_load(keys)))
    payment = {"invoice": "A-7", "to": "bob", "amount": 500}

    with TestGate(started / "gatekeeper.yaml") as test:
        test.client("billing").request("payments.transfer", payment)
        test.advance(minutes=4)
        assert test.received("bank") == []
        test.advance(minutes=1)
        assert test.received("bank") == [payment]


def test_the_client_pages_example_passes_its_own_test(started):
    (started / "test_example.py").write_text("\n".join(blocks("docs/agents/client.md", "python")))

    assert "1 passed" in shell("python -m pytest -q test_example.py", started)


def test_the_adapters_pages_langchain_agent_is_held_and_then_pays(started):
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
    [example] = blocks("docs/agents/adapters.md", "python")
    exec(example, program := names | {"model": model, "pay": pay})
    thread = {"configurable": {"thread_id": "t"}}

    with TestGate(started / "gatekeeper.yaml") as test:
        test.attach(program["gate"])
        assert "__interrupt__" in program["agent"].invoke({"messages": ["Pay."]}, thread)
        assert paid == []
        test.advance(seconds=30)
        program["agent"].invoke(None, thread)
        flush(program["gate"])

    assert paid == ["A-7"]


def prose(page):
    return re.sub(r"```.*?```", "", (ROOT / page).read_text(), flags=re.DOTALL)


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = ROOT / page.parent / (path or page.name)
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_every_link_leads_somewhere():
    links = [(p, link) for p in PAGES for link in re.findall(r"\]\((?!https?:)(.+?)\)", prose(p))]

    assert [f"{page}: {link}" for page, link in links if not leads_somewhere(page, link)] == []


def test_the_index_has_every_page():
    index = prose("docs/README.md") + "(README.md)"
    pages = [page.relative_to("docs") for page in PAGES if page.is_relative_to("docs")]

    assert [page for page in pages if f"({page})" not in index] == []


def test_every_file_that_a_contributor_is_sent_to_exists():
    text = prose("CONTRIBUTING.md") + prose("docs/explanation/architecture.md")
    files = re.findall(r"`(\w+/[\w/]+\.py)`", text)

    assert files
    assert [file for file in files if not (ROOT / "gatekeeper" / file).exists()] == []


def unknown_words(line):
    """The subcommand or flags of `gatekeeper LINE` that the command line does not have."""
    command, words = typer.main.get_command(app), line.partition(" -- ")[0].split()
    while words and hasattr(command, "get_command") and re.fullmatch(r"[a-z][a-z-]*", words[0]):
        if (command := command.get_command(typer.Context(command), name := words.pop(0))) is None:
            return [name]
    flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    return sorted(set(re.findall(r"--[a-z][a-z-]*", " ".join(words))) - flags - {"--help"})


def test_every_command_and_flag_that_the_manual_names_exists():
    named = r"(?:^|`|\$ )gatekeeper ([^`#|>\n]+)"
    lines = {
        line for p in PAGES for line in re.findall(named, (ROOT / p).read_text(), re.MULTILINE)
    }

    assert unknown_words("log verify --kye FILE") == ["--kye"]
    assert {line: words for line in lines if (words := unknown_words(line))} == {}
