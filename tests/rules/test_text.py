import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatekeeper.rules.text import counted, listed, visible


@given(st.text(st.characters()))
def test_any_text_is_shown_as_one_line_with_no_control_character(text):
    shown = visible(text)

    assert not {unicodedata.category(c) for c in shown} & {"Cc", "Cf", "Cs", "Zl", "Zp"}
    assert visible(shown) == shown


@pytest.mark.parametrize(
    ("hidden", "shown"),
    [("\x1b[2J", r"\x1b[2J"), ("\u202e", r"\u202e"), ("\u3164", r"\u3164"), ("\ufe0f", r"\ufe0f")],
)
def test_what_could_hide_text_is_spelt_out(hidden, shown):
    assert visible(f"bob{hidden}") == f"bob{shown}"


def test_ordinary_writing_is_left_alone():
    assert visible("Zoë 支付 €5 💸") == "Zoë 支付 €5 💸"


def test_text_that_is_cut_says_how_much_is_missing():
    assert visible("abcdef", 4) == "abcd... (2 more characters)"
    assert visible("abcd", 4) == "abcd"


def test_lists_and_counts_read_as_english():
    assert [listed("abc"[:n]) for n in range(4)] == ["", "a", "a and b", "a, b and c"]
    assert [counted(n, "record") for n in (1, 1000)] == ["1 record", "1,000 records"]
