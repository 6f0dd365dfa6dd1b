"""Someone who can write the database, but has no signing key, tries to change history."""

import gzip
import tracemalloc
from pathlib import Path

import pytest

from gatekeeper import Conflict
from gatekeeper.rules import chain, limits

KEY = ("--key", "gatekeeper.key.pub")
NUMBERS = ("seq", "gate_ms")
GARBAGE = ["'x'", "''", "'null'", """'{"a":1e99999999999999999999}'"""]
GARBAGE += ["""'{"a":""" + "[" * 900 + "]" * 900 + "}'"]
SQLITE_GARBAGE = ["x'00ff'", "CAST(x'ff' AS TEXT)", "9e999"]


def garbage(gate):
    return GARBAGE + (SQLITE_GARBAGE if gate.database.startswith("sqlite") else [])


def rewrite_the_last_record(gate, record):
    forged = chain.hash_of(record | {"actor": "mallory"})
    gate.sql(f"UPDATE log SET actor = 'mallory', hash = '{forged}' WHERE seq = {record['seq']}")
    gate.sql(f"UPDATE head SET log_hash = '{forged}'")
    return forged


def test_an_untouched_database_verifies_and_says_what_is_not_proven(lived, log_command):
    run = log_command("verify")

    assert run.code == 0
    assert "Without --key" in run.out
    assert "Without --checkpoint" in run.out
    assert "Proven: " not in run.out


def test_an_edit_of_any_column_is_detected(lived, log_command):
    for column in (*chain.HASHED[1:], *chain.BESIDE):
        [(was,)] = lived.sql(f"SELECT {column} FROM log WHERE seq = 2")
        values = ["7"] if column in NUMBERS else ["'x'"]
        if column in ("data", "content"):
            values = [*garbage(lived), f"""'{{"key":0,' || substr({column}, 2)"""]
        elif lived.database.startswith("sqlite"):
            values += SQLITE_GARBAGE[:2]
        for value in values:
            lived.sql(f"UPDATE log SET {column} = {value} WHERE seq = 2".replace(":", "\\:"))
            assert "Record 2 " in log_command("verify").out, (column, value)
            lived.sql(f"UPDATE log SET {column} = :was WHERE seq = 2", was=was)

    assert log_command("verify", *KEY).code == 0


@pytest.mark.parametrize(
    "statements",
    [
        "DELETE FROM log WHERE seq = 1",
        "DELETE FROM log WHERE seq = 3",
        "DELETE FROM log",
        "DELETE FROM log WHERE seq > 3; DELETE FROM checkpoints",
        "DELETE FROM log WHERE seq > 3;"
        "UPDATE head SET log_seq = 3, log_hash = (SELECT hash FROM log WHERE seq = 3)",
        "UPDATE log SET seq = 99 WHERE seq = 3; UPDATE log SET seq = 3 WHERE seq = 4;"
        "UPDATE log SET seq = 4 WHERE seq = 99",
        "UPDATE log SET content = NULL, salt = NULL WHERE seq = 2",
        "UPDATE log SET content = 'null' WHERE content IS NULL",
        "INSERT INTO log (seq, time, gate_ms, type, data, prev, hash)"
        " VALUES (0, '', 0, 'approved', '{}', '', '')",
        "UPDATE checkpoints SET seq = 99 WHERE seq = (SELECT log_seq FROM head)",
    ],
)
def test_records_that_are_dropped_moved_blanked_or_added_are_detected(
    lived, log_command, statements
):
    for statement in statements.split(";"):
        lived.sql(statement)

    run = log_command("verify")

    assert (run.code, run.out[:11]) == (1, "NOT INTACT.")


def test_garbage_among_the_checkpoints_is_a_verdict_and_stops_the_signing(lived, log_command):
    for value in garbage(lived):
        lived.sql(f"UPDATE checkpoints SET document = {value}".replace(":", "\\:"))

        assert "is damaged" in log_command("verify").out
        assert log_command("checkpoint").code == 1


def test_a_rewritten_log_is_not_signed_but_can_be_exported_as_evidence(gate, log_command):
    gate.start().pay()
    records = gate.log()
    gate.close()
    rewrite_the_last_record(gate, records[-1])

    export = log_command("export", "evidence")

    assert (export.code, "was not signed" in export.err) == (1, True)
    assert len(Path("evidence").read_bytes().splitlines()) == len(records)
    assert "does not match the log" in log_command("verify", "evidence").out


def test_editing_the_checkpoint_to_fit_does_not_win_a_signature(gate, log_command):
    gate.start().pay()
    last = gate.log()[-1]
    gate.close()
    forged = rewrite_the_last_record(gate, last)
    gate.sql(f"UPDATE checkpoints SET document = replace(document, '{last['hash']}', '{forged}')")

    assert log_command("checkpoint").code == 1
    assert "false signature" in log_command("verify").out


def test_a_running_gate_remembers_a_checkpoint_that_is_deleted(gate):
    gate.start().pay()
    gate.call("checkpoint")
    rewrite_the_last_record(gate, gate.log()[-1])
    gate.sql("DELETE FROM checkpoints")

    with pytest.raises(Conflict, match="no longer matches"):
        gate.call("checkpoint")


def test_a_tail_rewritten_under_deleted_checkpoints_is_unproven_and_a_kept_one_exposes_it(
    gate, log_command
):
    gate.start().call("checkpoint")
    gate.pay()
    last = gate.log()[-1]
    gate.close()
    Path("kept").write_text(log_command("checkpoint").out)
    rewrite_the_last_record(gate, last)
    gate.sql("DELETE FROM checkpoints WHERE seq > 1")

    with_key = log_command("verify", *KEY).out

    assert "Proven: Records 1 to 1 are" in with_key
    assert f"Not proven: The last {last['seq'] - 1} records" in with_key
    assert log_command("verify", *KEY, "--checkpoint", "kept").code == 1
    gate.sql("DELETE FROM checkpoints")
    assert "Nothing in this log is signed" in log_command("verify", *KEY).out


def test_an_export_is_private_and_never_overwrites_another(lived, log_command):
    assert log_command("export", "log.gz").code == 0
    first = Path("log.gz").read_bytes()

    assert log_command("export", "--output", "log.gz").code == 2
    assert Path("log.gz").read_bytes() == first
    assert Path("log.gz").stat().st_mode & 0o077 == 0
    assert gzip.decompress(first).decode() == log_command("export").out


def test_a_log_is_exported_and_verified_without_being_held_in_memory(
    gate, log_command, monkeypatch
):
    gate.start()
    for n in range(200):
        gate.pay(f"A-{n}", note="x" * 100_000)
    gate.close()
    monkeypatch.setattr(limits, "PAGE_BYTES", 500_000)

    tracemalloc.start()
    codes = [log_command(*c).code for c in (["export", "big"], ["verify", "big"], ["verify"])]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert codes == [0, 0, 0]
    assert peak < Path("big").stat().st_size / 2


@pytest.mark.parametrize(
    "damage",
    ["DELETE FROM head", "UPDATE head SET secret = 'x'", "UPDATE rulebooks SET document = 'x'"],
)
def test_damage_beside_the_log_is_named_and_never_passes(lived, log_command, damage):
    lived.sql(damage)

    run = log_command("verify")

    assert (run.code, run.out) == (2, "")
    assert "is damaged" in run.err
