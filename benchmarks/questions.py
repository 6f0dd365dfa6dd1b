"""How long the log takes to answer when it is long, and what its index costs those who write."""

import asyncio
import re
import statistics
import time
from datetime import datetime, timedelta
from unittest import mock

from sqlalchemy import select, update

from benchmarks.gates import AGENT, DANA, accept, configure, per_second, running, whole_life
from benchmarks.rows import copied, marked
from gatekeeper.gate.senders import Sender
from gatekeeper.readers import native
from gatekeeper.rules.access import Actor, Role
from gatekeeper.rules.tags import to_ms
from gatekeeper.rules.times import MINUTE, format_time
from gatekeeper.store import bulk, database, index, tables
from gatekeeper.store.search import BLOCK, blocks_indexed
from gatekeeper.store.tables.chain import log_blocks

AUDITOR = Actor("ana", frozenset({Role.AUDITOR}))


async def report(gate, effects):
    now = format_time(time.time_ns() // 10**6)
    events = [
        {"id": f"step-{e.run}", "parent": f"step-{int(e.run) - 1}", "time": now, "type": "executed"}
        | {
            "action": "crm.note",
            "run": e.run,
            "key": e.key if n % 2 else f"step-{n}",
            "args": e.args,
        }
        for n, e in enumerate(effects)
    ]
    await gate.ingest(Sender.of_token(AGENT), [native.entry(event, "", 0) for event in events])


async def sample(gate):
    """A minute's work, by the real gate: 100 payments sent, 10 stopped, and 100 events."""
    await asyncio.gather(*(whole_life(gate) for _ in range(100)))
    for _ in range(10):
        await gate.call(DANA, "stop", {"id": (await accept(gate)).id, "reason": "Wrong payee"})
    await report(gate, (await gate.call(DANA, "list", {"state": "delivered"})).items)


def multiply(url, rulebook, records):
    """Copies of the sample, a minute apart, each with ids of its own. Their hashes do not chain."""
    stored = database.Database(url)
    with stored.read() as connection:
        head = connection.execute(select(tables.head)).one()
        samples = {
            table: [marked(row) for row in connection.execute(select(table)).mappings()]
            for table in (tables.log, tables.effects, tables.events)
        }
    copies, indexing = range(1, -(-records // head.log_seq)), 0.0
    for copy in copies:
        first = copy * head.log_seq
        with stored.write() as connection:
            for table, rows in samples.items():
                bulk.insert(connection, table, [_copy(row, copy, first) for row in rows])
            last = _copy(samples[tables.log][-1], copy, first)["hash"]
            began, written = time.process_time(), range(first + 1, first + head.log_seq + 1)
            index.extend(connection, rulebook, bytes.fromhex(head.secret), written)
            indexing += time.process_time() - began
            connection.execute(update(tables.head), {"log_seq": written[-1], "log_hash": last})
    stored.close()
    each_us = 1e6 * indexing / (len(copies) * head.log_seq)
    print(f"  {written[-1]:,} records; indexing took {each_us:.0f} us of CPU for each")
    return len(copies)


def _copy(row, copy, first):
    row = copied(row, f"{copy:04x}", first)
    if "time" in row:
        later = format_time(to_ms(row["time"]) + copy * MINUTE, "milliseconds")
        if row["type"] == "event":
            row["content"] = re.sub(r'(?<="time":")[^"]+', later, row["content"])
        row["time"] = later
    return row


async def timed_ms(gate, operation, fields):
    """To the first page of 100, or to the end if there are fewer. The median of three."""
    times = []
    for _ in range(3):
        began, items, more = time.perf_counter(), [], {}
        while True:
            page = await gate.call(AUDITOR, operation, fields | more)
            items, more = items + page.items, {"cursor": page.next}
            if len(items) >= 100 or not page.next:
                break
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times), len(items)


async def answers(config, url, records):
    async with running(config) as gate:
        await sample(gate)
        rulebook = gate.store.in_force.rulebook
    copies = multiply(url, rulebook, records)
    async with running(config) as gate:
        # All are about the oldest copy, which a search from the newest record comes to last.
        [asked] = (await gate.call(AUDITOR, "search", {"type": "sending", "limit": 1})).items
        newest, oldest = f"{copies:04x}", "0001"
        effect = await gate.call(DANA, "get", {"id": f"ef_{oldest}{asked['effect'][7:]}"})
        since = datetime.fromisoformat(asked["time"]) - timedelta(minutes=copies)
        period = {"since": since, "until": since + timedelta(minutes=20)}
        step = f"step-{effect.run}"
        for operation, name, fields in (
            ("search", "a run", {"run": asked["run"].replace(newest, oldest)}),
            ("search", "a word", {"text": effect.args["invoice"]}),
            ("search", "an argument", {"arg": f"to={effect.args['to']}"}),
            ("search", "a common argument", {"arg": "amount=500.0", "state": "delivered"}),
            ("search", "a person, in 20 minutes", {"person": "dana", **period}),
            ("search", "what is not there", {"agent": "billing", "text": "never said here"}),
            ("ask", "approved", {"id": "approved", "about": effect.id}),
            ("ask", "unseen", {"id": "unseen"}),
            ("ask", "sent, in 20 minutes", {"id": "sent", "agent": "billing", **period}),
            ("ask", "unreviewed", {"id": "unreviewed"}),
            ("ask", "key", {"id": "key", "about": effect.key}),
            ("ask", "key, of every call", {"id": "key"}),
            ("ask", "cause", {"id": "cause", "about": step}),
        ):
            ms, rows = await timed_ms(gate, operation, fields)
            print(f"    {operation} {name}: {ms:,.0f} ms, {rows} rows")


async def cost(config, rounds):
    """By turns on one gate, since a machine's speed drifts. CPU time is that of this process."""
    async with running(config) as gate:
        for name, clients in (("one at a time", 1), ("200 at a time", 200)):
            rates, cpu = {True: [], False: []}, {True: [], False: []}
            for indexed in (True, False) * rounds:
                extend = index.extend if indexed else lambda *_: None
                await gate.store.write(_skip_what_is_not_indexed)
                with mock.patch.object(index, "extend", extend):
                    began = time.process_time()
                    rates[indexed].append(
                        await per_second(accept, gate, clients=clients, count=400)
                    )
                    cpu[indexed].append(1e6 * (time.process_time() - began) / 400)
            on, off = (statistics.median(rates[indexed]) for indexed in (True, False))
            more, less = (statistics.median(cpu[indexed]) for indexed in (True, False))
            print(
                f"  requests, {name}: {on:,.0f} a second, {on / off:.2f}x that with no index; "
                f"{more:,.0f} us of CPU against {less:,.0f}"
            )


def _skip_what_is_not_indexed(tx):
    """Or the next turn with the index would pay for the turn without."""
    last = {"block": (tx.log_seq + 1) // BLOCK - 1, "earliest_ms": 0, "latest_ms": 0}
    if last["block"] >= blocks_indexed(tx.connection):
        tx.connection.execute(log_blocks.insert(), last)


def run(bench):
    """The auditor's searches and questions, on a log of a million records."""
    for kind in bench.databases():
        print(kind.name)
        asyncio.run(cost(configure(bench.directory(), kind.new()).config, bench.size(7, 1)))
        config = configure(bench.directory(), url := kind.new()).config
        asyncio.run(answers(config, url, bench.size(1_000_000, 10_000)))
