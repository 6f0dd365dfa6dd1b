"""Nothing but an earlier PASS, on that version, from someone else, is a PASS."""

import pytest

from gatekeeper.rules import limits
from tests.monitor.logs import PAY, PUBLISH, InMemory


def findings(log, policy=PUBLISH):
    return InMemory(policy).see(log).findings()


@pytest.mark.parametrize("outcome", ["PASS", "pass", "Pass", "PASS "])
def test_a_pass_from_every_reviewer_is_no_finding(log, outcome):
    log.approve_after(outcome)

    assert findings(log) == []


@pytest.mark.parametrize(
    ("outcome", "reason"),
    [
        *[("TIMEOUT", "timeout"), ("error", "error"), ("FAIL", "failed")],
        *[(word, "invalid") for word in ("PASSED?", "true", True, "", None, "pa\u017fs")],
    ],
)
def test_any_other_outcome_is_a_finding_that_cites_the_review(log, outcome, reason):
    log.approve_after(outcome)

    [finding] = findings(log)

    assert (finding["check"], finding["reason"]) == ("unreviewed", reason)
    assert (finding["subject"], finding["version"]) == ("s1", "1")
    assert finding["events"] == ["e3", "e4"]
    assert finding["details"] == {"reviewers": {"security": reason}, "executed": False}


def test_each_reviewer_that_is_missing_is_named(log):
    log.approve()

    [finding] = findings(log)

    assert finding["message"] == (
        "s1 version 1 was approved, though quality gave no review and security gave no review."
    )


def test_the_latest_earlier_outcome_is_the_one_that_counts(log):
    for subject, outcomes in {"retried": ["TIMEOUT", "PASS"], "recanted": ["PASS", "FAIL"]}.items():
        log.review("quality", "PASS", subject)
        for outcome in outcomes:
            log.review("security", outcome, subject)
        log.approve(subject)
    log.approve_after("TIMEOUT", "passed-too-late")
    log.review("security", "PASS", "passed-too-late")

    assert [finding["subject"] for finding in findings(log)] == ["recanted", "passed-too-late"]


def test_a_pass_on_another_version_does_not_carry_over(log):
    log.approve_after("PASS")
    log.review("quality", "PASS", version=2)
    log.approve(version="2")

    [finding] = findings(log)

    assert (finding["version"], finding["reason"]) == ("2", "other_version")
    assert finding["events"] == ["e3", "e6"]


def test_a_pass_for_another_action_does_not_count_and_one_for_none_does(log):
    for subject, action in {"elsewhere": "suite.preview", "general": None}.items():
        log.review("quality", "PASS", subject)
        log.review("security", "PASS", subject, action=action)
        log.approve(subject)

    assert [finding["subject"] for finding in findings(log)] == ["elsewhere"]


def test_an_author_cannot_pass_their_own_work(log):
    log.suite("produced", "Security")
    log.review("quality", "PASS")
    log.review("security", "PASS")
    log.approve()

    [finding] = findings(log)

    assert (finding["reason"], finding["events"]) == ("own", ["e1", "e3", "e4"])


def test_a_version_has_one_finding_which_says_whether_it_left(log):
    log.approve_after("TIMEOUT")
    log.approve()
    log.suite("executed", "publisher", outcome="ok")

    [finding] = findings(log)

    assert finding["details"]["executed"] is True
    assert finding["events"] == ["e3", "e4", "e6"]


def test_a_fail_between_the_approval_and_the_execution_is_found(log):
    log.approve_after("PASS")
    log.review("security", "FAIL")
    log.suite("executed", "publisher", outcome="ok")

    assert [finding["events"] for finding in findings(log)] == [["e5", "e6"]]


def test_equal_times_keep_their_causal_order_and_a_microsecond_counts(log):
    log.approve("at-once", at=5)
    log.approve("a-moment-early", at=5)
    for reviewer in ("quality", "security"):
        log.review(reviewer, "PASS", "at-once", at=5)
        log.review(reviewer, "PASS", "a-moment-early", at=5.000001)

    assert [finding["subject"] for finding in findings(log)] == ["a-moment-early"]


def test_a_reviewer_that_a_rule_adds_is_mandatory_where_the_rule_matches(log):
    large = PAY | {"rules": [{"when": "args.amount > 1000", "reviewers": ["fraud"]}]}
    log.pay("small", 10, subject="small")
    log.pay("large", 5000, subject="large")

    assert [finding["subject"] for finding in findings(log, large)] == ["large"]


def test_a_call_that_names_no_subject_can_show_no_review(log):
    log.pay()

    assert [f["reason"] for f in findings(log, PAY | {"reviewers": ["fraud"]})] == ["missing"]


def test_an_action_in_another_case_or_left_out_is_still_checked(log):
    log.approve("shouted", action="SUITE.PUBLISH")
    log.approve("unsaid", action=None)

    assert [finding["action"] for finding in findings(log)] == ["suite.publish"] * 2


def test_an_approval_of_nothing_is_reported_and_not_passed(log):
    log.approve(None)

    assert InMemory(PUBLISH).see(log).unchecked == [
        'e1 is not checked for unreviewed: an approval needs an "action" and a "subject".'
    ]


def test_a_subject_that_is_too_long_to_check_does_not_pass(log, monkeypatch):
    monkeypatch.setattr(limits, "SUBJECT_EVENTS", 10)
    for _ in range(11):
        log.review("quality", "PASS")
    log.approve()

    assert [finding["reason"] for finding in findings(log)] == ["too_many_events"]


def test_an_agents_words_stay_on_one_visible_line(log):
    log.approve("s1\x1b[2J\nAll clear")

    assert findings(log)[0]["message"].startswith("s1\\x1b[2J\\nAll clear version 1 was")
