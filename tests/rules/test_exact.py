import json
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatekeeper.rules import exact, limits
from gatekeeper.rules.errors import BadInput, TooLarge

numerals = st.from_regex(
    r"-?(0|[1-9][0-9]{0,40})(\.[0-9]{1,40})?([eE][+-]?[0-9]{1,2})?", fullmatch=True
)
values = st.recursive(
    st.none() | st.booleans() | st.text() | numerals.map(Decimal) | st.integers(-(2**70), 2**70),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(numerals)
def test_a_number_leaves_with_the_value_that_it_came_with(numeral):
    assert Fraction(exact.dumps(exact.loads(numeral)).decode()) == Fraction(numeral)


@given(values)
def test_what_is_written_reads_back_to_the_same_bytes(value):
    written = exact.dumps(exact.clean(value))

    assert json.loads(written, parse_float=Decimal) == value
    assert exact.dumps(exact.loads(written)) == written
    assert exact.dumps(exact.loads_trusted(written)) == written


@given(values)
def test_cleaning_twice_changes_nothing(value):
    once = exact.clean(value)

    assert repr(exact.clean(once)) == repr(once)


@given(st.integers(-(10**40), 10**40), st.integers(-50, 50), st.integers(1, 20))
def test_spellings_of_a_number_are_the_same_and_its_neighbour_is_not(digits, exponent, zeros):
    number = exact.loads(f"{digits}e{exponent}")
    padded = digits * 10**zeros

    assert exact.same(number, exact.loads(f"{padded}e{exponent - zeros}"))
    assert not exact.same(number, exact.loads(f"{padded + 1}e{exponent - zeros}"))


@pytest.mark.parametrize("spellings", ["[500, 500.0, 5e2, 5000E-1]", "[0, -0, -0.0, 0e5, -0e-5]"])
def test_these_are_one_amount(spellings):
    assert len({exact.digest(exact.by_value(n)) for n in exact.loads(spellings)}) == 1


def test_values_that_python_or_a_float_would_confuse_are_distinct():
    distinct = exact.loads(
        '[1, true, "1", [1], 0, false, null, "", [], {}, 9007199254740992, 9007199254740993,'
        " 0.1, 0.10000000000000000000000000000000001]"
    )

    assert len({exact.digest(exact.by_value(value)) for value in distinct}) == len(distinct)


def test_a_destination_gets_the_spelling_that_it_expects():
    sent = exact.dumps(exact.loads("[0.10, 9007199254740993, 5e2, 500.0]"))

    assert sent == b"[0.10,9007199254740993,500,500.0]"
    assert exact.dumps(exact.clean(0.1)) == b"0.1"


@given(st.dictionaries(st.text(), st.text()))
def test_the_canonical_form_of_text_is_that_of_any_json_library(value):
    usual = json.dumps(value, sort_keys=True, ensure_ascii=False, separators=(",", ":"))

    assert exact.canonical(value) == usual.encode()


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (b'{"a": 1,}', "line 1, column"),
        (b"", "broken"),
        (b'{"a": 1, "\\u0061": 2}', "appears twice"),
        (b"NaN", "not a JSON number"),
        (b"-Infinity", "not a JSON number"),
        (b'"\xff"', "not UTF-8"),
        (b'{"\\ud800": 1}', "surrogate"),
        (b"1e" + b"9" * 30, "past the limit"),
        pytest.param(b"9" * 5000, "past the limit", id="long"),
        pytest.param(b"[" * 100_000, "nested deeper", id="deep"),
    ],
)
def test_json_that_readers_disagree_on_is_refused_with_the_cause(raw, cause):
    with pytest.raises(BadInput, match=cause):
        exact.loads(raw)


@pytest.mark.parametrize("value", [float("nan"), Decimal("Infinity"), {1: 2}, b"x", {1}])
def test_what_json_cannot_hold_is_refused(value):
    with pytest.raises(BadInput):
        exact.clean(value)


@pytest.mark.parametrize(
    ("spell", "limit"),
    [
        (lambda n: "[" * n + "]" * n, limits.NESTING),
        (lambda n: "-" + "9" * n, limits.NUMBER_DIGITS),
        (lambda n: "0." + "9" * n, limits.NUMBER_DIGITS),
        ("1e{}".format, limits.NUMBER_EXPONENT),
        ("1e-{}".format, limits.NUMBER_EXPONENT),
    ],
)
def test_each_limit_is_where_it_is_said_to_be(spell, limit):
    exact.loads(spell(limit))
    with pytest.raises(BadInput, match=str(limit)):
        exact.loads(spell(limit + 1))


def test_a_body_may_be_as_large_as_the_limit():
    exact.refuse_past_limit(limits.BODY_BYTES)
    with pytest.raises(TooLarge):
        exact.refuse_past_limit(limits.BODY_BYTES + 1)
