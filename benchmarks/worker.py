"""A worker's memory as a stream goes on, and its rate.

The rate is set beside that of a stock Faust agent that does nothing, on the same topic.
"""

import asyncio
import contextlib
import json
import logging
import time

import faust
import psutil

from benchmarks.processes import Failed, cpu_seconds
from stack import kafka
from tests.streams import traffic
from tests.support.bank import Bank
from tests.support.kafka import Topics, Worker

_LOOK_SECONDS = 0.25
_PATIENCE_SECONDS = 120


async def idle_agent(topics, records, directory):
    """Records a second, and CPU seconds a record, from the first record to the last."""
    app = faust.App(
        f"{topics.group}-idle",
        loop=asyncio.get_running_loop(),
        broker=f"kafka://{topics.address}",
        value_serializer="raw",
        datadir=directory / "faust",
        web_enabled=False,
        topic_disable_leader=True,
    )
    figures = asyncio.Future()

    @app.agent(app.topic(topics["events"]))
    async def nothing(stream):
        async for n, _ in stream.enumerate(1):
            if n == 1:
                start, cpu = time.monotonic(), time.process_time()
            if n == records:
                figures.set_result(
                    (n / (time.monotonic() - start), (time.process_time() - cpu) / n)
                )

    await app.start()
    try:
        return await figures
    finally:
        await app.stop()


def follow(worker, topics, records):
    """The time, CPU time, records and memory, each time that the worker's offsets have moved."""
    done, moved, pid = 0, time.monotonic(), worker.process.pid
    while done < records:
        time.sleep(_LOOK_SECONDS)
        if (committed := topics.committed("events")) > done:
            done, moved = committed, time.monotonic()
            yield moved, cpu_seconds(pid), done, psutil.Process(pid).memory_info().rss
        elif time.monotonic() > moved + _PATIENCE_SECONDS:
            raise Failed(f"The worker stood still at record {done:,}.\n{worker.output[-3000:]}")


def run(bench):
    events = traffic.as_delivered(traffic.events(bench.size(150_000, 10_000)))
    lines, directory = [json.dumps(event).encode() for event in events], bench.directory()
    with contextlib.ExitStack() as stack:
        logging.disable()  # the clients report a new broker's first moments as errors
        stack.callback(logging.disable, logging.NOTSET)
        stack.callback((broker := kafka.Broker()).remove)
        bank, topics = stack.enter_context(contextlib.closing(Bank())), Topics(broker.address)
        topics.create("events", "decisions", "findings", "dead_letters", partitions=6)
        topics.send("events", *lines)

        idle_rate, idle_cpu = asyncio.run(idle_agent(topics, len(lines), directory))
        settings = topics.settings(events=traffic.SOURCE) | {"session_timeout": "10s"}
        database = bench.postgresql.new()
        worker = Worker(directory, database, bank, *traffic.POLICIES, kafka=settings, hold="0s")
        first, *later = follow(stack.enter_context(worker).start(), topics, len(lines))
        findings, dead = topics.end("findings"), topics.end("dead_letters")
    if dead or not findings or not later:
        raise Failed(f"It gave {findings} findings and {dead} dead letters, in {len(later)} steps.")
    seconds, cpu, records, _ = (b - a for a, b in zip(first, later[-1], strict=True))
    bench.note(
        "Kafka",
        records=len(lines),
        findings=findings,
        faust_per_second=idle_rate,
        faust_cpu_us=idle_cpu * 1e6,
        worker_per_second=records / seconds,
        worker_cpu_us=cpu / records * 1e6,
        early_memory_mb=later[len(later) // 10][3] / 1e6,
        last_memory_mb=later[-1][3] / 1e6,
    )
