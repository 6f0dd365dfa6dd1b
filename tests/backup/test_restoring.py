"""After a restore nothing leaves twice, and nothing that was stopped leaves."""

import json
import os
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import event

from gatekeeper import GatekeeperError
from gatekeeper.cli import copies
from gatekeeper.gate import rewinds
from gatekeeper.store import backup, migrations
from gatekeeper.store.database import Database
from gatekeeper.store.urls import sqlite_file
from tests.rewind import refunding
from tests.support.pager import Pager
from tests.support.served import Served, gatekeeper, unique
from tests.support.story import Story


@pytest.fixture(autouse=True)
def _in_a_directory_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def saved(tmp_path):
    return tmp_path / "saved.db"


def restore(gate, saved, monkeypatch):
    gate.close()
    monkeypatch.setattr(copies, "SystemClock", lambda: gate.clock)
    return copies.restore(saved, gate.database, by="root", yes=True)


def test_what_left_or_was_stopped_since_the_backup_is_not_sent(gate, bank, saved, monkeypatch):
    gate.start(channel=Pager(), notify=["dana"])
    done = gate.pay("A-0")
    gate.advance(minutes=6)
    left, stopped = gate.pay("A-1"), gate.pay("A-2")
    copies.back_up(gate.database, saved)
    gate.dana.stop(stopped.id)
    gate.advance(minutes=6)

    restored, kept = restore(gate, saved, monkeypatch)
    gate.start(channel=(pager := Pager()), notify=["dana"]).advance(minutes=1)
    assert gate.pay("A-3").waiting_for[-1] == "freeze"
    gate.dana.unfreeze(restored.freeze)
    retries = [gate.pay(invoice) for invoice in ("A-0", "A-1", "A-2")]
    gate.advance(hours=1)

    assert [invoice for invoice, _ in bank.payments] == ["A-0", "A-1", "A-3"]
    assert [(retry.id, retry.state) for retry in retries] == [
        (done.id, "delivered"),
        (left.id, "in_doubt"),
        (stopped.id, "in_doubt"),
    ]
    assert {n.about for n in pager.delivered if n.kind == "in_doubt"} == {left.id, stopped.id}
    assert (restored.in_doubt, kept.exists()) == (2, True)
    assert gatekeeper("log", "verify", "--config", str(gate.config)).returncode == 0
    replayed = gatekeeper("replay", "--config", str(gate.config))
    assert replayed.returncode == 0, replayed.stdout


@pytest.mark.parametrize(("dedupes", "paid"), [({"dedupes_for": "24h"}, 1), ({}, 2)])
def test_only_a_destination_that_dedupes_catches_the_retry_of_what_is_forgotten(
    story, bank, saved, monkeypatch, dedupes, paid
):
    story.start(bank=dedupes, hold="0s")
    copies.back_up(story.database, saved)
    story.pay()
    story.advance(minutes=1)

    restored, _ = restore(story, saved, monkeypatch)
    story.start(bank=dedupes, hold="0s").dana.unfreeze(restored.freeze)
    story.pay()
    story.advance(minutes=1)

    assert len(bank.ledger) == paid


def test_a_claim_from_before_can_prove_that_it_happened_but_not_that_it_did_not(
    story, saved, monkeypatch
):
    effect = story.start(destination="caller", hold="0s").pay()
    lease = story.agent.claim(effect.id).lease
    copies.back_up(story.database, saved)

    restore(story, saved, monkeypatch)
    story.start(destination="caller", hold="0s")

    with pytest.raises(GatekeeperError, match="not the live one"):
        story.agent.complete(effect.id, "unsent", lease=lease)
    assert story.agent.complete(effect.id, "delivered", lease=lease).state == "delivered"


def test_a_rewind_that_went_on_after_the_backup_does_not_refund_again(
    story, bank, saved, monkeypatch
):
    refunding.deliver(refunding.start(story), "A-1", "A-2")
    monkeypatch.setattr(rewinds, "_PASSES_AT_ONCE", 0)
    story.call("rewind", run="wf")
    copies.back_up(story.database, saved)
    story.advance(minutes=1)

    restored, _ = restore(story, saved, monkeypatch)
    refunding.start(story).dana.unfreeze(restored.freeze)
    story.advance(hours=1)

    assert refunding.refunds(bank) == ["A-2", "A-1"]
    assert [entry["why"] for entry in refunding.ledger(story)] == ["undo_in_doubt"] * 2


