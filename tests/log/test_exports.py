"""An auditor has an export, and no gate."""

import codecs
import gzip
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec import to_builtins

from gatekeeper import readers
from gatekeeper.keys import SigningKey
from gatekeeper.rules import chain, exact

KEY = ("--key", "gatekeeper.key.pub")


@pytest.fixture
def verify(log_command):
    def run(lines, *options):
        Path("copy").write_bytes(b"".join(lines))
        return log_command("verify", "copy", *options)

    return run


def parsed(lines):
    return [exact.loads_trusted(line) for line in lines]


def written(entries):
    return [exact.dumps(entry) + b"\n" for entry in entries]


def forged(lines):
    """Another actor on record 2, with every hash made good and a signature by the forger's key."""
    records, prev = parsed(lines[:-1]), chain.GENESIS
    records[1]["actor"] = "mallory"
    for record in records:
        record.pop("checkpoint", None)
        record["prev"] = prev
        record["hash"] = prev = chain.hash_of(record)
    checkpoint = chain.sign(SigningKey.generate(), seq=len(records), hash_=prev, now_ms=0)
    return written([*records, {"checkpoint": to_builtins(checkpoint)}])


def test_an_untouched_export_verifies_however_it_travelled(exported, verify):
    raw = b"".join(exported)
    copies = [
        raw,
        raw.rstrip(),
        gzip.compress(raw),
        codecs.BOM_UTF8 + raw.replace(b"\n", b"\r\n\r\n"),
        raw.decode().encode("utf-16"),
    ]

    for copy in copies:
        assert verify([copy], *KEY).out.startswith(f"Intact: {len(exported) - 1} records")


def test_an_export_can_be_piped_in(exported):
    command = [sys.executable, "-m", "gatekeeper", "log", "verify", "-", "--json", *KEY]

    done = subprocess.run(command, input=b"".join(exported), capture_output=True, check=True)

    assert json.loads(done.stdout)["signed_through"] == len(exported) - 1


def test_an_edit_of_any_field_is_detected(exported, verify):
    entries = parsed(exported)
    for index in (0, 1, len(entries) - 2):
        for name, was in entries[index].items():
            for value in (None, "x", 7, [{}]):
                edited = [*entries[:index], entries[index] | {name: value}, *entries[index + 1 :]]
                assert value == was or verify(written(edited)).code == 1, (index, name, value)


def test_an_edit_of_any_field_of_the_checkpoint_is_detected(exported, verify):
    checkpoint = json.loads(exported[-1])["checkpoint"]
    edits = [{name: value} for name in [*checkpoint, "note"] for value in (None, "\ud800", 2)]
    edits += [{"signature": checkpoint["signature"].upper()}, {"time": "2020-01-01T00:00:00.000Z"}]

    for edit in edits:
        closing = json.dumps({"checkpoint": checkpoint | edit}).encode()
        assert verify([*exported[:-1], closing]).code == 1, edit


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"9007199254740993", b"9007199254740992"),
        (b"[0.10,", b"[0.1,"),
        (b'"amount":500', b'"amount":5000,"amount":500'),
        (b'"seq":2,', b'"seq":2,"approved":true,'),
        ("\ufffd".encode(), b"\xff"),
    ],
)
def test_an_edit_that_a_lax_reader_would_miss_is_detected(exported, verify, old, new):
    assert verify([b"".join(exported).replace(old, new, 1)]).code == 1


def test_dropping_repeating_or_swapping_any_line_or_cutting_the_tail_is_detected(exported, verify):
    for n, line in enumerate(exported):
        before, after = exported[:n], exported[n + 1 :]
        assert verify([*before, *after]).code == 1
        assert verify([*before, line, line, *after]).code == 1
        if after:
            assert verify([*before, after[0], line, *after[1:]]).code == 1
            assert verify([*before, line]).code == 1
            assert verify([*before, line, after[0][:40]]).code == 1
    assert verify([gzip.compress(b"".join(exported))[:-20]]).code == 1


def test_a_dropped_record_is_named(exported, verify):
    assert "Record 3 is where record 2 should be" in verify([exported[0], *exported[2:]]).out


def test_blanked_content_is_detected(exported, verify):
    entries = parsed(exported)
    entries[1] |= {"content": None, "salt": None}

    assert verify(written(entries)).out == (
        "NOT INTACT.\nRecord 2 has lost its content, and no erasure accounts for it.\n"
    )


def test_a_record_whose_own_hash_was_made_good_breaks_the_next(exported, verify):
    run = verify([exported[0], forged(exported)[1], *exported[2:]])

    assert "Record 3 does not follow" in run.out


def test_a_rewritten_chain_does_not_fit_the_real_checkpoint(exported, verify):
    assert "does not match the log" in verify([*forged(exported)[:-1], exported[-1]]).out


def test_a_chain_that_is_rewritten_and_signed_anew_takes_the_key_to_detect(exported, verify):
    assert "Not proven: Who signed it. Without --key" in verify(forged(exported)).out
    assert "a key that you did not give" in verify(forged(exported), *KEY).out
    assert verify(forged(exported), "--checkpoint", "log.ndjson").code == 1


def test_a_cut_back_to_an_earlier_checkpoint_takes_a_kept_one_to_detect(exported, verify):
    earlier = next(entry["checkpoint"] for entry in parsed(exported) if "checkpoint" in entry)
    cut = [*exported[: earlier["seq"]], *written([{"checkpoint": earlier}])]
    Path("kept.json").write_text(json.dumps(json.loads(exported[-1]), indent=2))

    assert "Not proven: That its end is all there" in verify(cut, *KEY).out
    assert "which is gone" in verify(cut, *KEY, "--checkpoint", "kept.json").out
    assert verify(exported, *KEY, "--checkpoint", "kept.json").out.count("Proven: ") == 2


def test_the_wrong_file_is_bad_use_and_no_verdict(exported, verify):
    Path("notes").write_text("hello\n")

    assert verify([b"a,b\n1,2\n"]).code == 2
    for option in ("--key", "--checkpoint"):
        run = verify(exported, option, "notes")
        assert (run.code, run.err[:7]) == (2, "notes: ")


def test_audit_sends_whoever_gives_it_an_export_to_verify(exported):
    [problem, _] = readers.read(io.BytesIO(b"".join(exported)), "log.ndjson")

    assert "gatekeeper log verify" in problem.message
