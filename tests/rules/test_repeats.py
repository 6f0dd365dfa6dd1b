"""The table of repeats, at its edges."""

from decimal import Decimal

import pytest
from msgspec.structs import astuple, replace

from gatekeeper.rules import identity
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.times import DAY
from tests.rules.desk import PAY, Desk

ALIKE = {"lookalike": ["args.to"]}


def paid(**policy):
    return Desk(**policy).ask(to="bob").send().receipt("delivered")


def twin(desk):
    assert desk.change.new
    assert bool(desk.it.twin) == (desk.waits == ["approval"])
    return desk.it.twin and desk.it.twin.id


def test_the_same_act_is_a_duplicate_or_a_conflict_and_only_its_agent_learns_what_differs():
    desk = paid()

    assert (desk.ask(to="bob", note="again").logged, desk.it.also_asked_by) == (["duplicate"], ())
    assert desk.ask(amount=1).change.refusal.details["differs"] == ["amount", "to"]
    refusal = desk.ask(agent="support", to="ann").change.refusal
    assert refusal.details == {"id": "e1", "state": "delivered", "duplicate": False}
    assert desk.ask(agent="support", to="bob").it.also_asked_by == ("support",)


def test_a_reworded_retry_of_what_is_in_doubt_is_not_invited_to_repeat_it():
    doubted = Desk().ask(to="bob").send().receipt("in_doubt").ask(to="Bob").change.refusal

    assert doubted.message.endswith("Do not try it again: a person will find out.")
    assert "repeat_of" not in doubted.message
    assert "repeat_of=e1" in paid().ask(to="Bob").change.refusal.message


def test_a_retry_from_before_a_revision_or_an_erasure_is_still_a_duplicate():
    desk = Desk().ask(amount=1).revise(amount=2)
    assert [desk.ask(amount=n).logged for n in (1, 2, 3)] == [["duplicate"]] * 2 + [["conflict"]]

    desk.effects["e1"] = replace(desk.it, erased=True)
    assert desk.ask(amount=2).record("duplicate").content == {}
    assert desk.ask(amount=3).change.refusal.details["differs"] == []
    assert desk.record("conflict").content["args"]["amount"] == 3


def test_what_is_newly_ignored_no_longer_tells_two_requests_apart():
    assert paid().install(ignore=["args.to"]).ask(to="ann").logged == ["duplicate"]


def test_a_refusal_is_not_asked_for_again_but_a_correction_is_new_under_a_new_key():
    desk = Desk().ask(amount=1).send().receipt("failed")
    first = desk.it

    assert desk.ask(amount=1).logged == ["duplicate"]
    assert (twin(desk.ask(amount=2)), first.generation, desk.it.generation) == (None, 0, 1)
    assert desk.it.key != first.key
    assert desk.revise(amount=3).it.twin is None
    assert desk.revise(amount=1).it.twin.id == "e1"


def test_the_one_that_stands_answers_before_an_older_one_that_was_refused():
    desk = Desk().ask(amount=1).send().receipt("failed").ask(amount=2).revise(amount=1)

    assert desk.ask(amount=1).it.id == "e2"


def test_an_identity_is_remembered_from_its_end_and_for_ever_while_in_doubt():
    desk, doubt = paid(remember="1m"), Desk(remember="1m").ask().send().receipt("in_doubt")

    assert desk.wait(59_999).ask(to="bob").logged == ["duplicate"]
    assert twin(desk.wait(1).ask(to="bob")) is None
    assert doubt.wait(DAY).ask().logged == ["duplicate"]


@pytest.mark.parametrize(
    "reworded",
    [{"amount": 2, "run": "q"}, {"invoice": "B", "to": "Bob", "run": "q"}, {"invoice": "B"}],
)
def test_rewording_does_not_get_round_a_no_for_a_day(reworded):
    def after(ms, **request):
        return twin(Desk(**ALIKE).ask(to="bob").stop().wait(ms).ask(**request))

    assert [after(DAY - 1, **reworded), after(DAY, **reworded)] == ["e1", None]
    assert after(0, invoice="B", run="q") is None


def test_a_near_identity_always_needs_a_person_and_a_lookalike_does_for_a_day():
    assert twin(paid().wait(9 * DAY).ask(invoice=" a")) == "e1"
    assert twin(paid(**ALIKE).wait(DAY - 1).ask(invoice="B", to="bob")) == "e1"
    assert twin(paid(**ALIKE).wait(DAY).ask(invoice="B", to="bob")) is None
    assert twin(Desk(**ALIKE).ask(to="bob").ask(invoice="B", to="bob")) == "e1"
    assert twin(Desk(**ALIKE).ask().ask(invoice="B")) is None  # neither has the value
    assert twin(Desk(**ALIKE).ask(to="bob").stop("billing").ask(invoice="a", to="bob")) is None


def test_a_changed_identity_forgets_no_act():
    desk = paid().install(identity=["args.invoice", "args.to"])

    assert desk.effects["e1"].marks.folded in desk.asking(to="ann").all_marks
    assert twin(desk.ask(to="ann")) == "e1"


def test_a_deliberate_repeat_is_one_new_effect_shown_beside_what_it_really_repeats():
    desk = paid()

    assert twin(desk.ask(to="bob", repeat_of="e1")) == "e1"
    assert "same act" not in desk.it.twin.why
    assert (desk.ask(to="bob", repeat_of="e1").logged, desk.it.id) == (["duplicate"], "e2")
    assert twin(desk.ask(invoice="B", repeat_of="e1")) == "e1"
    assert twin(desk.ask(to="bob", repeat_of="e3")) == "e1"


@pytest.mark.parametrize("blank", [None, "", " \u200b"])
def test_a_blank_identity_is_refused(blank):
    with pytest.raises(BadInput, match="missing or empty"):
        Desk().ask(invoice=blank)


def test_folding_drops_what_a_model_varies_and_nothing_else():
    assert identity.fold({"k": ["B c", "\uff21\x01", "é\u200b"]}) == {"k": ["a", "bc", "é"]}
    assert identity.fold("5.00e2") == identity.fold(Decimal("500.0")) == identity.fold(500)
    assert identity.fold([{"b": 1}, 2]) == identity.fold([2, {"b": 1}])


def test_marks_and_keys_are_as_they_were_since_a_change_would_forget_every_act():
    it = Desk(**ALIKE).ask(invoice="A-7", to="Bob", amount=500).it

    marks = [mark[:8] for mark in astuple(it.marks)]
    assert marks == ["e1b8f65c", "23103d8d", "8a471d40", "badb9868", "eb87313e"]
    assert (it.key, it.digest[:16]) == ("4bc108bf547201da900285c5a79b5197", "30019e6e606d3406")


def test_two_actions_share_no_mark():
    desk = Desk(PAY | ALIKE | {"action": "mail"}, **ALIKE)

    assert desk.asking(to="bob").all_marks.isdisjoint(
        desk.asking(action="mail", to="bob").all_marks
    )


def test_a_conflict_names_the_arguments_that_differ_only_to_the_originals_agent():
    desk = Desk().ask(iban="DE1")

    assert "iban" in desk.ask().change.refusal.message
    assert "iban" not in desk.ask(agent="support").change.refusal.message