def test_a_node_that_was_left_running_sends_nothing_of_what_is_restored(gate, bank, saved):
    gate.start().pay()
    copies.back_up(gate.database, saved)
    gate.dana.unfreeze(gate.dana.freeze("So that its epoch is the restored one.", run="x").id)
    gate.advance(minutes=6)

    copies.restore(saved, gate.database, by="root", yes=True)
    held = gate.pay("A-8")

    assert "freeze" in held.waiting_for
    assert [effect.state for effect in gate.dana.list()] == ["in_doubt", "held"]


def test_a_backup_moves_a_gate_from_sqlite_to_postgresql(story, bank, saved, cluster, tmp_path):
    paid = story.start(hold="0s").pay(note="a\0b", exact=2**70)
    story.advance(minutes=1)
    copies.back_up(story.database, saved)

    copies.restore(saved, url := cluster.new_database(), by="root", yes=False)

    with closing(Story(tmp_path / "moved", url, bank).start()) as moved:
        assert moved.now(paid) == story.now(paid)
        assert moved.pay(note="a\0b", exact=2**70).duplicate


def test_a_busy_gate_is_backed_up_and_a_copy_of_that_must_be_restored_first(
    tmp_path, database, bank
):
    with Served(tmp_path, database, bank, hold="1h") as gate, ThreadPoolExecutor(1) as pool:
        before = gate.start().pay("A-0")["id"]
        made = pool.submit(gatekeeper, "backup", "saved.db", cwd=tmp_path)
        while not made.done():
            assert gate.pay(unique("A")).status == 201
    assert made.result().returncode == 0, made.result().stderr
    assert (tmp_path / "saved.db").stat().st_mode & 0o077 == 0
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    (elsewhere / "gatekeeper.yaml").write_text("database: sqlite:///gatekeeper.db")
    shutil.copy(tmp_path / "saved.db", elsewhere / "gatekeeper.db")

    refused = gatekeeper("list", cwd=elsewhere)
    restored = gatekeeper("restore", "--json", cwd=elsewhere)
    effects = json.loads(gatekeeper("list", "--json", cwd=elsewhere).stdout)["items"]

    assert (refused.returncode, "gatekeeper restore" in refused.stderr) == (2, True)
    assert json.loads(restored.stdout)["in_doubt"] == len(effects)
    assert ({effect["state"] for effect in effects}, effects[0]["id"]) == ({"in_doubt"}, before)
    assert gatekeeper("log", "verify", cwd=elsewhere).returncode == 0


def test_a_database_that_was_restored_by_other_means_is_made_safe_in_place(gate, bank):
    effect = gate.start().pay()

    with pytest.raises(GatekeeperError, match="No backup was given"):
        copies.settle_in_place(gate.database, by="root", yes=False)
    assert gate.now(effect).state == "held"
    copies.settle_in_place(gate.database, by="root", yes=True)

    assert gate.now(effect).state == "in_doubt"
    assert [freeze["reason"] for freeze in gate.call("freezes")["items"]] == [
        "restored from a backup"
    ]


def _of_a_newer_release(file):
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(f"UPDATE {migrations.VERSION_TABLE} SET version_num = '9999'")


def _with_a_bad_page(file):
    with closing(sqlite3.connect(file)) as database:
        [[page]] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'effects'")
    with file.open("r+b") as pages:
        pages.seek((page - 1) * 4096)
        pages.write(b"\xff" * 4096)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda file: file.unlink(), "There is no file"),
        (lambda file: file.write_bytes(b""), "holds no gate's database"),
        (lambda file: file.write_text("seq,time\n" * 500), "not a database"),
        (lambda file: file.write_bytes(file.read_bytes()[:20_000]), "malformed"),
        (_with_a_bad_page, r"saved.db\) cannot be used: .* malformed"),
        (_of_a_newer_release, "Upgrade Gatekeeper"),
        (lambda file: None, "pass --yes"),
    ],
)
def test_a_restore_that_is_refused_changes_nothing(story, saved, tmp_path, spoil, complaint):
    copies.back_up(story.start().database, saved)
    effect = story.pay()
    spoil(saved)

    with pytest.raises(GatekeeperError, match=complaint):
        copies.restore(saved, story.database, by="root", yes=complaint != "pass --yes")

    assert story.now(effect).state == "held"
    assert list(tmp_path.glob(".gatekeeper-*")) == []


