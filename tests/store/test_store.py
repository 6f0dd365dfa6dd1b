"""One suite for the store, on SQLite and on PostgreSQL."""

import asyncio
import threading
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from filelock import FileLock
from sqlalchemy import event, exc, text

from gatekeeper import BadInput, Unavailable
from gatekeeper.client import loop
from gatekeeper.client.embedded import actor_for
from gatekeeper.config.load import load
from gatekeeper.monitor.event import Event
from gatekeeper.rules import limits
from gatekeeper.rules.change import Record
from gatekeeper.store import documents, events, index, migrations, outbox, tables
from gatekeeper.store.database import Database
from gatekeeper.store.store import Store
from gatekeeper.testing.rig import FakeClock
from tests.support.pager import Pager
from tests.support.setup import PAYMENTS, write_configuration
from tests.support.story import Story


@pytest.fixture
def store(database):
    store = Store(database, FakeClock())
    yield store
    loop.block_on(store.close())


def note(name):
    return lambda tx: tx.record(Record(name))


def logged(store):
    query = text("SELECT type FROM log ORDER BY seq")
    return loop.block_on(store.read(lambda s: s.connection.scalars(query).all()))


def together(*writes):
    async def run():
        return await asyncio.gather(*writes, return_exceptions=True)

    return loop.block_on(run())


def test_the_migrations_build_exactly_the_tables_that_the_code_defines(store, database):
    def differences(snapshot):
        options = {"version_table": migrations.VERSION_TABLE, "compare_type": True}
        context = MigrationContext.configure(snapshot.connection, opts=options)
        return compare_metadata(context, tables.METADATA)

    assert loop.block_on(store.read(differences)) == []
    assert ScriptDirectory(migrations.__path__[0]).get_current_head() == migrations.NEWEST


def test_what_was_stored_under_each_earlier_schema_is_still_there(database):
    def under(version, statement):
        with closing(Database(database)) as old:
            migrations.upgrade(old, version)
            with old.write() as connection:
                connection.exec_driver_sql(statement)

    event = Event(1, 0, "e1", "d", "message", run="wf-17")
    columns = "id, effect, channel, due_ms, attempts, document"
    under("0001", f"INSERT INTO outbox ({columns}) VALUES ('n1', 'ef_1', 'decisions', 0, 0, '')")
    under("0002", f"INSERT INTO events VALUES (1, 'u', 'd', '{documents.write(event)}', NULL)")

    new = Store(database, FakeClock())
    parcels = loop.block_on(
        new.read(lambda s: outbox.due(s.connection, "decisions", now_ms=1, most=9))
    )
    steps = loop.block_on(new.read(lambda s: events.latest_of_run(s.connection, "wf-17", 9)))
    loop.block_on(new.close())

    assert (parcels, steps) == ([outbox.Parcel("n1", "ef_1", 1, "")], [event])


def test_nodes_that_start_together_on_an_empty_database_all_come_up(database):
    stores = together(*(asyncio.to_thread(Store, database, FakeClock()) for _ in range(4)))

    secrets = {loop.block_on(store.read(lambda s: s.secret)) for store in stores}
    together(*(store.close() for store in stores))
    assert len(secrets) == 1


def test_a_database_from_a_newer_release_is_refused(store, database):
    newer = text("UPDATE gatekeeper_version SET version_num = '9999'")
    loop.block_on(store.write(lambda tx: tx.connection.execute(newer)))

    with pytest.raises(BadInput, match="Upgrade Gatekeeper"):
        Store(database, FakeClock())


def test_a_sqlite_file_may_be_in_any_directory(tmp_path):
    (directory := tmp_path / "50%25 sure? #1").mkdir()
    store = Store(f"sqlite:///{directory}/gate.db", FakeClock())
    loop.block_on(store.close())

    assert list(tmp_path.iterdir()) == [directory]
    assert (directory / "gate.db").stat().st_size > 0


def test_commits_are_durable(store, database):
    asks, answer = ["PRAGMA journal_mode", "PRAGMA synchronous"], ["wal", 2]
    if database.startswith("postgresql"):
        asks, answer = ["SHOW fsync", "SHOW synchronous_commit"], ["on", "on"]

    settings = store.write(lambda tx: [tx.connection.scalar(text(ask)) for ask in asks])

    assert loop.block_on(settings) == answer


def test_concurrent_commands_share_a_commit(store):
    commits = []
    store.listeners.append(commits.append)

    together(*(store.write(note(f"n{n}")) for n in range(200)))

    assert logged(store) == [f"n{n}" for n in range(200)]
    assert [commit.commands for commit in commits] == [200]


def request(gate, invoice, amount=500, run="run"):
    args = {"invoice": invoice, "to": "bob", "amount": amount}
    fields = {"action": "payments.transfer", "args": args, "run": run}
    return gate.rig.node.gate.call(actor_for("billing", "agent"), "request", fields)


