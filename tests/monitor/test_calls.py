"""The checks on what was called: duplicates, retries, budgets and bursts. And on what was said."""

from decimal import Decimal

import pytest
from pydantic import ValidationError

from tests.monitor.logs import PAY, InMemory

HOUR = 3600


def findings(log, **policy):
    return InMemory(PAY | policy).see(log).findings()


def cited(log, **policy):
    return [(finding["check"], *finding["events"]) for finding in findings(log, **policy)]


# duplicate


@pytest.mark.parametrize(
    ("keys", "changed"), [(("k1", "k2"), True), (("k1", "k1"), False), (("k1", None), None)]
)
def test_an_invoice_paid_twice_is_found_and_says_whether_the_key_changed(log, keys, changed):
    log.pay(key=keys[0], args={"reference": "rent"})
    log.pay(key=keys[1], args={"reference": "March rent"}, run="after-a-crash")

    [finding] = findings(log)

    assert (finding["check"], finding["events"]) == ("duplicate", ["e1", "e2"])
    assert finding["details"] == {"key_changed": changed, "args_changed": False}


def test_an_identity_is_compared_by_value_whatever_the_other_arguments(log):
    log.pay(7, 500)
    log.pay(Decimal("7.0"), 450)

    assert [finding["details"]["args_changed"] for finding in findings(log)] == [True]


def test_a_redelivered_line_is_one_event_and_a_shared_id_is_not(log):
    first = log.pay()
    assert cited([first, dict(first)]) == []

    assert cited([first, log.pay() | {"id": "e1"}]) == [("duplicate", "e1", "e1")]


def test_a_failure_is_no_execution_and_an_unknown_outcome_may_be(log):
    log.pay("A-1", outcome="error", status=503)
    log.pay("A-1")
    log.pay("A-2", outcome=None)
    log.pay("A-2")

    assert cited(log) == [("duplicate", "e3", "e4")]


def test_an_act_is_new_once_forgotten_in_another_scope_or_when_repeated_on_purpose(log):
    log.pay(at=0)
    log.pay(at=HOUR)
    log.pay(scope="staging")
    log.pay(repeat_of="ef_1")

    assert cited(log, remember="1h") == []
    assert cited(log) == [("duplicate", "e1", "e2")]


def test_a_deliberate_repeat_that_is_retried_is_a_duplicate(log):
    for repeat_of in (None, "ef_1", "ef_1"):
        log.pay(repeat_of=repeat_of)

    assert cited(log) == [("duplicate", "e2", "e3")]


def test_with_no_outcome_only_a_4xx_says_that_a_call_did_not_happen(log):
    for status in (402, 500):
        log.pay(status, outcome=None, status=status)
        log.pay(status)

    assert cited(log) == [("retried_judgement", "e1", "e2"), ("duplicate", "e3", "e4")]


def test_a_call_without_its_identity_is_reported_and_not_passed(log):
    log.pay(invoice=None)

    assert InMemory(PAY).see(log).unchecked == [
        "e1 is not checked for duplicate: payments.transfer is told apart by args.invoice."
    ]


# retried_judgement


def test_a_refused_call_made_again_is_found_even_with_a_new_reference(log):
    log.pay(outcome="error", error="Error: the total is 503, not 500")
    log.pay(outcome="error", args={"reference": "please"})
    log.pay()

    assert [(f["reason"], *f["events"]) for f in findings(log)] == [
        ("failed_again", "e1", "e2"),
        ("went_through", "e2", "e3"),
    ]


@pytest.mark.parametrize(
    "failure",
    [
        {"status": 503},
        {"status": 429},
        {"retryable": True},
        {"error": "ReadTimeout: timed out"},
        {"result": "Error: 503 Service Unavailable"},
    ],
)
def test_transport_may_be_retried(log, failure):
    log.pay(outcome="error", **failure)
    log.pay()

    assert cited(log) == []


def test_a_correction_or_another_run_is_no_retry(log):
    log.pay(amount=500, outcome="error", status=402)
    log.pay(amount=500, outcome="error", run="r2")
    log.pay(amount=50)

    assert cited(log) == []


# budget


def test_the_call_that_passes_a_count_is_found_once(log):
    for n in range(6):
        log.pay(f"A-{n}")
    log.pay("B", run="another")

    [finding] = findings(log, budgets=[{"per": "run", "count": 3}])

    assert finding["events"] == ["e4"]
    assert finding["message"] == "The run r1 reached 4 calls, past its budget of 3."