@pytest.mark.parametrize("spoil", [_with_a_bad_page, _of_a_newer_release])
def test_a_database_that_cannot_be_kept_is_restored_over_once_it_is_moved_aside(
    story, saved, spoil
):
    story.start().pay()
    copies.back_up(story.database, saved)
    story.close()
    spoil(file := sqlite_file(story.database))

    with pytest.raises(GatekeeperError, match=rf"(?s){file.name}\).*move it aside"):
        copies.restore(saved, story.database, by="root", yes=True)
    file.rename("aside.db")

    assert copies.restore(saved, story.database, by="root", yes=False)[0].in_doubt == 1


def test_before_it_asks_it_says_how_far_each_goes_and_if_they_are_of_two_gates(
    story, saved, capsys
):
    records = copies.back_up(story.start().database, saved)
    with closing(backup.of_file(Path("other.db"))) as other:
        migrations.upgrade(other)

    said = []
    for url in (story.database, "sqlite:///other.db"):
        with pytest.raises(GatekeeperError, match="pass --yes"):
            copies.restore(saved, url, by="root", yes=False)
        said.append(" ".join(capsys.readouterr().err.split()))

    assert f"saved.db has {records} record" in said[0]
    assert said[0].count("up to 2026-03-02T10:00:00Z") == 2
    assert ["of another gate" in each for each in said] == [False, True]


def _snapshot(story, to):
    """Of a running gate. By another process, since closing the file here would drop its locks."""
    for suffix in ("", "-wal"):
        subprocess.run(
            ["cp", f"{sqlite_file(story.database)}{suffix}", f"{to}{suffix}"], check=True
        )


def test_a_read_only_snapshot_is_restored_with_what_only_its_wal_file_holds(
    story, saved, monkeypatch
):
    story.start().pay()
    _snapshot(story, saved)
    before = saved.read_bytes()
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)  # no mode would stop root

    restored, _ = copies.restore(saved, "sqlite:///new.db", by="root", yes=False)

    assert (restored.in_doubt, saved.read_bytes() == before) == (1, True)


def test_a_file_that_is_damaged_in_place_is_not_called_restored(story, saved):
    story.start().pay()
    copies.back_up(story.database, saved)
    with closing(sqlite3.connect(saved)) as database, database:
        # An index that disagrees with its table, as when pages of two databases are mixed.
        database.execute("PRAGMA writable_schema = ON")
        other = "CREATE INDEX effects_by_state ON effects (id, seq)"
        database.execute(
            "UPDATE sqlite_master SET sql = ? WHERE name = 'effects_by_state'", [other]
        )

    with pytest.raises(GatekeeperError, match="is damaged"):
        copies.settle_in_place(f"sqlite:///{saved}", by="root", yes=True)


def test_a_backup_whose_rows_are_still_in_its_wal_file_is_not_called_written(
    story, saved, monkeypatch
):
    copy, readers = backup.copy, []

    def copy_and_be_read(source, target):
        readers.append(sqlite3.connect(target.name, isolation_level=None))
        readers[0].executescript("PRAGMA journal_mode = WAL; BEGIN; SELECT 1 FROM sqlite_master")
        return copy(source, target)

    monkeypatch.setattr(backup, "copy", copy_and_be_read)
    with pytest.raises(GatekeeperError, match="not finished"):
        copies.back_up(story.start().database, saved)
    readers[0].close()

    assert not saved.exists()


def test_a_backup_lets_go_of_the_database_before_its_own_long_commit(story, saved):
    """PostgreSQL ends a session that sits in a transaction for five seconds."""
    ended = []
    with closing(Database(story.start().database)) as source, closing(backup.of_file(saved)) as to:
        event.listen(source._engine, "rollback", lambda _: ended.append("reading"))
        event.listen(to._engine, "commit", lambda _: ended.append("writing"))
        backup.copy(source, to)

    assert ended[-2:] == ["reading", "writing"]


def test_a_backup_never_replaces_a_file(story, saved):
    saved.write_text("Last week's.")

    with pytest.raises(GatekeeperError, match="exists already"):
        copies.back_up(story.start().database, saved)

    assert saved.read_text() == "Last week's."


def test_a_release_refuses_the_database_of_a_newer_one(gate):
    gate.start().sql(f"UPDATE {migrations.VERSION_TABLE} SET version_num = '9999'")
    try:
        with pytest.raises(GatekeeperError, match="has format 9999"):
            gate.start()
    finally:  # the next test takes over these tables
        gate.sql(f"UPDATE {migrations.VERSION_TABLE} SET version_num = '{migrations.NEWEST}'")
