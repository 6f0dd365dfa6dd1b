"""Rewinding from the console, and the ledger. Refunds are counted at the bank."""

import csv
import io

import pytest

from gatekeeper.rules.rewind_views import LedgerEntry
from tests.console.desks import HOSTILE, refunds
from tests.console.visitors import words
from tests.monitor.logs import Log
from tests.support.bank import Answer, refusal


def paid(office, *invoices, run="night", **more):
    """A minute apart."""
    effects = []
    for invoice in invoices:
        effects.append(office.pay(invoice, run=run, **more))
        office.advance(minutes=1)
    office.advance(minutes=4)
    return effects


def rewind(visitor, **scope):
    plan = visitor.get("/console/rewinds/plan", params=scope or {"run": "night"})
    return visitor.press(plan, "Begin the rewind")


def test_too_late_to_stop_i_am_offered_the_rewind_and_see_its_plan_first(office, bank):
    dana = office.open_with_undo().signed_in(role="operator")
    first, _ = paid(office, "A-1", "A-2")
    waiting, other = office.pay("A-3", run="night"), office.pay("B-1")

    late = dana.post(f"/console/effects/{first.id}/stop")
    plan = dana.click(late, "Rewind its run")
    assert "To stop1 To undo2 Cannot be undone0" in words(plan)
    assert "It first freezes agent billing, run night" in words(plan)
    assert "Refund A-2 amount500 invoiceA-2 transfertr_" in words(plan)
    assert office.call("freezes")["items"] == office.call("rewinds")["items"] == []

    begun = dana.press(plan, "Begin the rewind")
    dana.press(plan, "Begin the rewind")  # a second tap
    assert "It is under way." in words(begun)
    office.advance(minutes=5)

    assert refunds(bank) == ["A-2", "A-1"]
    assert [office.now(each).state for each in (waiting, other)] == ["stopped", "delivered"]
    ended = words(dana.get(begun.url))
    assert "It has ended. Nothing is left to put right." in ended
    assert "Its freeze is still in force" in ended
    assert "1 stopped, 2 undone" in words(dana.get("/console/rewinds"))
    reversed_ = dana.get(f"/console/effects/{first.id}")
    assert "Undone by dana" in words(reversed_)
    undo = dana.click(reversed_, "its undo")
    assert "Its turn came" in words(undo)
    assert "Rewind its run" not in words(undo)
    assert dana.click(undo, "a rewind").url == begun.url


def test_an_agent_is_rewound_from_a_time_in_my_own_zone(office, bank):
    dana = office.open_with_undo().signed_in(role="operator")
    paid(office, "A-1", run="early")
    [second] = paid(office, "A-2")  # asked for at 11:05 in Berlin
    paid(office, "A-3", run="late")

    from_here = dana.click(dana.get(f"/console/effects/{second.id}"), "Rewind its agent from here")
    assert 'value="2026-03-02T11:05:00"' in from_here.text
    begun = rewind(dana, agent="billing", since="2026-03-02T11:06")
    office.advance(seconds=5)

    assert "agent billing, since 11:06:00 CET" in words(begun)
    assert refunds(bank) == ["A-3", "A-2"]


def test_an_approver_is_told_who_may_rewind_and_can_freeze_meanwhile(office, bank):
    lee = office.open_with_undo().signed_in("lee")
    office.token("dana", "operator")
    paid(office, "A-1")
    office.pay("A-2", run="night")

    plan = lee.get("/console/rewinds/plan?run=night")
    assert "Only an operator may begin it: send this page to dana." in words(plan)
    assert lee.post("/console/rewinds", run="night").status_code == 403
    assert "Frozen: run night." in words(lee.press(plan, "Freeze it now"))
    office.advance(minutes=10)

    assert bank.payments == [("A-1", 500)]


def test_undos_that_need_someone_else_are_foretold_and_approved_in_a_batch(office, bank):
    office.open_with_undo(approvals=1, notify=["payments"])
    dana, lee = office.signed_in(role="operator"), office.signed_in("lee")
    paid(office, "A-1", "A-2")
    plan = dana.get("/console/rewinds/plan?run=night")
    assert words(plan).count("would wait for 1 approval from lee.") == 3

    page = dana.press(plan, "Begin the rewind")
    office.advance(minutes=5)
    assert "It waits for a person." in words(page)
    assert "you may not approve its undos" in words(page)
    assert refunds(bank) == []

    lee.press(lee.press(lee.get(page.url), "Review 2 undos"), "Approve 2 effects")
    office.advance(seconds=5)
    assert refunds(bank) == ["A-2", "A-1"]


