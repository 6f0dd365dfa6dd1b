"""Whose turn it is to be told."""

from msgspec.structs import replace

from gatekeeper.rules import life, people
from gatekeeper.rules.rota import Shift
from gatekeeper.rules.schedule import Schedule
from gatekeeper.rules.times import HOUR, format_time
from tests.rules.desk import GATE, WALL, Desk

ALL = ["dana", "lee", "sam"]
STEPS = {"hold": "5m", "notify": ALL, "escalate_after": "1m", "paged": ALL}
# Dana's shift ends 20 s after the request.
ROTA = {"people": ["dana", "lee"], "timezone": "UTC", "shift": "1h"}
ROTA |= {"start": format_time(WALL + 20_000 - HOUR)}
PAGERDUTY = {"duty": {"pagerduty": "P1"}}


def fail(desk):
    return desk.do(life.notice_failed, desk.change.notices[0], "gone")


def test_each_step_is_told_in_its_turn_and_none_after_the_last():
    desk = Desk(**STEPS).ask()

    assert (desk.told, desk.timers.due_gate_ms) == (["held dana"], GATE + 60_000)
    assert [desk.after(59_999).told, desk.after(1).told] == [[], ["held lee"]]
    assert desk.timers.due_gate_ms == GATE + 120_000
    assert (desk.after(60_000).told, desk.timers.due_gate_ms) == (["held sam"], None)


def test_a_look_ends_the_escalation():
    desk = Desk(**STEPS).ask().do(life.open_, by="dana")

    assert desk.told == []
    assert (desk.after(60_000).told, desk.timers.due_gate_ms) == ([], GATE + 300_000)


def test_a_step_that_cannot_be_reached_takes_no_turn_and_the_fallback_comes_last():
    desk = Desk(**STEPS | {"notify": ["dana", "lee"]}).ask()

    assert fail(desk).told == ["held lee"]
    assert fail(desk).told == ["undelivered sam"]
    assert people.unreached(desk.it, desk.world) == ("dana", "lee")
    assert people.named(desk.it, desk.world) == ("dana", "lee", "sam")


def test_once_someone_could_not_be_woken_the_console_is_no_step():
    desk = Desk(**STEPS | {"paged": ["dana", "sam"]}).ask()

    assert fail(desk).told == ["held lee", "held sam"]
    assert Desk(**STEPS | {"paged": []}).ask().told == ["held dana"]


def test_enough_approvers_are_told_at_once_and_no_more_than_that_takes():
    assert Desk(**STEPS, approvals=2).ask().told == [f"held {name}" for name in ALL]
    assert Desk(**STEPS, approvals=1).ask().told == ["held dana"]
    assert Desk(**STEPS, approvals=1, approvers=["sam"]).ask().told == ["held dana", "held sam"]
    assert fail(Desk(**STEPS, approvals=1, approvers=["dana", "sam"]).ask()).told == [
        "held lee",
        "held sam",
    ]


def test_whoever_asked_is_neither_told_nor_counted():
    desk = Desk(**STEPS, approvals=1).ask(agent="dana")

    assert (desk.told, people.named(desk.it, desk.world)) == (["held lee"], ("lee", "sam"))
    assert desk.approve("dana").refusal == "forbidden"


def test_a_handover_tells_the_new_person_and_leaves_the_old_one_their_say():
    desk = Desk(notify=["duty"], approvals=1, book={"rotas": {"duty": ROTA}}).ask()

    assert (desk.told, desk.timers.due_wall_ms) == (["held dana"], WALL + 20_000)
    assert (desk.after(20_000).told, desk.approve("dana").state) == (["held lee"], "ready")
    assert (
        Desk(notify=["duty"], book={"rotas": {"duty": ROTA}}).ask().timers.due_wall_ms
        == WALL + HOUR
    )


def test_a_change_that_tells_nobody_new_is_logged_all_the_same():
    desk = Desk(notify=["duty", "lee"], approvals=1, book={"rotas": {"duty": ROTA}}).ask()

    assert [desk.after(19_999).logged, desk.after(1).logged] == [[], ["rechecked"]]


def test_pagerdutys_word_holds_until_its_shift_ends_and_then_the_fallback_is_alerted():
    desk = Desk(notify=["duty"], hold="5s", paged=ALL, book={"rotas": PAGERDUTY})
    desk.given(on_call={"duty": Shift(("lee", "stranger"), WALL + 1)})

    assert desk.ask().told == ["held lee"]
    assert desk.wait(1).ask(invoice="B").told == ["undelivered sam"]
    assert desk.timers.due_wall_ms == WALL + 1 + HOUR


def test_an_empty_rota_is_not_made_up_for_by_the_console():
    def waits(paged):
        book = {"rotas": PAGERDUTY}
        return Desk(notify=["duty", "lee"], hold="5s", paged=paged, book=book).ask().waits

    assert [waits(["dana"]), waits([])] == [["notice", "window"], ["window"]]


def test_an_alert_goes_on_until_someone_new_is_woken():
    world = Desk(paged=["lee", "sam"]).world

    assert people.next_to_alert("pay", [], world) == {"dana": "dana", "lee": "lee"}
    assert people.next_to_alert("pay", ["dana", "lee"], world) == {"sam": "sam"}


def test_nothing_escalates_or_hands_over_where_nobody_was_told():
    policy = STEPS | {"hold": "0s", "notify": ["duty", "sam"], "reviewers": ["fraud"]}

    desk = Desk(**policy, book={"rotas": {"duty": ROTA}}).ask()

    assert (desk.told, desk.timers) == ([], Schedule(WALL + HOUR))


def test_an_effect_whose_policy_is_gone_has_no_approver_and_no_next_step():
    desk = Desk(**STEPS).ask().install(book={"policies": {}})

    assert people.approvers(desk.it, desk.world) == ()
    assert people.next_escalation_gate_ms(desk.it, desk.world) is None


def test_whoever_asked_is_told_only_of_an_undo_that_would_reach_nobody_else():
    def not_told(notify, undoes):
        desk = Desk(notify=notify).ask(agent="dana")
        effect = replace(desk.it, request=replace(desk.it.request, undoes=undoes))
        return people.not_told(effect, desk.world)

    assert not_told(["dana"], undoes="e0") == ()
    assert not_told(["dana"], undoes=None) == not_told(["dana", "lee"], undoes="e0") == ("dana",)
