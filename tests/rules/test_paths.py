import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatekeeper.rules import paths

steps = st.sampled_from(["a", "b", "0", "1"])
some_paths = st.lists(steps, min_size=1, max_size=3).map(".".join)
trees = st.recursive(
    st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(steps, inner, min_size=1),
    max_leaves=10,
)


def test_a_path_reaches_into_objects_and_lists():
    request = {"args": {"to": [{"iban": "DE1"}], "note": "hi"}}

    assert paths.pick(request, "args.to.0.iban") == "DE1"
    for nowhere in ("args.to.1", "args.to.iban", "args.note.0", "args.x.y"):
        assert paths.pick(request, nowhere) is None


@given(trees, some_paths, some_paths)
def test_leaving_out_a_path_removes_it_and_touches_nothing_else(tree, path, other):
    before = copy.deepcopy(tree)

    rest = paths.without(tree, path)

    assert paths.pick(rest, path) is None
    assert tree == before
    if not (paths.covers(path, other) or paths.covers(other, path)):
        assert paths.pick(rest, other) == paths.pick(tree, other)


def test_a_path_covers_what_is_inside_it_and_not_what_begins_like_it():
    assert paths.covers("args.to", "args.to.iban")
    assert not paths.covers("args.to", "args.total")


@pytest.mark.parametrize(
    "text", ["to", "args.", "args..a", "args[0]", "run.a", "args." + "1" * 300]
)
def test_these_are_not_paths(text):
    assert not paths.PATH.fullmatch(text)
