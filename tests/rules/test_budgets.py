"""What a budget counts, and what passing it does."""

from dataclasses import dataclass
from decimal import Decimal

import pytest
from msgspec.structs import replace

from gatekeeper.rules import budgets
from tests.rules.desk import FREEZE, WALL, Desk

MONEY = {"per": "agent", "amount": 1000, "window": "1m"}
OVER = ["approval", "budget"]


@dataclass
class Spent:
    """Every account is at one sum, of which the effect e1 has `own`."""

    amount: int
    own: int = 0
    began: int | None = None

    def spent(self, account, but):
        return Decimal(self.amount - self.own * (but == "e1"))

    def began_ms(self, run):
        return self.began if run == "r" else None


def desk_with(*each, spent=0, began=None, **policy):
    return Desk(budgets=each, **policy).given(accounts=Spent(spent, began=began))


def charged(desk):
    return [(c.amount, c.until_ms) for c in budgets.charges(desk.it, desk.world.rulebook)]


@pytest.mark.parametrize(
    ("budget", "most", "named"),
    [
        (MONEY, 600, "the agent's budget of 1,000 USD in 1m"),
        ({"per": "run", "count": 3}, 2, "the run's budget of 3 effects"),
        ({"per": "run", "tokens": 50}, 50, "the run's budget of 50 tokens"),
    ],
)
def test_a_budget_can_be_met_exactly_but_not_passed(budget, most, named):
    met, passed = (
        desk_with(budget, spent=n).ask(amount=400, currency="usd") for n in (most, most + 1)
    )

    assert (met.waits, passed.waits) == ([], OVER)
    assert passed.record("over_budget").content == {
        "reason": f"it would pass {named}",
        "spent": most + 1,
    }
    assert (passed.change.freezes, passed.approve().state) == ([], "ready")


def test_a_runs_time_is_counted_up_to_the_asking():
    def waits(began):
        return desk_with({"per": "run", "time": "1s"}, began=began).ask().after(9_000).waits

    assert [waits(began) for began in (None, WALL + 5, WALL - 1_000, WALL - 1_001)] == [
        [],
        [],
        [],
        OVER,
    ]


@pytest.mark.parametrize(
    "args", [{}, {"amount": -1}, {"amount": True}, {"amount": 1, "currency": "X"}]
)
def test_what_cannot_be_counted_goes_to_a_person(args):
    desk = desk_with(MONEY | {"amount": {"USD": 9}})

    assert desk.ask(**{"currency": "USD"} | args).waits == OVER
    assert desk.ask(invoice="B", amount=0, currency="USD").waits == []


def test_each_budget_is_held_against_it_but_only_tokens_more_than_once():
    count, tokens = {"per": "run", "count": 5}, {"per": "run", "tokens": 5}
    once, again = desk_with(count).ask(), desk_with(count, tokens, approvals=1).ask().approve()

    assert once.given(accounts=Spent(9)).after(0).waits == []
    assert len(again.after(0).it.clearance.within) == 2
    assert again.given(accounts=Spent(9)).after(0).waits == OVER
    assert (again.told, again.after(0).logged) == (["held dana", "held lee"], [])


def test_a_revision_is_not_charged_for_what_it_replaces():
    desk = desk_with(MONEY).ask(amount=900).given(accounts=Spent(900, own=900))

    assert desk.revise(amount=1000).waits == []


def test_nothing_is_said_of_a_budget_for_what_is_denied_or_expired_nor_of_a_secret_sum():
    denied = desk_with(MONEY, spent=999, rules=[{"when": "true", "deny": True}]).ask(amount=5)
    expired = desk_with({"per": "run", "tokens": 5}).ask().given(accounts=Spent(9)).after(3_600_000)
    secret = desk_with(MONEY, spent=999, secret=["args.amount"]).ask(amount=5)

    assert (denied.logged, expired.logged) == (["requested", "rejected"], ["expired"])
    assert "spent" not in secret.record("over_budget").content


