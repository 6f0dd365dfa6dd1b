"""An event means the same however it is spelt, or it is refused with the cause."""

from decimal import Decimal

import pytest

from gatekeeper import BadInput
from gatekeeper.readers.native import entry
from gatekeeper.rules import limits
from tests.readers.samples import event, ndjson, read


def test_spelling_does_not_make_another_event():
    tidy = entry(
        event("7", "reviewed", version="2", outcome="PASS", subject="é", tokens=1200), "log", 1
    )
    untidy = {
        " Outcome": "pass ",
        "VERSION": 2.0,
        "Type ": " Reviewed.",
        "subject": "e\u0301",
        "tokens": "1,200",
        "time": "2026-03-02 11:14:05+01:00",
        "id": 7,
        "run": None,
        "agent": " ",
    }

    assert entry(untidy, "log", 1) == tidy
    assert entry(untidy | {"VERSION": 3}, "log", 1).event.digest != tidy.event.digest


@pytest.mark.parametrize("outcome", ["PASSED?", True, "", None, "pa\u017fs", "P\u0410SS", ["PASS"]])
def test_a_review_that_is_not_a_pass_is_still_read(outcome):
    (review,) = read(ndjson(event("e1", "reviewed", outcome=outcome))).clean().events

    assert review.outcome != "PASS"


@pytest.mark.parametrize(("word", "outcome"), [("Success", "ok"), ("FAILED", "error"), ("", None)])
def test_the_outcome_of_a_call(word, outcome):
    (call,) = read(ndjson(event("e1", "executed", action="pay", outcome=word))).clean().events

    assert call.outcome == outcome


def test_an_unknown_outcome_is_reported_and_the_call_is_kept():
    reading = read(ndjson(event("e1", "executed", action="pay", outcome="maybe")))

    assert [call.outcome for call in reading.events] == [None]
    assert '"maybe"' in reading.problems[0][1]


def test_numbers_are_exact_and_arguments_may_be_json_text():
    line = ndjson(event("e1", "requested", action="pay", args='{"amount": 0.10000000000000000001}'))

    assert read(line).fields()[0]["args"] == {"amount": Decimal("0.10000000000000000001")}


def test_no_label_or_note_holds_a_nul():
    made = entry(event("a\0b", "reviewed", note="c\0" * 300, outcome="\0"), "log", 1).event

    assert (made.id, made.outcome) == ("a\\x00b", "\\x00")
    assert made.note == "c\\x00" * 40


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"id": ""}, 'no "id"'),
        ({"type": "executed"}, 'needs an "action"'),
        ({"args": [1]}, "must be an object"),
        ({"args": "{"}, "holds no JSON object"),
        ({"args": {"a": 1}, "args.a": 2}, "given twice"),
        ({"args": {"a": float("nan")}}, "NaN"),
        ({"other": 10**200}, "limit of 100 digits"),
        ({"tokens": -1}, "whole number"),
        ({"tokens": "12.000"}, "whole number"),
        ({"tokens": 1.5}, "whole number"),
        ({"run": "r" * 513}, "limit of 512"),
        ({"run": ["r"]}, "text or a number"),
        ({"note": "\ud800"}, "surrogate"),
        ({"note": "n" * limits.EVENT_BYTES}, "larger than the limit"),
        ({"outcome": "FAIL", "Outcome": "PASS"}, "appears twice"),
    ],
)
def test_what_is_no_event(fields, cause):
    with pytest.raises(BadInput, match=cause):
        entry(event() | fields, "log", 1)
    reading = read(ndjson(event("first"), event() | fields, event("last")))

    assert (reading.ids, reading.bad_lines) == (["first", "last"], [2])


@pytest.mark.parametrize(
    "rest",
    [
        '"outcome": "FAIL", "outcome": "PASS"',
        '"args": {"to": "a", "to": "b"}',
        '"host": 1, "host": 2',
        '"a": 1, "a": 2, "note": "\\u0022\\u0022"',
    ],
)
def test_a_repeated_key_is_refused(rest):
    reading = read(f'{{"id": "e1", "time": "2026-03-02T10:14:05Z", "type": "reviewed", {rest}}}')

    assert reading.ids == []
    assert "appears twice" in reading.problems[0][1]


@pytest.mark.parametrize(
    "time",
    [
        "2026-03-22T14:14:05.000Z",
        "2026-03-22t14:14:05z",
        "2026-03-22T09:14:05-0500",
        "2026-03-22 14:14:05 UTC",
        "2026/03/22 14:14:05",
        "20260322T141405Z",
        "22/03/2026 14:14:05",
        "22.03.2026 14:14:05",
        "3/22/2026 2:14:05 PM",
        "22-Mar-2026 14:14:05",
        "March 22, 2026 at 2:14:05\u202fPM",
        "Sun, 22 Mar 2026 14:14:05 GMT",
        1774188845,
        1774188845.0,
        "1774188845000",
        1774188845000000,
        "1774188845000000000",
    ],
)
def test_one_time_in_many_spellings(time):
    made = entry(event(time=time), "log", 1)

    assert (made.fields["time"], made.event.time_us) == ("2026-03-22T14:14:05Z", 1774188845 * 10**6)


@pytest.mark.parametrize(
    ("fraction", "kept"), [("5", "500000"), ("12", "120000"), ("000001999", "000002")]
)
def test_fractions_of_a_second(fraction, kept):
    made = entry(event(time=f"2026-03-02T10:14:05.{fraction}Z"), "log", 1)

    assert made.fields["time"] == f"2026-03-02T10:14:05.{kept}Z"


@pytest.mark.parametrize(
    ("time", "cause"),
    [
        ("03/02/2026 10:14", "either the day or the month"),
        ("03/02/2026", "time of day"),
        ("13/02/26 10:14", "four digits"),
        ("2026-03-02 10:14 CST", "in UTC or with an offset"),
        ("2026-02-30T10:14:05Z", "no day or hour that exists"),
        ("0001-01-01T00:00:00Z", "between 1970"),
        (46083.42, "spreadsheet"),
    ],
)
def test_a_time_that_is_not_guessed(time, cause):
    with pytest.raises(BadInput, match=cause):
        entry(event(time=time), "log", 1)


def test_missing_zones_and_unknown_types_are_each_remarked_on_once():
    lines = [event(f"e{n}", "paused", time="2026-03-02 10:14:05") for n in range(3)]
    _, zone, type_ = read(ndjson(*lines)).clean().remarks

    assert "UTC" in zone
    assert "only evidence" in type_
