"""A rule gives the right answer, or says that it has none."""

import operator
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatekeeper.rules import exact
from gatekeeper.rules.conditions import Unanswerable, compiled
from gatekeeper.rules.effect import Request
from gatekeeper.rules.policy import Policy


def holds(source, args):
    return compiled(source).holds(exact.loads(args), agent="billing", run="r1")


def terms(args, *rules, **keys):
    policy = Policy(action="pay", kind="transfer", identity="args", rules=rules, **keys)
    return policy.terms_for(Request("pay", args, "billing", "r1"))


@pytest.mark.parametrize(
    ("source", "args", "answer"),
    [
        ("args.a > 1000", '{"a": 1000.01}', True),
        ("args.a > 1000", '{"a": 1e3}', False),
        ("args.a > 1000.5", '{"a": 1001}', True),
        ("args.a % 100 == 0", '{"a": 500.0}', True),
        ("args.a == 0.1", '{"a": 0.10}', True),
        ("args.a > 9007199254740992", '{"a": 9007199254740993}', True),
        ("args.a > 1000.5", '{"a": 9007199254740993}', True),
        ("double(args.a) / 100.0 > 10.0", '{"a": 1050}', True),
        ("has(args.a) && args.a > 1", "{}", False),
        ("args.a == 'x'", '{"a": null}', False),
        ("args.a == 1 || args.a == 'one'", '{"a": "two"}', False),
        ("type(args.a) == string && args.a == 'x'", '{"a": 5}', False),
        ("args.a != 'USD'", '{"a": 5}', True),
        ("args.a.size() == 2", '{"a": [1]}', False),
        ("args.a.lowerAscii() == 'usd' && agent == 'billing' && run == 'r1'", '{"a": "USD"}', True),
        ("args['a-b'] > 1", '{"a-b": 2}', True),
        ("args.size() == 2", '{"a": 1, "b": 2}', True),
        (r"args.a == r'\d' || args.b == 'args // \''", r'{"a": "", "b": "args // ' + "'\"}", True),
        ("args.a == 'args.b'", r'{"a": "x", "b": "\u0000"}', False),
    ],
)
def test_a_rule_answers(source, args, answer):
    assert holds(source, args) is answer


@pytest.mark.parametrize(
    ("source", "args", "reason"),
    [
        ("args.a > 1000", "{}", '"a" is missing'),
        ("args.a > 1000", '{"a": "5000"}', "> cannot take text and a whole number"),
        ("args.a > 1000", '{"a": [5000]}', "> cannot take a list and a whole number"),
        ("args.a * 2 > 3", '{"a": 1.6}', "* cannot take a decimal and a whole number"),
        ("args.a.startsWith('x')", '{"a": 1}', "wrong type"),
        ("args.a.b > 1", '{"a": 1}', "not an object"),
        ("args.a", '{"a": "yes"}', "neither true nor false"),
        ("args.a == true", '{"a": "true"}', "args.a is not a boolean"),
        ("500 == args.a.b", '{"a": {"b": "500"}}', "args.a.b is not a number"),
        ("args.a in ['eve']", '{"a": ["eve"]}', "args.a is not text"),
        ("args.a > 1000", '{"a": 1000.0000000000000000001}', "more digits"),
        ("args.a > 1e16", '{"a": 10000000000000001}', "more digits"),
        ("double(args.a) > 1.0", '{"a": 10000000000000001}', "more digits"),
        ("args.a > 0", '{"a": 1e-400}', "more digits"),
        ("args.a * args.a > 0", '{"a": 4e18}', "overflow"),
        ("args.a != 'USD'", r'{"a": "USD\u0000x"}', "NUL"),
        pytest.param("args.a.exists(x, x > 0)", f'{{"a": {[0] * 10_000}}}', "steps", id="long"),
    ],
)
def test_a_rule_that_has_no_answer_says_why(source, args, reason):
    with pytest.raises(Unanswerable) as error:
        holds(source, args)

    assert reason in str(error.value)


@given(
    st.sampled_from(["0.1", "1000", "1000.5", "9007199254740992", "9007199254740992.0", "1e19"]),
    st.integers(-2, 2),
    st.integers(-22, 3),
    st.sampled_from([(">", operator.gt), ("==", operator.eq), ("<", operator.lt)]),
)
def test_a_comparison_close_to_its_threshold_is_never_wrong(threshold, step, scale, comparison):
    symbol, compare = comparison
    amount = Decimal(threshold) + Decimal(step).scaleb(scale)
    try:
        answer = holds(f"args.a {symbol} {threshold}", f'{{"a": {amount}}}')
    except Unanswerable:
        assert len(amount.normalize().as_tuple().digits) > 15
    else:
        assert answer is compare(amount, Decimal(threshold))


@pytest.mark.parametrize(
    ("source", "told"),
    [
        ("amount > 1", "A rule reads args.NAME"),
        ("args.a > 1 and args.b", "&& for and"),
        ("double(args.a) > 1", "write 10 as 10.0"),
        ("size(args.a)", "must give true or false"),
        ("args.a // 100 > 5", "comment"),
        ("args.a > 0.1000000000000000000001", "cannot hold"),
    ],
)
def test_a_rule_that_cannot_be_right_is_refused_before_it_is_used(source, told):
    with pytest.raises(ValueError, match=told):
        compiled(source)


def test_every_rule_that_matches_applies_and_none_loosens():
    found = terms(
        {"amount": 5000},
        {"when": "args.amount > 1000", "approvals": 2, "reviewers": "legal", "reason": "Large"},
        {"when": "true", "approvals": 1, "hold": "1m", "unopened": "release", "reason": "Any"},
        {"when": "false", "deny": True},
        hold="5m",
        reviewers="fraud",
        unopened="hold",
    )

    assert (found.approvals, found.hold_ms, found.until_opened) == (2, 300_000, True)
    assert (found.reviewers, found.reasons) == (("fraud", "legal"), ("Large", "Any"))
    assert found.denied is None


def test_a_denial_that_cannot_be_evaluated_goes_to_a_person_with_the_reason():
    found = terms({}, {"when": "args.currency != 'USD'", "deny": True})

    assert (found.denied, found.approvals) == (None, 1)
    assert found.reasons == (
        "the rule `args.currency != 'USD'` could not be evaluated (\"currency\" is missing)",
    )


def test_breaking_a_rule_does_not_lower_the_approvals_that_it_asks_for():
    assert terms({"amount": "5000"}, {"when": "args.amount > 1000", "approvals": 2}).approvals == 2
