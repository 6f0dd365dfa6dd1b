import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatekeeper.rules.times import (
    LONGEST,
    MINUTE,
    backoff_ms,
    format_duration,
    format_time,
    parse_duration,
)


@given(st.integers(0, LONGEST))
def test_a_duration_reads_back_as_it_was_written(ms):
    assert parse_duration(format_duration(ms)) == ms


@pytest.mark.parametrize("text", ["90m", "1h30m", "1.5H", " 1 hour 30 mins ", "5400000ms"])
def test_people_spell_ninety_minutes_in_many_ways(text):
    assert parse_duration(text) == 90 * MINUTE


@pytest.mark.parametrize(
    "text", ["", "5", "-5m", "5M", "1:30", "1h30", "1,5h", "1 month", "0.5ms", "36501d", "1e3s"]
)
def test_a_duration_that_would_need_a_guess_is_refused(text):
    with pytest.raises(ValueError, match=r"duration|months"):
        parse_duration(text)


def test_times_are_rfc_3339_in_utc():
    assert format_time(1_772_445_600_007) == "2026-03-02T10:00:00Z"
    assert format_time(1_772_445_600_007, "milliseconds") == "2026-03-02T10:00:00.007Z"


def test_retries_back_off_to_five_minutes():
    assert [backoff_ms(n) for n in (1, 2, 3, 10**9)] == [500, 1000, 2000, 5 * MINUTE]
