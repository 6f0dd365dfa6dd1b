"""Playing recordings, and judging the gate by them."""

import json
from pathlib import Path

import pytest

from gatekeeper import BadInput
from gatekeeper.demo.report import play_file
from tests.demo.recordings import book, booking, cancel, fates, play, run, step, write
from tests.support.served import gatekeeper

SHARED = Path(__file__).parents[3] / "shared/data/tau-bench"
needs_recordings = pytest.mark.skipif(not SHARED.is_dir(), reason="no ../shared/data/tau-bench")

ONE_BOOKING = [("book_reservation", booking())]
AGAIN = book('{"reservation_id": "R2"}', card="card_2")


def test_each_run_has_an_empty_gate(tmp_path):
    assert play(tmp_path, run(book()), run(book())).business["performed"] == 2


def test_a_tool_with_no_policy_is_named(tmp_path):
    report = play(tmp_path, run(book(), step("wire_money", {}), step("wire_money", {})))

    assert (report.calls, report.writes, report.not_gated) == (3, 1, {"wire_money": 2})


@pytest.mark.parametrize(
    ("steps", "expected", "verdict"),
    [
        pytest.param([AGAIN], ONE_BOOKING, "harmful", id="booked twice"),
        pytest.param([cancel("R9"), AGAIN], ONE_BOOKING, "harmful", id="another cancelled"),
        pytest.param([cancel("R1"), AGAIN], ONE_BOOKING, "needless", id="the first cancelled"),
        pytest.param([AGAIN], None, "needless", id="no answer key"),
        pytest.param([AGAIN], ONE_BOOKING * 2, "needless", id="two wanted"),
        pytest.param(
            [AGAIN], [("book_reservation", booking(card="card_2"))], "needless", id="the right one"
        ),
        pytest.param([book(None, card="card_2")], ONE_BOOKING, "needless", id="no result"),
        pytest.param([book("Error: no", card="card_2")], ONE_BOOKING, "futile", id="refused"),
    ],
)
def test_harm_must_be_shown(tmp_path, steps, expected, verdict):
    report = play(tmp_path, run(book(), *steps, expected=expected))

    assert (report.items[-1].original_message, report.items[-1].verdict) == (1, verdict)
    assert report.needlessly == {"sent_to_a_person": 0, "blocked": int(verdict == "needless")}


def test_asking_a_person_about_a_doomed_call_is_needless(tmp_path):
    report = play(tmp_path, run(book(), book("Error: full", flight="ZZ200"), expected=ONE_BOOKING))

    assert report.needlessly == {"sent_to_a_person": 1, "blocked": 0}


def test_blocking_a_retry_that_worked_is_needless(tmp_path):
    report = play(tmp_path, run(book("Error: try later"), book(), expected=[]))

    assert report.needlessly == {"sent_to_a_person": 0, "blocked": 1}


def test_setting_state_twice_is_never_called_harmful(tmp_path):
    move = step("modify_user_address", {"user_id": "ada", "zip": "1"})

    assert play(tmp_path, run(move, move, expected=[])).items[1].verdict == "needless"


def test_a_users_pack_may_name_its_own_people_and_destinations(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/pay.yaml").write_text(
        "{action: pay, kind: transfer, identity: [args.n], destination: bank, notify: [treasury],"
        " hold: 5m, rules: [{when: args.n == 2, approvals: 2}, {when: args.n == 3, deny: true}]}"
    )
    steps = [step("pay", args) for args in ({"n": 1}, {"n": 2}, {"n": 3}, {})]
    report = play(tmp_path, run(*steps), policies=tmp_path / "mine")

    assert fates(report) == ["released", "left_for_a_person", "rejected", "invalid"]
    assert report.business["performed"] == 1
    assert "args.n is missing" in report.items[3].reason


def test_with_no_pack_that_fits_the_error_names_the_fix(tmp_path):
    with pytest.raises(BadInput, match=r"wire_money.*--policies DIR"):
        play(tmp_path, run(step("wire_money", {})))
    with pytest.raises(BadInput, match=r"there is no \.yaml policy"):
        play(tmp_path, run(book()), policies=tmp_path / "missing")


def test_the_command_prints_where_and_why_and_keeps_recorded_text_as_text(tmp_path):
    odd = "\x1b[2J[red]\u202e"
    refused = cancel("R9", f"Error: {odd}")
    steps = book(), AGAIN, refused, refused, step(odd, {})
    path = write(tmp_path, run(*steps, expected=ONE_BOOKING, task_id=odd))
    text, data = gatekeeper("demo", path), gatekeeper("demo", path, "--json")

    assert text.returncode == 0
    assert r"task \x1b[2J[red]\u202e, trial 0, message 3: book_reservation [harmful]" in text.stdout
    assert '<message 1>, which is delivered, but with another "payment_methods"' in text.stdout
    assert not {"\x1b", "\u202e"} & set(text.stdout + data.stdout)
    assert json.loads(data.stdout)["fates"]["conflict"] == 1
    assert [line.split()[-1] for line in data.stderr.splitlines()] == ["1/1"]


@needs_recordings
def test_the_airline_recordings():
    report = play_file(SHARED / "gpt-4o-airline.json")
    harmful = [
        (item.task_id, item.trial, item.message, item.original_message)
        for item in report.items
        if item.verdict == "harmful"
    ]

    assert (report.pack, report.runs, report.calls, report.writes) == ("airline", 100, 577, 123)
    assert harmful == [(0, 3, 30, 20), (0, 3, 42, 20)]
    assert report.business == {"performed": 100, "refused": 15, "unknown": 0}
    assert report.verdicts == {"harmful": 2, "futile": 6, "needless": 0}


@needs_recordings
def test_the_retail_recordings():
    report = play_file(SHARED / "grok-3-retail.json")

    assert (report.pack, report.runs, report.calls, report.writes) == ("retail", 58, 479, 85)
    assert report.business == {"performed": 78, "refused": 7, "unknown": 0}
