import gzip
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from tests.audit.logs import as_csv, audit, event, ndjson, outage, page, payment


def checked(text, *more):
    Path("log").write_text(text)
    return audit("log", "--policies", "policies", *more)


def test_the_report_leads_with_the_verdict_and_proves_each_finding(here):
    done = checked(ndjson(outage()))

    assert (done.code, done.err) == (1, "")
    assert done.out.startswith("8 findings in 1 incident")
    assert "8 of 16 (50%)" in done.out
    assert "2026-05-04 09:04:10 to 09:20:10 UTC, 16m (960 s)" in done.out
    assert "08:55:00  ci deployed: Shorter timeouts" in done.out
    assert "log:15 legal reviewed TIMEOUT" in done.out
    assert "log:16 editor approved" in done.out
    assert "3 more findings: see --all" in done.out
    assert max(map(len, done.out.splitlines())) <= 80
    assert sorted(os.listdir(here)) == ["log", "policies"]


def test_all_shows_each_finding_under_its_own_incident():
    after = [step for n in range(30, 32) for step in page(n, "FAIL")]

    done = checked(ndjson([*outage(), *after]), "--all")

    first, second = (part.partition("Findings")[2] for part in done.out.split("Incident 2"))
    assert (first.count("was approved"), second.count("was approved")) == (8, 2)
    assert "page-30" in second
    assert "and not contained" in done.words
    assert "see --all" not in done.out


def test_findings_are_the_same_however_the_events_were_filed(here):
    events = [*outage(), payment("p1", "A-7"), payment("p2", "A-7")]
    plain = checked(ndjson(events), "--json")
    shuffled = random.Random(3).sample(events, len(events))
    (here / "parts/deeper").mkdir(parents=True)
    (here / "parts/a.csv").write_text(as_csv(shuffled[::2]))
    (here / "parts/deeper/b.gz").write_bytes(gzip.compress(ndjson(shuffled[1::2]).encode()))

    for other in (
        checked(ndjson(shuffled), "--json"),
        checked(ndjson(events * 2), "--json"),
        audit("parts", "--policies", "policies", "--json"),
        audit("--policies", "policies", "--json", stdin=gzip.compress(as_csv(events).encode())),
    ):
        for key in ("events", "findings", "incidents", "tools", "complete"):
            assert other[key] == plain[key]
    [twice] = [found for found in plain["findings"] if found["check"] == "duplicate"]
    assert [place["line"] for place in plain["locations"][twice["id"]]] == [63, 64]


def test_tools_are_counted_once_for_each_call():
    search = payment("s", "", action="search", args={"q": "x", "page": 2}, outcome="error")

    done = checked(ndjson([payment("p", "A-7"), search, search]), "--json")

    assert done.code == 0
    assert [list(tool.values()) for tool in done["tools"]] == [
        ["pay", 1, 0, True, ["invoice"]],
        ["search", 1, 1, False, ["page", "q"]],
    ]


@pytest.mark.parametrize("bad", ["{oops\n", ndjson([payment("x", None, args={})])])
def test_a_log_that_was_partly_understood_never_passes_as_clean(bad):
    text = ndjson([payment("p1", "A-7")]) + bad

    unsure, readable = checked(text, "--json"), checked(text)
    found = checked(text + ndjson([payment("p2", "A-7")]))

    assert (unsure.code, unsure["complete"]) == (2, False)
    assert [(p["file"], p["line"]) for p in unsure["problems"]] == [("log", 2)]
    assert readable.out.startswith("No verdict")
    assert found.code == 1
    assert "There may be more" in found.out
    assert "log:2: " in found.out


def test_no_event_is_no_verdict():
    done = checked("")

    assert done.code == 2
    assert done.out.startswith("No verdict: no event was read")


