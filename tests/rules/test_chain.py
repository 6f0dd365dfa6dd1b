"""Linking records, and what the verifier makes of each kind of damage."""

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec import to_builtins
from msgspec.structs import replace

from gatekeeper.rules import chain
from gatekeeper.rules.change import Record
from gatekeeper.rules.effect import Moment
from gatekeeper.rules.verify import Blanks, Verifier
from tests.rules.desk import Desk

KEY, OTHER_KEY = (Ed25519PrivateKey.from_private_bytes(bytes([n] * 32)) for n in (1, 2))
TRUSTED = [KEY.public_key().public_bytes_raw().hex()]


def linked(*records):
    entries = []
    for seq, record in enumerate(records, 1):
        prev = entries[-1]["hash"] if entries else chain.GENESIS
        entries.append(chain.link(record, seq=seq, prev=prev, now=Moment(seq, 7), salt="5" * 32))
    return entries


def signed_at(entry, key=KEY):
    return chain.sign(key, seq=entry["seq"], hash_=entry["hash"], now_ms=9)


def with_checkpoint(entry, checkpoint=None):
    return entry | {"checkpoint": to_builtins(checkpoint or signed_at(entry))}


def verified(entries, keys=(), *pinned):
    verifier = Verifier(keys, *pinned)
    for entry in entries:
        verifier.record(entry)
    return verifier.finish()


SAID = Record("said", "dana", None, {"n": 1}, {"text": "hello"})
ONE, TWO, THREE = linked(SAID, SAID, Record("ended"))
BLANK = {"salt": None, "content": None}


def test_a_record_names_its_effect_and_keeps_content_beside_the_hash():
    [record, *_] = Desk().ask().change.records
    [entry] = linked(record)

    about = [entry[key] for key in ("effect", "action", "agent", "run", "state", "policy")]
    assert (entry["salt"], entry["content"]) == ("5" * 32, record.content)
    assert about == ["e1", "pay", "billing", "r", "held", record.effect.terms.policy]
    assert (ONE["time"], ONE["gate_ms"], ONE["actor"]) == ("1970-01-01T00:00:00.001Z", 7, "dana")
    assert (ONE["content"], chain.hash_of(ONE | BLANK)) == (SAID.content, ONE["hash"])
    assert [THREE[key] for key in ("salt", "content", "content_digest")] == [None] * 3


@pytest.mark.parametrize(
    ("entries", "problem"),
    [
        ([ONE, THREE], "is where record 2 should be"),
        ([ONE, linked(Record("other"), SAID)[1]], "does not follow"),
        ([ONE | {"actor": "lee"}], "was edited"),
        ([ONE | {"actor": "\ud800"}], "was edited"),
        ([ONE | {"content": {"text": "\ud800"}}], "was edited"),
        ([ONE | {"content": None}], "was edited"),
        ([ONE | {"salt": "5" * 31}], "was edited"),
        ([ONE | {"salt": 5}], "was edited"),
        ([ONE, TWO, THREE | {"content": {}}], "was edited"),
        ([ONE, TWO, THREE | {"salt": ""}], "was edited"),
        ([ONE | BLANK], "Record 1 has lost its content"),
        ([ONE | {"more": 1}], "follows record 0 is not a log record"),
        ([[]], "is not a log record"),
        ([ONE | {"seq": True}], "has no number"),
        ([ONE | {"checkpoint": {}}], "malformed"),
        ([ONE | {"checkpoint": with_checkpoint(ONE)["checkpoint"] | {"more": 1}}], "malformed"),
        ([with_checkpoint(ONE, replace(signed_at(ONE), format=2))], "Upgrade"),
        ([with_checkpoint(ONE, replace(signed_at(ONE), time="later"))], "false signature"),
        (
            [with_checkpoint(ONE, replace(signed_at(ONE), key=TRUSTED[0].upper()))],
            "false signature",
        ),
        ([with_checkpoint(ONE), with_checkpoint(TWO, signed_at(ONE))], "does not match"),
    ],
)
def test_each_kind_of_damage_is_named_and_then_nothing_is_called_proven(entries, problem):
    result = verified(entries)

    [found] = result.problems
    assert problem in found
    assert (result.ok, result.signed_through, result.proven, result.unproven) == (False, 0, [], [])


