"""`python -m benchmarks.worker`: a worker's memory as a stream goes on, and its rate.

The rate is set beside that of a stock Faust agent that does nothing, on the same topic.
"""

import argparse
import asyncio
import contextlib
import json
import logging
import tempfile
import time
from pathlib import Path

import faust

from stack import kafka, postgres
from tests.streams import traffic
from tests.support.bank import Bank
from tests.support.kafka import Topics, Worker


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


def follow(worker, topics, records, marks):
    """The worker's time, CPU time, records and memory as it passes each mark."""
    for mark in (1, *marks, records):
        while (
            n := worker.metric("gatekeeper_kafka_consumed_total", topic=topics["events"])
        ) < mark:
            time.sleep(0.5)
        cpu = worker.metric("process_cpu_seconds_total")
        yield time.monotonic(), cpu, n, worker.metric("process_resident_memory_bytes")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=250_000)
    events = parser.parse_args().events
    logging.disable()  # the clients report a new broker's first moments as errors
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.callback((broker := kafka.Broker()).remove)
        stack.callback((cluster := postgres.Cluster(postgres.find_programs())).remove)
        bank, topics = stack.enter_context(contextlib.closing(Bank())), Topics(broker.address)
        topics.create("events", "decisions", "findings", "dead_letters", partitions=6)
        lines = [json.dumps(e).encode() for e in traffic.as_delivered(traffic.events(events))]
        topics.send("events", *lines)

        idle_rate, idle_cpu = asyncio.run(idle_agent(topics, len(lines), directory))
        settings = topics.settings(events=traffic.SOURCE) | {"session_timeout": "10s"}
        worker = Worker(
            directory, cluster.new_database(), bank, *traffic.POLICIES, kafka=settings, hold="0s"
        )
        marks = [len(lines) * tenths // 10 for tenths in (1, 2, 5)]
        first, *later = follow(stack.enter_context(worker).start(), topics, len(lines), marks)

    seconds, cpu, records, _ = (b - a for a, b in zip(first, later[-1], strict=True))
    print(f"Idle Faust agent: {idle_rate:,.0f} records/s, {idle_cpu * 1e6:.0f} us of CPU each")
    print(
        f"Worker: {records / seconds:,.0f} records/s ({records / seconds / idle_rate:.2f}), "
        f"{cpu / records * 1e6:.0f} us of CPU each"
    )
    for *_, count, memory in later:
        print(f"After {count:9,.0f} records: {memory / 1e6:.0f} MB ({memory / later[0][3]:.2f})")


if __name__ == "__main__":
    main()