def test_a_batch_of_requests_takes_few_more_statements_than_one(gate, monkeypatch):
    monkeypatch.setattr(index, "extend", lambda *_: None)  # that takes a few for each block
    statements = []
    engine = gate.start(lookalike=["args.amount"]).rig.node.gate.store._database._engine
    event.listen(engine, "before_cursor_execute", lambda *_: statements.append(1))

    together(request(gate, "alone"))
    alone = len(statements)
    together(*(request(gate, f"A-{n}", n) for n in range(200)))

    assert len(statements) - alone < 3 * alone


def test_requests_that_share_a_batch_are_judged_as_they_would_be_alone(gate):
    gate.start(lookalike=["args.amount"])
    paid, stopped = gate.pay("A", 1), gate.pay("B", 2, run="stopped")
    gate.dana.stop(stopped.id)
    asks = [("A", 1), ("a", 3), ("C", 1), ("b", 4), ("D", 2), ("E", 5, "stopped")]
    asks += [("F", 6), ("F", 6), ("f", 7), ("G", 6), (None, 8)]
    commits = []
    gate.rig.node.gate.store.listeners.append(commits.append)

    *answers, bad = together(*(request(gate, *ask) for ask in asks))

    assert commits[-1].commands == len(asks)
    new = answers[6]
    assert isinstance(bad, BadInput)
    assert [answer.id if answer.duplicate else answer.twin for answer in answers] == [
        *[paid.id] * 3,
        *[stopped.id] * 3,
        None,
        *[new.id] * 3,
    ]


def test_a_request_meets_the_policy_that_its_own_batch_put_in_force(gate):
    node = gate.start().rig.node.gate
    by_order = PAYMENTS | {"identity": ["args.order"]}
    bank = {"bank": {"type": "http", "url": gate.bank.url}}
    stricter = load(write_configuration(gate.directory, [by_order], destinations=bank))

    def pay(agent):
        request = {"action": PAYMENTS["action"], "args": {"invoice": agent}, "run": agent}
        return node.call(actor_for(agent, "agent"), "request", request)

    before, _, after = together(pay("billing"), node.install(stricter.rulebook), pay("support"))

    assert (before.state, after.code) == ("held", "missing_identity")


def test_a_command_that_breaks_fails_alone_and_leaves_nothing(store):
    def half_done(tx):
        tx.record(Record("half"))
        tx.flush()
        raise ZeroDivisionError

    def against_a_constraint(tx):
        tx.connection.execute(text("UPDATE head SET id = 2"))

    commands = (note("before"), half_done, against_a_constraint, note("after"))
    answers = together(*map(store.write, commands))

    assert [type(answer) for answer in answers[1:3]] == [ZeroDivisionError, exc.IntegrityError]
    assert logged(store) == ["before", "after"]


def test_state_log_and_outbox_commit_together_or_not_at_all(gate, monkeypatch):
    counts = (
        "SELECT (SELECT count(*) FROM effects), (SELECT count(*) FROM log), count(*) FROM outbox"
    )
    before = gate.start(channel=Pager()).sql(counts)
    with monkeypatch.context() as patch:
        patch.setattr(outbox, "add", lambda *_: 1 / 0)  # the last of the three to be written
        with pytest.raises(ZeroDivisionError):
            gate.pay()
    assert gate.sql(counts) == before == [(0, 1, 0)]

    gate.pay()

    assert gate.sql(counts) == [(1, 4, 2)]


def test_nothing_is_acknowledged_if_the_commit_fails(store):
    def disk_full(_):
        raise OSError("No space left on device")

    def doomed(tx):
        event.listen(tx.connection, "commit", disk_full)

    answers = together(store.write(note("lost")), store.write(doomed))
    loop.block_on(store.write(note("kept")))

    assert [type(answer) for answer in answers] == [Unavailable, Unavailable]
    assert logged(store) == ["kept"]


