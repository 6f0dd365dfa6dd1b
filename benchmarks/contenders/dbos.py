"""DBOS: a workflow that waits in `recv` for the approval, and then delivers in a step."""

import contextlib

import sqlalchemy
from dbos import DBOS

from benchmarks.contenders import driver


def _settings(job):
    tuned = {
        "max_executor_threads": job.threads,
        "notification_listener_polling_interval_sec": job.poll_seconds,  # PostgreSQL has NOTIFY
    }
    if not job.database.startswith("sqlite"):
        return tuned | {"dbos_system_schema": job.database.rpartition("%3D")[2]}

    @sqlalchemy.event.listens_for(sqlalchemy.Engine, "connect")
    def as_the_gate_has_it(connection, _):
        for pragma in driver.DURABLE:
            connection.execute(pragma)

    return tuned


@contextlib.asynccontextmanager
async def contender(job):
    config = {"name": "bench", "system_database_url": job.database, "log_level": "WARNING"}
    DBOS(config=config | _settings(job))
    async with driver.delivering(job.receiver) as deliver:
        send = DBOS.step()(deliver)

        @DBOS.workflow()
        async def pay(args):
            if await DBOS.recv_async(timeout_seconds=3600) == "approved":
                return await send(args)

        async def accept(args):
            workflow = await DBOS.start_workflow_async(pay, args)

            async def release():
                await DBOS.send_async(workflow.workflow_id, "approved")
                assert await workflow.get_result()

            return release

        DBOS.launch()
        yield accept
        DBOS.destroy()


if __name__ == "__main__":
    driver.main(contender)
