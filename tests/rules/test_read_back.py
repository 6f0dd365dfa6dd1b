"""When a look-up is made, and what its answer is worth."""

import pytest

from gatekeeper.rules import attempts, messages, read_back
from gatekeeper.rules.effect import ReadBack, Seen, Sighting
from gatekeeper.rules.schedule import Schedule
from gatekeeper.rules.states import State
from gatekeeper.rules.times import HOUR
from tests.rules.desk import GATE, WALL, Desk

BANK = {"delay": "100s", "keeps_for": "1h"}
SURE_MS = 115_000  # the lease, then the delay
ALERT, CONTRADICTED = ([f"{kind} dana", f"{kind} lee"] for kind in ("in_doubt", "contradicted"))


def in_doubt(**receipt):
    return Desk(bank=BANK).ask().send().receipt("in_doubt", **receipt)


def begin(desk, address="a", account="k"):
    change, begun = read_back.begin(desk.it, desk.world, address=address, account=account)
    desk.keep(change)
    return begun


def answer(desk, seen, number=None, **more):
    sighting = Sighting(Seen(seen), "hm", {"n": 2}, **more)
    return desk.do(attempts.looked_up, number=number or desk.it.read_back.number, sighting=sighting)


def look(desk, seen, **more):
    assert begin(desk)
    return answer(desk, seen, **more)


def test_it_is_looked_up_at_once_and_people_are_told_only_when_that_is_overdue():
    desk = in_doubt()

    assert (desk.told, desk.timers) == ([], Schedule(WALL + 70_000, look_up_at_ms=WALL))
    assert [desk.after(69_999).told, desk.after(1).told, desk.after(1).told] == [[], ALERT, []]


def test_a_look_up_is_leased_and_counts_as_unclear_until_it_is_answered():
    desk = in_doubt()

    assert begin(desk)
    assert desk.it.read_back == ReadBack(
        WALL + 15_000, WALL + 15_000, WALL + 70_000, 1, WALL, 1, "k", False, GATE + 15_000
    )
    assert desk.record("look_up_began").data == {"number": 1}
    assert [begin(desk.wait(14_999)), begin(desk.wait(1), account="other")] == [False, True]
    assert desk.record("look_up_began").data == {"number": 2, "other_account": True}


def test_after_twenty_unclear_answers_or_a_move_it_is_left_to_people():
    unclear, moved = in_doubt(), in_doubt()

    assert [begin(unclear.wait(15_000)) for _ in range(21)] == [True] * 20 + [False]
    assert not begin(moved, address="b")
    for desk in (unclear, moved):
        assert (desk.logged[0], desk.told, desk.timers) == ("read_back_ended", ALERT, Schedule())
        assert (begin(desk), desk.logged) == (False, [])


def test_unclear_answers_are_asked_for_ever_more_slowly():
    desk = in_doubt()

    assert look(desk, "unclear").timers.look_up_at_ms == WALL + 1_000
    assert look(desk.wait(1_000), "unclear").timers.look_up_at_ms == WALL + 5_000
    assert (
        look(desk.wait(4_000), "unclear", retry_after_ms=20_000).it.read_back.due_ms
        == WALL + 25_000
    )


def test_not_found_is_asked_again_through_the_delay_and_wakes_nobody():
    desk = look(in_doubt(), "not_found")
    assert desk.timers == Schedule(WALL + 80_000, look_up_at_ms=WALL + 10_000)

    look(desk.wait(10_000), "not_found")
    assert look(desk.wait(10_000), "not_found").timers.look_up_at_ms == WALL + 36_000
    assert (desk.it.read_back.unclear, desk.told) == (0, [])


def test_an_answer_that_is_stored_twice_does_not_break_the_next():
    desk = answer(look(in_doubt(), "not_found"), "not_found")  # its first commit seemed to fail

    assert look(desk.wait(10_000), "unclear").timers.look_up_at_ms == WALL + 11_000


def test_not_found_is_proof_only_from_a_look_up_that_began_after_the_delay():
    desk = in_doubt().wait(SURE_MS - 1)
    begin(desk)

    assert answer(desk.wait(5), "not_found").state == "in_doubt"
    assert desk.timers.look_up_at_ms == WALL + SURE_MS + 4
    on_time = look(in_doubt().wait(SURE_MS), "not_found")
    assert (on_time.state, on_time.it.decision.cause, on_time.told) == ("failed", "resolution", [])


def test_a_clock_set_ahead_does_not_shorten_the_delay():
    desk = in_doubt().set_clock(10 * SURE_MS)

    assert look(desk.wait(SURE_MS - 1), "not_found").state == "in_doubt"
    assert look(desk.wait(1), "not_found").state == "failed"