def test_a_stop_gets_through_a_queue_that_is_full(store):
    flood = (store.write(note("request")) for _ in range(limits.QUEUED_COMMANDS // 2 + 1))

    answers = together(*flood, store.write(note("stop"), urgent=True))

    assert [type(answer) for answer in answers[-3:]] == [type(None), Unavailable, type(None)]
    assert logged(store)[0] == "stop"


def test_two_nodes_write_one_unbroken_chain(store, database):
    other = Store(database, FakeClock())

    async def write_many(node):
        for _ in range(100):
            await node.write(note("n"))

    assert together(write_many(store), write_many(other)) == [None, None]
    query = text("SELECT seq, prev, hash FROM log ORDER BY seq")
    rows = loop.block_on(other.read(lambda s: s.connection.execute(query).all()))
    loop.block_on(other.close())

    assert [row.seq for row in rows] == list(range(1, 201))
    assert [row.prev for row in rows[1:]] == [row.hash for row in rows[:-1]]


def test_two_nodes_do_not_count_the_same_second_twice(database):
    clock = FakeClock()
    nodes = [Store(database, clock), Store(database, clock)]
    for node in nodes:
        node.uptime.set_up(True)

    for _ in range(11):
        for node in nodes:
            loop.block_on(node.write(note("tick")))
        clock.elapsed_ms += 1000

    stored = nodes[0].read(lambda s: s.connection.scalar(text("SELECT gate_ms FROM head")))
    assert loop.block_on(stored) == 10_000
    together(*(node.close() for node in nodes))


def test_a_reader_neither_waits_for_a_writer_nor_sees_its_draft(store):
    staged, read = threading.Event(), threading.Event()

    def slow(tx):
        tx.record(Record("draft"))
        tx.flush()
        staged.set()
        read.wait(30)

    writing = loop.submit(store.write(slow))
    staged.wait(30)
    assert logged(store) == []
    read.set()
    writing.result()


@pytest.mark.parametrize(
    "damage",
    [
        "state = 'lost'",
        "send_at_ms = 0",
        "due_wall_ms = NULL",
        "identity = 'same', generation = 0",
    ],
)
def test_the_database_itself_refuses_an_impossible_effect(gate, damage):
    gate.start().pay("A")
    gate.pay("B")

    with pytest.raises(exc.IntegrityError):
        gate.sql(f"UPDATE effects SET {damage}")


@pytest.mark.parametrize("hold", ["0s", "5m"])
def test_one_damaged_effect_never_blocks_the_rest(gate, bank, hold):
    damaged = gate.start(hold=hold).pay("A")
    gate.pay("B")
    gate.sql("UPDATE effects SET document = '{' WHERE id = :id", id=damaged.id)

    gate.advance(minutes=5)

    assert bank.payments == [("B", 500)]
    assert [effect.state for effect in gate.dana.list()] == ["delivered"]


def test_a_damaged_twin_in_the_same_run_does_not_hide_what_a_person_must_decide_on(gate):
    damaged = gate.start().pay("A", run="monthly")
    effect = gate.pay("a", run="monthly")
    gate.sql("UPDATE effects SET document = '{' WHERE id = :id", id=damaged.id)

    details = gate.call("details", id=effect.id)

    assert (details["effect"]["twin"], details["twin"], details["steps"]) == (damaged.id, None, [])


def test_a_stop_commits_ahead_of_heavy_work_and_not_with_it(store):
    commits = []
    store.listeners.append(lambda commit: commits.append([r.type for r in commit.records]))

    heavy = [store.write(note(f"events-{n}"), weight=256) for n in range(2)]
    together(*heavy, store.write(note("stop"), urgent=True))
    logged(store)

    assert commits == [["stop"], ["events-0"], ["events-1"]]


def test_an_idle_gate_writes_nothing(gate):
    gate.start().pay()
    gate.advance(minutes=6)
    gate.advance(minutes=1)
    before = gate.sql("SELECT * FROM head")

    gate.advance(hours=1)

    assert gate.sql("SELECT * FROM head") == before


def test_a_whole_life_scans_no_table_that_grows(tmp_path, bank):
    gate = Story(tmp_path, f"sqlite:///{tmp_path}/gate.db", bank)
    gate.start(PAYMENTS | {"action": "payments.refund"}, lookalike=["args.to"])
    statements = {}

    def remember(_connection, _cursor, statement, parameters, _context, many):
        statements[statement] = parameters[0] if many else parameters

    event.listen(gate.rig.node.gate.store._database._engine, "before_cursor_execute", remember)
    gate.dana.stop(gate.pay("A", to="eve").id)
    together(request(gate, "B"), request(gate, "C"))
    gate.dana.unfreeze(gate.dana.freeze("Just checking").id)
    gate.dana.list(state="held,in_doubt")
    gate.call("queue", by="dana", role="approver", mine=True)
    gate.advance(minutes=5)
    gate.close()

    database = Database(gate.database)
    with database.read() as connection:
        plans = [
            step[-1]
            for statement, parameters in statements.items()
            if statement.startswith(("SELECT", "UPDATE", "DELETE"))
            for step in connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", parameters)
        ]
    database.close()
    for name in ("effects_standing_lookalike", "effects_queue_timed", "effects_queue_untimed"):
        assert any(name in plan for plan in plans)
    assert not any("effects_by_action" in plan for plan in plans)
    assert [
        plan for plan in plans if plan.startswith(("SCAN effects", "SCAN log", "SCAN outbox"))
    ] == []


def test_a_write_to_sqlite_gives_up_on_a_lock_that_another_process_keeps(story, monkeypatch):
    story.start()
    monkeypatch.setattr("gatekeeper.store.database._PATIENCE_SECONDS", 0)

    with (
        FileLock(story.database.removeprefix("sqlite:///") + ".lock"),
        pytest.raises(Unavailable, match="another process has held"),
    ):
        story.pay()

    assert not story.pay().duplicate
