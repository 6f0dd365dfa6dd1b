"""A file gives the same runs however it was saved, or says what is wrong with it."""

import gzip
import json

import pytest

from gatekeeper import BadInput
from gatekeeper.demo import transcript
from tests.demo.recordings import answer, asks, cancel, fates, play, run, tool_call, write
from tests.support.served import gatekeeper

RUN = run(cancel("Ré1"), cancel("R2", "Error: no"))
PRETTY = json.dumps([RUN, RUN], indent=1, ensure_ascii=False)


def read(tmp_path, raw):
    (tmp_path / "given").write_bytes(raw)
    return transcript.read(tmp_path / "given")


def cancelling(reservation, id_):
    return tool_call("cancel_reservation", {"reservation_id": reservation}, id_)


@pytest.mark.parametrize(
    "raw",
    [
        pytest.param(PRETTY.encode("utf-8-sig"), id="BOM"),
        pytest.param(PRETTY.replace("\n", "\r\n").encode(), id="CRLF"),
        pytest.param(gzip.compress(PRETTY.encode()), id="gzip"),
        pytest.param(PRETTY.encode("utf-16"), id="UTF-16"),
        pytest.param(PRETTY.encode("utf-16-be"), id="UTF-16 with no BOM"),
        pytest.param(f"{json.dumps(RUN)}\r\n\r\n{json.dumps(RUN)}\r\n".encode(), id="NDJSON"),
        pytest.param(json.dumps([RUN | {"reward": float("nan")}, RUN]).encode(), id="NaN score"),
        pytest.param(json.dumps([RUN | {"task_id": "7", "trial": 0.0}, RUN]).encode(), id="labels"),
    ],
)
def test_another_form_of_the_same_file(tmp_path, raw):
    assert read(tmp_path, raw) == read(tmp_path, PRETTY.encode())


def test_a_single_run_needs_no_array(tmp_path):
    (only,) = read(tmp_path, json.dumps(RUN).encode()).runs

    assert [(call.message, call.failed) for call in only.calls] == [(1, False), (3, True)]


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (b"", "no recorded run"),
        (b'{"runs": 3}', "no recorded run"),
        (b"[1, null]", "no recorded run"),
        (b'[\n{"traj": [', r"given:2: This is not JSON"),
        (b'{"traj": [], "traj": []}', "appears twice"),
        (b"\x1f\x8b\x08\xff", "damaged or cut off"),
        pytest.param(b"[" * 100_000, "nested deeper", id="deep"),
        pytest.param(b"1" * 10_000, "no recorded run", id="long"),
    ],
)
def test_a_file_that_cannot_be_read(tmp_path, raw, cause):
    with pytest.raises(BadInput, match=cause):
        read(tmp_path, raw)


def test_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(transcript, "FILE_BYTES", 100)
    with pytest.raises(BadInput, match="limit of 100 bytes"):
        read(tmp_path, PRETTY.encode())


@pytest.mark.parametrize(
    ("name", "cause"), [("missing", "No such file"), (".", "directory"), ("runs.json", "no calls")]
)
def test_the_command_exits_with_2_and_the_cause(tmp_path, name, cause):
    write(tmp_path, run())
    done = gatekeeper("demo", name, cwd=tmp_path)

    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("arguments", ['{"reservation_id": ', '{"reservation_id": NaN}', "[1]"])
def test_bad_arguments_are_reported_and_hide_nothing(tmp_path, arguments):
    bad = [asks(tool_call("cancel_reservation", arguments)), answer("done")]
    report = play(tmp_path, run(bad, cancel()))

    assert fates(report) == ["invalid", "released"]
    assert "message 1: the arguments" in report.problems[0]


@pytest.mark.parametrize(
    "bad",
    [
        [None],
        [answer("stray")],
        [asks(None), answer("done")],
        [asks({"function": {"name": 3}}), answer("done")],
        [{"role": "assistant", "tool_calls": "cancel"}],
        [{"role": "assistant", "content": [{"toolUse": {"name": "cancel_reservation"}}]}],
    ],
)
def test_a_bad_message_or_run_is_reported_and_hides_nothing(tmp_path, bad):
    report = play(tmp_path, "not a run", run(bad, cancel()))

    assert fates(report) == ["released"]
    assert [p.split(":")[0] for p in report.problems] == [
        "Run 1 was skipped",
        "Task 7, trial 0, message 1",
    ]


def test_a_call_with_no_result_is_in_doubt_and_takes_no_other_calls_result(tmp_path):
    report = play(tmp_path, run([asks(cancelling("R1", "call_1"))], cancel("R2"), cancel("R1")))

    assert fates(report) == ["released", "released", "deduplicated"]
    assert report.business == {"performed": 1, "refused": 0, "unknown": 1}
    assert "no result is recorded" in report.problems[0]


@pytest.mark.parametrize(
    ("ids", "answers", "results"),
    [
        ("aa", [answer("one", "a"), answer("two", "a")], ["one", "two"]),
        ("ab", [answer("two", "b"), answer("one", "a")], ["one", "two"]),
        ("ab", [answer("two", "b")], [None, "two"]),
        ("aa", [answer("whose?", "a")], [None, None]),
    ],
)
def test_parallel_calls(tmp_path, ids, answers, results):
    message = asks(cancelling("R1", ids[0]), cancelling("R2", ids[1]))
    (only,) = transcript.read(write(tmp_path, run([message, *answers]))).runs

    assert [call.result for call in only.calls] == results


def test_an_error_in_content_parts_is_still_an_error(tmp_path):
    report = play(tmp_path, run(cancel("R1", [{"type": "text", "text": "Error: no"}])))

    assert report.business["refused"] == 1