@pytest.mark.parametrize("delay", ["100s", "0s"])
def test_late_word_of_an_attempt_spoils_the_look_up_under_way_though_the_clock_is_behind(delay):
    desk = Desk(bank=BANK | {"delay": delay}).ask().send().after(15_000).wait(100_000)
    begin(desk)

    desk.set_clock(-200_000).receipt("in_doubt")

    assert answer(desk, "not_found").state == "in_doubt"


def test_a_clock_set_back_does_not_lengthen_the_destinations_memory():
    desk = look(in_doubt().wait(HOUR).set_clock(-HOUR // 2), "not_found")

    assert (desk.state, desk.logged[1]) == ("in_doubt", "read_back_ended")


def test_an_answer_that_outlived_its_lease_can_only_find_it():
    desk = in_doubt().wait(SURE_MS)
    begin(desk)
    begin(desk.wait(15_000))

    assert answer(desk, "not_found", number=1).state == "in_doubt"
    assert (answer(desk, "found", number=1).state, desk.it.result) == ("delivered", {"n": 2})
    assert (desk.told, desk.change.overtakes, desk.timers) == ([], None, Schedule())
    assert (answer(desk, "found").logged, desk.told) == (["looked_up"], [])


@pytest.mark.parametrize(
    ("why", "desk", "account"),
    [
        ("showed its key", lambda: look(in_doubt(), "unclear", traced=True).wait(SURE_MS), "k"),
        ("other credentials", lambda: in_doubt().wait(SURE_MS), "other"),
        ("still be running", lambda: in_doubt(runaway=True).wait(SURE_MS), "k"),
        (
            "other templates",
            lambda: in_doubt().install(bank=BANK | {"shape": "s"}).wait(SURE_MS),
            "k",
        ),
        ("forgotten", lambda: in_doubt().wait(3_600_000), "k"),
    ],
)
def test_absence_proves_nothing_where_it_could_have_been_missed(why, desk, account):
    begin(desk := desk(), account=account)

    assert (answer(desk, "not_found").state, desk.told) == ("in_doubt", ALERT)
    assert why in desk.record("read_back_ended").content["reason"]
    assert (answer(desk, "not_found").state, desk.logged) == ("in_doubt", ["looked_up"])


def test_people_are_told_at_once_where_only_they_can_say_that_it_failed():
    desk = look(in_doubt(runaway=True), "not_found")

    assert (desk.told, desk.timers) == (ALERT, Schedule(look_up_at_ms=WALL + 10_000))


def test_a_key_that_proves_nothing_is_not_looked_up():
    at_once = in_doubt(retry=False)
    late = Desk(bank=BANK).ask().send().after(15_000).receipt("in_doubt", retry=False)

    for desk in (at_once, late):
        assert (desk.told, desk.timers) == (ALERT, Schedule())


def test_a_late_receipt_starts_the_delay_again_or_casts_doubt_on_a_failure():
    waiting, failed = (Desk(bank=BANK).ask().send().after(SURE_MS) for _ in range(2))

    assert look(waiting.receipt("in_doubt"), "not_found").state == "in_doubt"
    assert look(failed, "not_found").receipt("in_doubt").told == CONTRADICTED
    assert failed.change.overtakes


@pytest.mark.parametrize(
    ("resolved", "seen", "overtakes"),
    [(State.FAILED, "found", True), (State.DELIVERED, "not_found", False)],
)
def test_people_hear_of_a_look_up_that_contradicts_them(resolved, seen, overtakes):
    begin(desk := in_doubt().wait(SURE_MS))

    answer(desk.resolve(resolved), seen)

    assert (desk.state, desk.told) == ("delivered", CONTRADICTED)
    assert bool(desk.change.overtakes) is overtakes


def test_an_early_not_found_is_no_trace_so_a_later_one_proves_failure():
    desk = look(look(in_doubt(), "not_found").wait(SURE_MS), "not_found")

    assert (desk.state, desk.it.decision.reason) == ("failed", messages.NOT_FOUND)
    assert desk.record("looked_up").content == {"reason": "hm", "result": {"n": 2}}


def test_with_no_delay_absence_is_proof_from_the_end_of_the_lease():
    desk = Desk(bank=BANK | {"delay": "0s"}).ask().send().after(15_000)

    assert look(desk, "not_found").state == "failed"


def test_look_ups_fall_on_whole_milliseconds():
    desk = Desk(bank=BANK | {"delay": "100005ms"}).ask().send().receipt("in_doubt")

    assert look(desk, "not_found").timers.look_up_at_ms == WALL + 10_000


def test_not_found_proves_nothing_once_the_read_back_is_taken_out():
    begin(desk := in_doubt().wait(SURE_MS))

    assert answer(desk.install(), "not_found").state == "in_doubt"


def test_a_clear_answer_leaves_the_count_of_unclear_ones_as_it_was():
    desk = look(in_doubt(), "unclear")

    assert look(desk.wait(5_000), "not_found").it.read_back.unclear == 1
