"""LangGraph: one node that calls `interrupt`, and delivers when it is resumed."""

import contextlib
from typing import TypedDict

from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from benchmarks.contenders import driver

# One checkpoint as each call returns, which is the least that makes its answer durable.
_DURABILITY = "exit"


class Payment(TypedDict, total=False):
    args: dict
    receipt: dict


@contextlib.asynccontextmanager
async def _checkpointer(url):
    if url.startswith("sqlite"):
        async with AsyncSqliteSaver.from_conn_string(url.removeprefix("sqlite:///")) as saver:
            for pragma in driver.DURABLE:
                await saver.conn.execute_fetchall(pragma)
            yield saver
    else:
        options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
        async with AsyncConnectionPool(url, min_size=8, kwargs=options, open=False) as pool:
            yield AsyncPostgresSaver(pool)


@contextlib.asynccontextmanager
async def contender(job):
    async with driver.delivering(job.receiver) as deliver, _checkpointer(job.database) as saver:

        async def pay(state):
            if interrupt(state["args"]) == "approved":
                return {"receipt": await deliver(state["args"])}

        await saver.setup()
        graph = StateGraph(Payment).add_node(pay).add_edge(START, "pay").compile(saver)

        async def accept(args):
            thread = {"configurable": {"thread_id": args["invoice"]}}
            held = await graph.ainvoke({"args": args}, thread, durability=_DURABILITY)
            assert held["__interrupt__"]

            async def release():
                approval = Command(resume="approved")
                assert (await graph.ainvoke(approval, thread, durability=_DURABILITY))["receipt"]

            return release

        yield accept


if __name__ == "__main__":
    driver.main(contender)