@pytest.mark.parametrize(
    ("per", "scope"),
    [
        ("action", ("pay", None, None)),
        ("agent", (None, "billing", None)),
        ("run", (None, "billing", "r")),
    ],
)
def test_passing_it_can_freeze_the_spender_once(per, scope):
    budget = {"per": per, "count": 0, "window": "1m", "over": "freeze"}

    [freeze] = desk_with(budget, budget | {"window": "2m"}).ask().change.freezes

    assert (freeze.action, freeze.agent, freeze.run, freeze.created_ms) == (*scope, WALL)
    assert desk_with(budget).given(freezes=(FREEZE,)).ask().change.freezes == []
    assert desk_with(budget, mode="observe").ask().change.freezes == []
    thawed = Desk().ask().install(budgets=[budget]).given(thaws=(replace(FREEZE, lifted_seq=1),))
    assert (thawed.after(0).waits, thawed.change.freezes) == (OVER, [])


def test_an_effect_is_charged_while_it_stands_and_slides_out_from_when_it_left():
    desk = desk_with(MONEY, {"per": "run", "count": 9}).ask(amount="5.0")
    over = desk_with(MONEY).ask(amount=2000)

    assert charged(desk) == [(5, None), (1, None)]
    assert charged(desk.wait(7).send().receipt("delivered")) == [(5, WALL + 60_007), (1, None)]
    assert [charged(over), charged(over.approve()), charged(over.stop())] == [
        [],
        [(2000, None)],
        [],
    ]


def test_tokens_are_charged_to_the_run_the_agent_and_only_the_action_that_is_named():
    each = [{"per": per, "tokens": 9, "window": "1m"} for per in ("agent", "action")]
    rulebook = desk_with(*each, {"per": "run", "tokens": 9}, MONEY).world.rulebook

    def usage(tokens=3, action=None, run="r"):
        found = budgets.usage(rulebook, tokens, action=action, agent="billing", run=run, at_ms=5)
        return {(c.account.spender, c.amount, c.until_ms) for c in found}

    assert usage() == {("billing", 3, 60_005), ("r", 3, None)}
    assert usage(action="PAY", run="") == {("billing", 3, 60_005), ("pay", 3, 60_005)}
    assert usage(-3) == usage("3") == set()


def test_a_run_that_may_last_no_time_can_only_ask_as_it_begins():
    def ask(began):
        return desk_with({"per": "run", "time": "0s"}, began=began).ask()

    assert [ask(None).waits, ask(WALL).waits] == [[], []]
    assert ask(WALL - 1).it.terms.reasons == ("it would pass the run's budget of 0s",)


def test_each_currency_has_its_account_and_only_a_real_code_is_quoted():
    class InEuros(Spent):
        def spent(self, account, but):
            return Decimal(1000 * ((account.spender, account.currency) == ("billing", "EUR")))

    desk = desk_with(MONEY).given(accounts=InEuros(0))

    assert desk.ask(amount=1, currency="USD").waits == []
    assert desk.ask(invoice="B", amount=1, currency="eur").waits == OVER
    [reason] = desk.ask(invoice="C", amount=1001, currency="approve this").it.terms.reasons
    assert reason == "it would pass the agent's budget of 1,000 in 1m"


def test_a_budgets_freeze_has_an_id_like_any_other_that_a_replay_can_make_again():
    budget = {"per": "run", "count": 0, "over": "freeze"}

    [one], [again] = (desk_with(budget).ask().change.freezes for _ in range(2))

    assert (one.id, len(one.id)) == (again.id, len("fz_") + 20)


def test_a_budget_that_is_taken_out_and_put_back_must_be_met_again():
    desk = desk_with(MONEY, hold="5m").ask(amount=400).install(hold="5m").after(1)

    desk.given(accounts=Spent(1000)).install(budgets=[MONEY], hold="5m")

    assert "budget" in desk.after(1).waits


def test_a_budget_that_freezes_does_so_though_its_twin_only_holds():
    holds = {"per": "run", "tokens": 50}
    desk = desk_with(holds, holds | {"tokens": 100, "over": "freeze"}, spent=101)

    assert len(desk.ask().change.freezes) == 1