def test_a_plan_does_not_promise_an_undo_that_its_policy_refuses(office):
    no = {"when": "args.amount > 100", "deny": True, "reason": "Too large to refund"}
    dana = office.open_with_undo(rules=[no]).signed_in(role="operator")
    paid(office, "A-1")

    plan = words(dana.get("/console/rewinds/plan?run=night"))

    assert "a policy would refuse 1" in plan
    assert "Too large to refund" in plan


def test_a_failed_undo_is_on_top_and_stays_on_the_queue_until_it_is_ticked_off(office, bank):
    dana = office.open_with_undo().signed_in(role="operator")
    bank.will(Answer(), Answer(500), refusal(400))
    failed, _ = paid(office, "A-1", "A-2")
    begun = rewind(dana)
    office.advance(seconds=5)

    page = words(dana.get(begun.url))
    assert "It has ended. 2 effects were not undone." in page
    assert page.index("Its undo failed") < page.index("In doubt") < page.index("Every step")
    assert "That it was not undone" in words(dana.get(f"/console/effects/{failed.id}"))
    queue = dana.get("/console/")
    assert "2 effects could not be undone." in words(queue)
    assert "Recipient: bob · Owner: payments" in words(dana.click(queue, "Open the ledger"))

    tick = f"/console/ledger/{failed.id}/tick"
    assert "Say how it was put right" in words(dana.post(tick, note=" "))
    dana.post(tick, note="Bob wired it back")
    second = office.signed_in("lee").post(tick, note="I will ring Bob")

    assert "dana had closed it already: Bob wired it back" in words(second)
    assert "1 effect could not be undone." in words(dana.get("/console/"))
    ledger = dana.get("/console/ledger")
    assert "wired" not in words(ledger)
    assert "Closed by dana at 11:06:05 CET: Bob wired" in words(dana.click(ledger, "Show closed"))
    assert refunds(bank) == []


def test_the_export_has_every_page_and_neither_a_formula_nor_a_secret(office, monkeypatch):
    monkeypatch.setattr("gatekeeper.console.ledger._ENTRIES", 1)
    dana, kay = office.open().signed_in(role="operator"), office.signed_in("kay", "auditor")
    paid(office, "A-1", "A-2", "A-3", to=f"=1+1 {HOSTILE}", pin="hunter2-9")
    rewind(dana)
    page = kay.click(kay.get("/console/ledger"), "Later entries")
    assert "Tick" not in words(page)
    monkeypatch.setattr("gatekeeper.rules.limits.PAGE_ITEMS", 2)

    export = kay.click(page, "Export CSV")

    rows = list(csv.DictReader(io.StringIO(export.text)))
    assert tuple(rows[0]) == LedgerEntry.__struct_fields__
    assert [(r["recipient"][:5], r["owner"], r["why"]) for r in rows] == [
        ("'=1+1", "payments", "no_undo")
    ] * 3
    assert "hunter2" not in export.text
    assert export.headers["Content-Disposition"] == 'attachment; filename="ledger.csv"'


def test_a_long_plan_says_what_is_on_other_pages(office, monkeypatch):
    monkeypatch.setattr("gatekeeper.console.rewinds._STEPS", 2)
    dana = office.open_with_undo().signed_in(role="operator")
    paid(office, "A-1", "A-2", "A-3")

    plan = dana.get("/console/rewinds/plan?run=night")

    assert "This page has 2 of the 3." in words(plan)
    assert "Refund A-1" in words(dana.click(plan, "Older effects of this plan"))
    assert "Refund A-1" in words(dana.click(dana.press(plan, "Begin the rewind"), "Older steps"))


def test_an_incident_is_rewound_from_its_page(office, bank):
    dana, log = office.open_with_undo().signed_in(role="operator"), Log()
    paid(office, "A-1")
    log.pay("X-9", run="night")
    office.report(log)
    [incident] = office.call("incidents", check="bypass")["items"]

    plan = dana.click(dana.get(f"/console/incidents/{incident['id']}"), "Plan a rewind")
    assert "It was done outside the gate." in words(plan)
    begun = dana.press(plan, "Begin the rewind")
    office.advance(seconds=5)

    assert "1 effect was not undone" in words(begun)
    assert refunds(bank) == ["A-1"]


@pytest.mark.parametrize(
    ("query", "why"),
    [
        ("agent=billing", "Give a run, or an agent and the time"),
        ("run=nihgt", "Check the spelling"),
        ("agent=billing&since=yesterday", "since"),
        ("agent=billing&since=0001-01-01T00:00", "since"),
        ("run=night&action=payments.transfr", "Did you mean"),
        ("incident=in_0", "There is no incident"),
    ],
)
def test_a_scope_that_is_wrong_gets_the_form_back_and_no_button(office, query, why):
    page = office.open().signed_in(role="operator").get(f"/console/rewinds/plan?{query}")

    assert page.status_code in (404, 422)
    assert why in words(page)
    assert "Show the plan" in words(page)
    assert "Begin" not in words(page)
