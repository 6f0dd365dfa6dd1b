"""What a rewind does next with one effect."""

import pytest
from msgspec.structs import replace

from gatekeeper.rules import rewind
from gatekeeper.rules.rewind import Rewind, Scope, Step, Why
from tests.rules.desk import SECRET, WALL, Desk

REFUND = {"action": "refund", "kind": "transfer", "identity": ["args.of"], "destination": "bank"}
UNDO = {"action": "refund", "args": {"of": "id", "sum": "args.amount"}, "within": "1m"}


def paid(refund=REFUND, amount=5, **policy):
    return Desk(refund, **{"undo": UNDO} | policy).ask(amount=amount).send().receipt("delivered")


def step(desk, undo=None):
    found = rewind.step_for(desk.effects["e1"], undo, desk.world, SECRET)
    return found.why or found.fate


def asking(desk):
    return rewind.asking_to_undo(desk.effects["e1"], desk.world, SECRET, by="root", run="rw")


def undo(desk):
    names = {"id_": f"u{len(desk.effects)}", "salt": "", "secret": SECRET}
    earlier = list(desk.effects.values())
    return desk.keep(
        rewind.request_undo(desk.effects["e1"], asking(desk), earlier, desk.world, **names)
    )


def test_each_state_has_its_step():
    desk = Desk(REFUND, undo=UNDO).ask(amount=5)

    assert [step(desk), step(desk.send())] == ["to_stop", "sending"]
    assert [step(desk.receipt("in_doubt")), step(desk.receipt("delivered"))] == [
        "in_doubt",
        "to_undo",
    ]
    assert step(Desk().ask().stop()) == "stopped"
    assert step(Desk().ask().send().receipt("failed")) == "never_sent"


def test_what_cannot_be_undone_goes_to_the_ledger_with_its_reason():
    erased, unfit = paid(), paid(undo=UNDO | {"args": {"other": "id"}})
    erased.effects["e1"] = replace(erased.it, erased=True)

    assert [step(paid().wait(60_000)), step(paid().wait(60_001))] == ["to_undo", "too_late"]
    assert step(paid(undo=UNDO | {"within": None}).wait(10**9)) == "to_undo"
    assert step(paid(undo=None)) == step(paid().install(book={"policies": {}})) == "no_undo"
    assert step(paid(REFUND | {"destination": "caller"})) == "no_destination"
    assert step(paid().install(undo=UNDO)) == "no_destination"
    assert [step(erased), step(paid(amount=None)), step(unfit)] == [
        "erased",
        *["undo_impossible"] * 2,
    ]


def test_an_undo_waits_for_its_turn_and_then_reverses_its_effect():
    desk = undo(paid(secret=["args.amount"]))
    assert (desk.waits, desk.it.terms.secret, step(desk, desk.it)) == (
        ["turn"],
        ("args.sum",),
        "undoing",
    )

    assert desk.it.request.reason == "To undo e1."
    assert desk.do(rewind.give_turn).logged == ["turn_came", "ready"]
    assert desk.do(rewind.give_turn).logged == []
    assert step(desk.send(), desk.it) == "undoing"
    assert step(desk.receipt("in_doubt"), desk.it) == "undo_in_doubt"
    assert step(desk.receipt("delivered"), desk.it) == "undone"
    desk.keep(rewind.reverse(desk.effects["e1"], desk.it))
    assert (desk.state, desk.it.undo, step(desk)) == ("reversed", "u1", "undone")


def test_an_undo_that_was_stopped_is_asked_for_again_as_a_repeat_of_the_latest():
    desk = undo(paid()).stop("sam")

    assert (step(desk, desk.it), desk.do(rewind.give_turn).logged) == ("undo_failed", [])
    assert (undo(desk).it.request.repeat_of, "approval" in desk.waits) == ("u1", True)
    assert undo(desk.stop("sam")).it.request.repeat_of == "u2"


def test_only_the_very_same_act_done_after_it_left_counts_as_its_undo():
    desk = paid().wait(1).ask(action="refund", of="e1", sum=5, invoice=None)
    request = replace(desk.it.request, args={"of": "e1", "sum": 5})
    done = replace(desk.send().it, request=request, marks=asking(desk).marks)
    others = [
        replace(done, created_ms=WALL),
        replace(done, state="ready"),
        replace(done, id="e1"),
        replace(done, request=replace(request, undoes="e0")),
        replace(done, marks=replace(done.marks, identity="other")),
        replace(desk.it, marks=replace(done.marks, wording="other")),
    ]

    assert rewind.already_undoing(desk.effects["e1"], asking(desk), [*others, done]) is done


def test_watching_rewrites_an_effect_only_to_add_something():
    effect = paid().it
    watched = rewind.watch(effect).effect
    with_undo = rewind.watch(watched, replace(effect, id="u1")).effect

    assert (watched.in_rewind, watched.undo, with_undo.undo) == (True, None, "u1")
    assert rewind.watch(with_undo).effect is with_undo


@pytest.mark.parametrize(
    ("why", "told"), [(Why.NO_UNDO, []), (Why.UNDO_FAILED, ["sam", "dana", "lee"])]
)
def test_people_and_the_operator_are_told_only_of_a_surprise(why, told):
    its, entry = Rewind("rw", "sam", Scope(), "fz", WALL), Step(rewind.Fate.IN_LEDGER, why, "so")

    desk = paid().do(rewind.not_undone, its, entry, "u1")

    assert desk.told == [f"not_undone {name}" for name in told]
    assert desk.record("not_undone").data == {"rewind": "rw", "why": why, "undo": "u1"}


def test_the_log_has_a_requests_terms_and_says_what_an_undo_undoes():
    plain, undoing = Desk(hold="5s").ask().record("requested"), undo(paid()).record("requested")

    assert plain.content["terms"]["hold_ms"] == 5_000
    assert plain.data.keys() == {"digest", "key", "repeat_of", "twin"}
    assert (undoing.data["undoes"], undoing.data.keys() > plain.data.keys()) == ("e1", True)


def test_an_undo_that_left_with_other_arguments_may_have_undone_only_a_part():
    desk = undo(paid()).do(rewind.give_turn).send().receipt("delivered")
    sent = desk.it.marks.wording

    def after(*earlier, undoes="e1"):
        request = replace(desk.it.request, undoes=undoes)
        done = replace(desk.it, earlier_wordings=earlier, request=request)
        return rewind.step_for(desk.effects["e1"], done, desk.world, SECRET)

    assert "u1 was revised before it left" in after("as asked").detail
    assert after(sent, "changed and changed back").fate == "undone"
    assert after("an agent's own refund", undoes=None).fate == "undone"


def test_the_ledger_says_why_an_undo_cannot_be_asked_for():
    desk = paid(undo=UNDO | {"args": {"other": "id"}})

    found = rewind.step_for(desk.effects["e1"], None, desk.world, SECRET)

    assert found.detail == "its undo cannot be asked for: args.of is missing or empty"