def test_with_no_policies_it_lists_the_tools_and_says_what_did_not_run():
    done = audit("-", stdin=ndjson([payment("p1", "A-7"), payment("p2", "A-7")]).encode())

    assert done.code == 0
    assert "most checks did not run" in done.out.splitlines()[0]
    assert "2 0 no pay (invoice)" in done.words
    assert "duplicate, retried_judgement, budget and burst: no policies" in done.words


def test_policies_that_match_nothing_are_pointed_out():
    done = checked(ndjson([payment("p", "A-7", action="site_publish")]))

    assert "No policy matches any action" in done.out
    assert 'A policy is for "site.publish". Did you mean "site_publish"?' in done.out


def test_a_directory_is_read_but_for_what_is_named_as_passed_over(here):
    (here / "logs/.git").mkdir(parents=True)
    for name in ("README.md", "LICENSE", "pay.yaml", ".old.ndjson", ".git/HEAD"):
        (here / "logs" / name).write_text("Not for reading\n")
    for number, name in enumerate(["b.txt", "a", "readme.ndjson"]):
        (here / "logs" / name).write_text(ndjson([payment(name, number)]))
    os.mkfifo(here / "logs/pipe")
    (here / "logs/up").symlink_to(".")

    done = audit("logs", "--json")
    (here / "logs/notes.txt").write_text("It might be a log\n")
    (here / "logs/gone").symlink_to("nowhere")
    doubtful = audit("logs", "--json")

    assert (done.code, done["events"]) == (0, 3)
    passed_over = [Path(each["file"]).name for each in done["skipped"]]
    assert passed_over == [".git", ".old.ndjson", "LICENSE", "README.md", "pay.yaml", "pipe"]
    assert doubtful.code == 2
    assert {p["file"] for p in doubtful["problems"]} == {"logs/gone", "logs/notes.txt"}
    assert audit("logs/.old.ndjson").code == 2


def test_a_mistyped_path_is_refused_before_any_work():
    done = audit("policies", "lgos")

    assert (done.code, done.out) == (2, "")
    assert done.err == "lgos: there is no such file. Check the path.\n"


def test_the_configuration_gives_policies_and_formats_and_needs_no_secret(here):
    (here / "gatekeeper.yaml").write_text(
        "database: ${NOT_SET}\n"
        "formats: [{name: ours, fields: {id: n, time: at, action: tool, args: input},"
        " constants: {type: executed}}]\n"
    )
    call = {"at": "2026-05-04T08:00:00Z", "tool": "pay", "input": {"invoice": 7}}
    (here / "log").write_text(ndjson([call | {"n": 1}, call | {"n": 2}]))

    done = audit("log", "--json")
    (here / "policies").rename("elsewhere")

    assert [found["check"] for found in done["findings"]] == ["duplicate"]
    assert audit("log").code == 0
    assert audit("log", "--policies", "elsewhere").code == 1
    assert "no such file" in audit("log", "--config", "other.yaml").err


@pytest.mark.parametrize("form", ["--all", "--json"])
def test_nothing_in_a_log_or_its_name_drives_the_terminal(here, form):
    evil = "\x1b[2J\r\n\x9b\u202e"
    events = [payment(f"{n}{evil}.", "A-7", agent=evil, run=evil) for n in (1, 2)]
    events += [payment("t", "", action=evil, args={evil: 1}), event("d", "08:00:00", evil)]
    (here / "logs").mkdir()
    (here / "logs" / f"{evil}\udcff").write_text(ndjson(events) + evil)
    (here / "logs" / f".{evil}\udcff").touch()

    done = audit("logs", "--policies", "policies", "--draft", "drafts", form)

    assert done.code == 1
    assert (done.out + done.err).replace("\n", "").isprintable()


def test_a_closed_pipe_is_quiet_and_changes_no_verdict(here):
    (here / "log").write_text(ndjson([payment("p", "A-7")]))
    reading, writing = os.pipe()
    os.close(reading)

    command = [sys.executable, "-m", "gatekeeper", "audit", "log"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)

    assert (done.returncode, done.stderr) == (0, b"")
