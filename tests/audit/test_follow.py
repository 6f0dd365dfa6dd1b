import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from gatekeeper.audit import follow
from gatekeeper.audit.audit import Audit
from gatekeeper.audit.tail import Tail
from tests.audit.logs import as_csv, ndjson, page, payment
from tests.support.served import PATIENCE_SECONDS, eventually


def payments(*numbers):
    return [payment(f"p{n}", f"A-{n}") for n in numbers]


def append(name, text):
    with open(name, "a") as file:
        file.write(text)


class Following:
    def __init__(self, *names):
        self.audit = Audit({}, ())
        self._follower = follow.Follower(names, self.audit)
        self._thread = threading.Thread(target=self._follower.run, args=[self.audit.judge])

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._follower.stopping = True
        self._thread.join()

    def reads(self, events):
        eventually(lambda: self.audit.monitor.events == events, f"{events} events")


def test_a_file_that_comes_late_and_is_written_half_a_line_at_a_time():
    first, second = ndjson(payments(1)), ndjson(payments(2))
    with Following("later/app.log") as following:
        os.mkdir("later")
        append("later/app.log", first + second[:30])
        following.reads(1)
        append("later/app.log", second[30:])
        following.reads(2)

    assert following.audit.complete


def test_a_writer_that_goes_on_with_a_file_that_was_moved_away_is_still_heard():
    with open("app.log", "w", buffering=1) as old, Following("app.log") as following:
        old.write(as_csv(payments(1)))
        following.reads(1)
        os.rename("app.log", "policies/moved")
        append("app.log", as_csv(payments(2)))
        following.reads(2)
        old.write(as_csv(payments(3)).partition("\n")[2])
        following.reads(3)

    assert following.audit.complete


def test_a_file_that_is_emptied_and_grows_past_its_old_length_is_read_from_its_start():
    append("app.log", ndjson(payments(1, 2)))
    with Following("app.log") as following:
        following.reads(2)
        with open("app.log", "r+") as file:  # so that it is never seen to be shorter
            file.write(ndjson(payments(3, 4, 5)))
        following.reads(5)

    assert following.audit.complete


def test_a_truncation_leaves_no_half_line_with_a_reader_that_is_behind():
    append("app.log", ndjson(payments(1, 2, 3)))
    with open("app.log", "r+") as file:
        tail = Tail(file.fileno())
        read = tail.read(len(ndjson(payments(1))) + 30)
        file.truncate(0)

        assert read + tail.read() == ndjson(payments(1)).encode()
        assert tail.truncated


def test_a_writer_that_keeps_its_place_after_a_truncation():
    with open("app.log", "w", buffering=1) as file, Following("app.log") as following:
        file.write(ndjson(payments(1)))
        following.reads(1)
        os.truncate("app.log", 0)
        file.write(ndjson(payments(2)))
        following.reads(2)

    assert following.audit.complete


@pytest.mark.parametrize("copying", [False, True], ids=["rename", "copy-truncate"])
def test_no_line_is_lost_when_rotation_is_quicker_than_reading(copying):
    append("app.log.99", ndjson(payments("old")))
    append("app.log", ndjson(payments("first")))
    with Following("app.log") as following:
        following.reads(1)
        for n in range(20):
            append("app.log", ndjson(payments(*range(n * 10, n * 10 + 10))))
            (shutil.copy if copying else os.rename)("app.log", f"app.log.{n}")
            Path("app.log").write_text("")

    assert following.audit.tools["pay"].calls == 201


def test_new_files_in_a_directory_are_read_whatever_their_format(here):
    (here / "logs").mkdir()
    append("one.log", ndjson(payments(1)))
    with Following("logs", "one.log") as following:
        append("logs/README.md", "Logs")
        append("logs/two.json", json.dumps(payments(2), indent=1))
        (here / "logs/three.gz").write_bytes(gzip.compress(ndjson(payments(3)).encode()))
        following.reads(3)
        (here / "logs/two.json").write_text(json.dumps(payments(2, 4), indent=1))
        following.reads(4)

    assert following.audit.complete
    assert [each.file for each in following.audit.skipped] == ["logs/README.md"]


def test_more_files_than_can_be_open_take_turns(monkeypatch):
    monkeypatch.setattr(follow, "MOST_OPEN", 2)
    os.mkdir("logs")
    for n in range(3):
        append(f"logs/{n}", ndjson(payments(n)))
    with Following("logs") as following:
        following.reads(3)
        for n in range(9):
            append(f"logs/{n}", ndjson(payments(10 + n)))

    assert following.audit.monitor.events == 12


def start(*arguments):
    command = [sys.executable, "-m", "gatekeeper", "audit", "--policies", "policies", "--follow"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([*command, *arguments], text=True, **pipes)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_findings_and_withdrawals_are_told_as_they_happen_and_a_signal_gives_the_report(number):
    written, reviewed, approved = page(1, "PASS")
    append("app.log", ndjson([written, approved]))
    with start("app.log", "--json") as process:
        try:
            found = json.loads(process.stdout.readline())
            append("app.log", ndjson([reviewed]))
            withdrawn = json.loads(process.stdout.readline())
            append("app.log", ndjson(page(2, "FAIL")) + "{oops\n")
            process.send_signal(number)
            *told, report = map(json.loads, process.stdout)
            assert process.wait(PATIENCE_SECONDS) == 1
        finally:
            process.kill()

    assert (found["type"], found["finding"]["subject"]) == ("found", "page-1")
    assert (withdrawn["type"], withdrawn["finding"]["id"]) == ("withdrawn", found["finding"]["id"])
    assert sorted(line["type"] for line in told) == ["found", "problem"]
    assert [finding["subject"] for finding in report["findings"]] == ["page-2"]


def test_a_pipe_is_followed_until_it_ends():
    with start() as process:
        try:
            process.stdin.write(ndjson(page(1, "TIMEOUT")))
            process.stdin.flush()
            told = process.stdout.readline()
            process.stdin.close()
            rest = process.stdout.read()
            assert process.wait(PATIENCE_SECONDS) == 1
        finally:
            process.kill()

    assert told.startswith("Found: unreviewed, of site.publish")
    assert "stdin:2 legal reviewed TIMEOUT" in rest
    assert "1 finding in 1 incident" in rest
