"""Whatever goes wrong, a call that was released and would otherwise run is blocked."""

import json
import signal
import socket
import subprocess
import sys

import pytest

from gatekeeper import State


def test_bad_input_a_bad_set_up_or_a_broken_install_blocks(agent, tmp_path):
    call = agent.released() | {"hook_event_name": "PreToolUse"}
    (tmp_path / "msgspec.py").write_text("import a_missing_module")
    (tmp_path / "file").touch()
    (tmp_path / "quits").mkdir()
    (tmp_path / "quits/msgspec.py").write_text("raise SystemExit(0)")
    raw = json.dumps(call).encode()
    mishaps = [
        ("The JSON is broken", b"", [], {}),
        ("not that of a Claude Code hook", b"null", [], {}),
        ("NaN is not", raw.replace(b'"command"', b'"n": NaN, "command"'), [], {}),
        ("needs session_id", call | {"tool_input": None}, [], {}),
        ('does not handle "BeforeTool"', call | {"hook_event_name": "BeforeTool"}, [], {}),
        ("command line is wrong", call, ["--wait=soon"], {}),
        ("Set GATEKEEPER_TOKEN", call, [], {"GATEKEEPER_TOKEN": ""}),
        ("token", call, [], {"GATEKEEPER_TOKEN": "gk_wrong"}),
        ("cannot be reached", call, [], {"GATEKEEPER_URL": "http://127.0.0.1:1"}),
        ("cannot import a_missing_module", call, [], {"PYTHONPATH": str(tmp_path)}),
        ("raised SystemExit", call, [], {"PYTHONPATH": str(tmp_path / "quits")}),
        ("cannot write in", call, [], {"XDG_STATE_HOME": str(tmp_path / "file")}),
    ]

    for why, given, words, env in mishaps:
        assert why in (agent.end(agent.begin(given, *words, **env)) or "it was let through")

    assert agent.effect.state is State.READY  # the claim that could not be kept was handed back
    assert agent.before(call) is None


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGXCPU])
def test_a_signal_blocks(agent, number):
    hook = agent.waiting()

    hook.send_signal(number)

    assert number.name in agent.end(hook)


def test_a_signal_that_comes_while_it_answers_a_failure_blocks():
    unlucky = (
        "import signal; from gatekeeper.integrations._hook import guard;"
        "guard._block = lambda _: signal.raise_signal(signal.SIGTERM); guard.main(['--wait=soon'])"
    )

    assert subprocess.run([sys.executable, "-c", unlucky], capture_output=True).returncode == 2


@pytest.mark.parametrize("option", [["--config", "gate.yaml"], ["--config=gate.yaml"]])
def test_a_broken_install_blocks_whatever_stands_before_the_command(option, tmp_path):
    (tmp_path / "msgspec.py").write_text("import a_missing_module")
    command = [sys.executable, "-m", "gatekeeper", *option, "hook"]

    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert (done.returncode, "cannot import a_missing_module" in done.stderr) == (2, True)


def test_it_answers_in_its_own_time_though_the_gate_never_does(agent):
    hurried = (
        "from gatekeeper.integrations._hook import guard; guard.SPARE_SECONDS = 1;"
        "from gatekeeper.__main__ import main; main()"
    )
    call = json.dumps(agent.call() | {"hook_event_name": "PreToolUse"})
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = agent.env | {"GATEKEEPER_URL": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        command = [sys.executable, "-c", hurried, "hook", "--wait=0"]
        done = subprocess.run(command, input=call, env=env, capture_output=True, text=True)

    assert done.returncode == 2
    assert "ran out of time" in done.stderr


def test_it_starts_without_the_libraries_that_are_slow_to_import(agent):
    call = agent.call(tool="Read") | {"hook_event_name": "PreToolUse"}
    with agent.begin(call, PYTHONPROFILEIMPORTTIME="1") as hook:
        imported = {line.split("|")[-1].strip() for line in hook.stderr.read().decode().split("\n")}

    assert (hook.returncode, "msgspec" in imported) == (0, True)
    assert imported.isdisjoint({"aiohttp", "pydantic", "sqlalchemy", "rich", "yaml", "mcp"})