def test_amounts_are_added_exactly_and_currencies_never(log):
    budgets = [{"per": "run", "amount": "0.3"}]
    for n, (amount, currency) in enumerate([("0.1", "USD"), ("0.2", "usd"), ("0.3", "EUR")]):
        log.pay(n, Decimal(amount), args={"currency": currency})
    assert findings(log, budgets=budgets) == []

    log.pay("refund", -5, args={"currency": "USD"})
    log.pay("dust", Decimal("1e-40"), args={"currency": "USD"})

    [finding] = findings(log, budgets=budgets)
    assert finding["details"]["spent"] == Decimal("0.3" + "0" * 38 + "1")


def test_a_window_slides(log):
    for minute in (0, 50, 70, 75, 200, 201, 202):
        log.pay(minute, 400, run=f"r{minute}", at=minute * 60)

    budgets = [{"per": "agent", "amount": 1000, "window": "1h"}]
    assert cited(log, budgets=budgets) == [("budget", "e4"), ("budget", "e7")]


def test_tokens_and_time_count_all_that_a_run_does(log):
    for at in (0, 100, 601):
        log.add("usage", at=at, run="r1", agent="billing", tokens=6000)

    found = findings(log, budgets=[{"per": "run", "tokens": 10_000}, {"per": "run", "time": "10m"}])

    assert [(f["reason"], *f["events"]) for f in found] == [("tokens", "e2"), ("time", "e1", "e3")]


def test_an_amount_that_is_no_number_is_reported_and_not_passed(log):
    log.pay(amount="a lot")

    assert InMemory(PAY | {"budgets": [{"per": "run", "amount": 1}]}).see(log).unchecked == [
        "e1 is not checked for budget: args.amount is not a number."
    ]


@pytest.mark.parametrize(
    ("policy", "says"),
    [
        ({"budgets": [{"per": "run"}]}, "exactly one of"),
        ({"budgets": [{"per": "run", "count": 1, "tokens": 1}]}, "exactly one of"),
        ({"budgets": [{"per": "agent", "count": 1}]}, 'needs a "window"'),
        ({"budgets": [{"per": "agent", "time": "1h"}]}, "how long one run lasts"),
        ({"on_finding": {"silent": "freeze"}}, "about no action"),
        ({"on_finding": {"duplicates": "freeze"}}, "'duplicate'"),
    ],
)
def test_a_budget_or_reaction_that_could_never_work_is_refused(policy, says):
    with pytest.raises(ValidationError, match=says):
        InMemory(PAY | policy)


# burst


def calls(log, per_minute, agent="billing", start=0):
    for minute, count in enumerate(per_minute, start):
        for n in range(count):
            log.pay(len(log), agent=agent, at=minute * 60 + n * 60 / count)


@pytest.mark.parametrize(
    ("per_minute", "bursts"),
    [
        ([2] * 10 + [60], [(20, 2)]),
        ([2] * 10 + [19, 60, 60, 60, 60], [(20, 2)]),
        ([100] * 4 + [900], [(500, 100)]),
        ([2] * 10 + [19], []),
        ([30] * 10 + [100], []),
        ([200, 200], []),
    ],
    ids=["jump", "once-however-long", "from-a-high-rate", "too-few", "steady", "no-past"],
)
def test_a_burst_is_measured_against_the_agents_own_past(log, per_minute, bursts):
    calls(log, [500], agent="a-busier-agent")
    calls(log, per_minute)

    assert [(f["details"]["calls"], f["details"]["usual"]) for f in findings(log)] == bursts


def test_a_nightly_job_is_its_own_past(log):
    for night in range(3):
        calls(log, [50], start=night * 24 * 60)

    assert findings(log) == []


# unauthored


def test_an_output_is_authored_if_it_names_its_agent_or_an_agent_said_just_that(log):
    log.add("output", run="signed", agent="writer", text="42")
    log.add("message", run="echoed", agent="writer", text=" 42\n")
    log.add("output", run="echoed", text="42")
    log.add("message", run="made-up", agent="surfer", text="It rained 42 times.")
    log.add("output", run="made-up", text="42")
    log.add("output", run="made-up", text="42")
    log.add("output", run="said-afterwards", text="42")
    log.add("message", run="said-afterwards", agent="writer", text="42")

    found = InMemory().see(log).findings()

    assert [(f["check"], f["run"]) for f in found] == [
        ("unauthored", "made-up"),
        ("unauthored", "said-afterwards"),
    ]
