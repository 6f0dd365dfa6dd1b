"""Each `$` line of the tutorial is run, and prints what the page says that it does."""

import os
import re
import runpy
import shlex
import signal
import sys
from functools import partial

import yaml

from gatekeeper.drill.forks import Fork
from tests.support.forked import Forked
from tests.support.postgres import free_port
from tests.support.served import PATIENCE_SECONDS, eventually
from tests.test_docs import blocks

PAGE = "docs/tutorial.md"
ID = r"ef_[0-9a-f]+"


def run_script(words):
    sys.argv = words
    runpy.run_path(words[0], run_name="__main__")


def start(command, directory, output):
    program, *words = shlex.split(command)
    output.write_text("")
    where = {"cwd": directory, "env": os.environ, "stdout": output, "stderr": output}
    if program == "python":
        return Fork(partial(run_script, words), **where)
    return Forked([program, *words], **where)


def matching(shown, printed):
    """`...` is any text, but for a payment. An id that is new to the page is captured."""
    pattern = re.escape(" ".join(shown.split()))
    pattern = re.sub(r"(\\ )?\\\.\\\.\\\.(\\ )?", "(?:(?!BANK).)*", pattern)
    pattern = re.sub(rf"show\\ ({ID})", rf"show\\ (?P<\1>{ID})", pattern)
    return re.fullmatch(pattern, " ".join(printed.split()))


def test_the_tutorial_word_for_word(tmp_path):
    (directory := tmp_path / "tutorial").mkdir()
    (directory / "agent.py").write_text(blocks(PAGE, "python")[0])
    output, config = tmp_path / "output", directory / "gatekeeper.yaml"
    *steps, serving = re.split(r"^\$ ", "".join(blocks(PAGE, "console")), flags=re.MULTILINE)[1:]
    ours = {"8470": str(free_port())}  # and each of the page's ids, once it is known

    def in_our_words(step):
        return re.sub(rf"{ID}|8470", lambda found: ours.get(found[0], found[0]), step)

    for step in steps:
        command, shown = in_our_words(step).split("\n", 1)
        assert start(command, directory, output).wait(PATIENCE_SECONDS) == 0, output.read_text()
        match = matching(shown, output.read_text())
        assert match, f"$ {command}\n{output.read_text()}"
        ours |= match.groupdict()
        if command == "gatekeeper init":
            config.write_text(in_our_words(config.read_text()))

    command, shown = in_our_words(serving).split("\n", 1)
    gate = start(command, directory, output)
    try:
        eventually(lambda: matching(shown, output.read_text()))
        gate.send_signal(signal.SIGINT)
        assert gate.wait(PATIENCE_SECONDS) == 0
    finally:
        gate.kill()

    quoted = yaml.safe_load(blocks(PAGE, "yaml")[0])
    written = yaml.safe_load((directory / "policies/payments.yaml").read_text())
    assert quoted.pop("rules")[0] in written["rules"]
    assert quoted.items() <= written.items()
