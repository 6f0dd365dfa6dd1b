"""A command, or the client, loads only what it needs. `make bench` has the times."""

import subprocess
import sys

import pytest

SERVER = {"fastapi", "starlette", "uvicorn", "jinja2", "gatekeeper.api", "gatekeeper.node"}
DATABASE = {"sqlalchemy", "alembic", "gatekeeper.gate"}
SLOW = SERVER | DATABASE | {"aiohttp", "pydantic", "cryptography", "cel_expr_python", "yaml"}
LIST_MODULES = "import atexit, sys; atexit.register(lambda: print(*sys.modules));"


def loaded_by(program, *arguments, cwd=None):
    command = [sys.executable, "-c", LIST_MODULES + program, *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def loaded_by_command(*arguments, cwd=None):
    return loaded_by("from gatekeeper.__main__ import main; main()", *arguments, cwd=cwd)


def test_the_client_loads_no_server_and_no_command():
    loaded = loaded_by("from gatekeeper import *; Client(token='t').guard('pay')(lambda: None)")

    assert "gatekeeper.client.remote" in loaded
    assert loaded & (SLOW | {"typer", "rich"}) == set()


def test_help_loads_no_command():
    loaded = loaded_by_command("--help")

    assert "gatekeeper.cli.commands" in loaded
    assert [name for name in loaded if name.startswith("gatekeeper.cli.commands.")] == []
    assert loaded & (SLOW | {"asyncio", "msgspec", "rich"}) == set()


def test_no_command_loads_anything_slow_before_it_runs():
    program = (
        "import typer, gatekeeper.cli as c; [*typer.main.get_command(c.app).commands.values()]"
    )

    loaded = loaded_by(program)

    assert "gatekeeper.cli.commands.serve" in loaded
    assert loaded & SLOW <= {"pydantic"}  # with which Typer reads a command's arguments


@pytest.mark.parametrize(
    ("command", "spared"),
    [
        (["audit", "log.json"], SERVER | DATABASE | {"aiohttp"}),
        (["token", "list"], SERVER | {"aiohttp"}),
    ],
)
def test_a_command_leaves_out_what_it_does_not_use(tmp_path, command, spared):
    (tmp_path / "gatekeeper.yaml").write_text("fallback: []")
    (tmp_path / "log.json").write_text('{"id": 1, "time": "2026-03-02T10:14:05Z", "type": "note"}')

    assert loaded_by_command(*command, cwd=tmp_path) & spared == set()