def test_a_key_proves_only_what_it_signed():
    result = verified([ONE, with_checkpoint(TWO), THREE], TRUSTED)

    assert (result.ok, result.records, result.checkpoints, result.signed_through) == (True, 3, 1, 2)
    assert [line[:16] for line in result.proven] == ["Records 1 to 2 a"]
    assert [line[:16] for line in result.unproven] == ["That its end is ", "The last record,"]
    [unsigned] = verified([ONE], TRUSTED).problems
    [foreign] = verified([with_checkpoint(ONE, signed_at(ONE, OTHER_KEY))], TRUSTED).problems
    assert ("Nothing in this log" in unsigned, "did not give" in foreign) == (True, True)


def test_kept_checkpoints_prove_the_log_up_to_the_newest_and_show_a_cut():
    kept = signed_at(TWO), signed_at(ONE)
    whole, longer = verified([ONE, TWO], (), *kept), verified([ONE, TWO, THREE], (), *kept)

    assert [line[:16] for line in whole.proven] == ["Records 1 to 2 a"]
    assert [line[:27] for line in whole.unproven] == ["That nothing after record 2"]
    assert "all after record 2" in longer.unproven[0]
    assert "the whole log" in verified([]).unproven[0]
    assert "covers record 2, which is gone" in verified([], (), *kept).problems[0]
    assert "record 1 does not match" in verified(linked(Record("other")), (), *kept).problems[0]
    assert chain.kept_checkpoint({"checkpoint": to_builtins(kept[0])}) == kept[0]
    assert [chain.kept_checkpoint(it) for it in (to_builtins(kept[0]), [])] == [kept[0], None]


def test_the_closing_checkpoint_is_counted_once_and_the_database_can_expect_a_record():
    verifier = Verifier()
    for seq, hash_ in [(0, "none"), (1, ONE["hash"]), (3, THREE["hash"])]:
        verifier.expect(seq, hash_)
    for entry in (with_checkpoint(ONE), with_checkpoint(TWO)):
        verifier.record(entry)
    verifier.checkpoint(to_builtins(signed_at(TWO)))

    result = verifier.finish()

    assert (result.checkpoints, len(result.problems)) == (2, 1)
    assert "expects a record 3" in result.problems[0]


def test_only_a_later_erasure_accounts_for_a_blank():
    def after(type_, records):
        *said, last = linked(SAID, SAID, Record(type_, data={"records": records}))
        return verified([*(entry | BLANK for entry in said), last])

    result = after("erased", [2, 1, 1, "1", 9])
    assert (result.ok, result.erased, "2 erased records" in result.unproven[2]) == (True, 2, True)
    assert [len(after(*it).problems) for it in [("erased", [1]), ("erased", 1), ("said", [1])]] == [
        1,
        2,
        2,
    ]


def test_blanks_are_kept_at_any_number():
    blanks = Blanks()
    for seq in (9_000, 4_096, 4_095, 4_096):
        blanks.see(ONE | BLANK | {"seq": seq})

    assert (bool(blanks), list(blanks)) == (True, [4_095, 4_096, 9_000])


def test_twenty_problems_are_listed_and_then_that_there_are_more():
    blanked = [entry | BLANK for entry in linked(*[SAID] * 30)]

    for problems in (verified([[]] * 30).problems, verified(blanked).problems):
        assert (len(problems), problems[-1]) == (21, "There are more.")


def test_what_is_no_number_in_an_erasure_accounts_for_no_record():
    blanks = Blanks()
    blanks.see(ONE | BLANK | {"seq": 4_096})

    blanks.see(TWO | {"type": "erased", "data": {"records": ["4096", None]}})

    assert (list(blanks), blanks.erased) == ([4_096], 0)


def test_the_verdict_says_how_far_and_when_the_log_was_signed():
    assert verified([ONE]).signed_through == 0
    assert "at 1970-01-01T00:00:00.009Z" in verified([with_checkpoint(ONE)], TRUSTED).proven[0]


def test_the_verdict_counts_the_records_that_no_checkpoint_covers():
    for unsigned, said in [([TWO], "The last record,"), ([TWO, THREE], "The last 2 records,")]:
        assert said in " ".join(verified([with_checkpoint(ONE), *unsigned], TRUSTED).unproven)
