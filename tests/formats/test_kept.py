"""A database of each kept format opens whole, and its effects go on with their lives."""

import gzip
import json
from contextlib import closing

import pytest

from gatekeeper.rules.verify import Verifier
from gatekeeper.store import backup, migrations
from gatekeeper.store.database import Database
from tests.formats.make import KEPT, start
from tests.support.story import Story

FORMATS = sorted(file.name.partition(".")[0] for file in KEPT.glob("*.db.gz"))


def kept(name):
    return gzip.decompress((KEPT / f"{name}.gz").read_bytes())


def facts(item, like):
    """Wording may change, and fields may be added."""
    if isinstance(like, list) and len(item) == len(like):
        return list(map(facts, item, like))
    if isinstance(like, dict):
        return {key: facts(item[key], was) for key, was in like.items() if key != "message"}
    return item


def test_the_newest_format_is_kept():
    assert FORMATS[-1] == migrations.NEWEST, "Run `python -m tests.formats.make`."


@pytest.mark.parametrize("format_", FORMATS)
def test_it_opens_whole_and_goes_on(format_, database, bank, tmp_path):
    said = json.loads(kept(f"{format_}.json"))
    (tmp_path / "gate.db").write_bytes(kept(f"{format_}.db"))
    if not database.startswith("sqlite"):  # in the same format, so that it is migrated there
        with (
            closing(backup.of_file(tmp_path / "gate.db")) as old,
            closing(Database(database)) as new,
        ):
            backup.copy(old, new)
    with closing(Story(tmp_path, database, bank)) as gate:
        gate.clock.elapsed_ms, log = said.pop("elapsed_ms"), said.pop("log")
        start(gate)

        for name, items in said.items():
            assert facts(gate.call(name)["items"], items) == facts(items, items), name
        assert [record["hash"] for record in gate.log()[: len(log)]] == [r["hash"] for r in log]
        assert gate.call("search", text="cheque")["items"]
        assert gate.pay("paid", note="Zo\u00eb\0", exact=2**70).duplicate

        [half] = gate.dana.list(waiting_for="approval")
        gate.lee.approve(half.id, digest=half.digest)
        gate.advance(minutes=2)
        assert bank.payments == [("half approved", 5000)]
        gate.advance(minutes=2)
        assert bank.payments[1:] == [("in its window", 500)]

        verifier = Verifier()
        for record in gate.log():
            verifier.record(record)
        assert verifier.finish().problems == []
