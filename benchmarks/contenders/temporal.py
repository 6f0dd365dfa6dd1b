"""Temporal: a workflow that waits for a signal, and then delivers in a local activity."""

import contextlib
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks.contenders import driver


@workflow.defn
class Pay:
    approved = False

    @workflow.run
    async def run(self, args: dict) -> dict:
        await workflow.wait_condition(lambda: self.approved)
        timeout = timedelta(seconds=10)
        return await workflow.execute_local_activity(
            "deliver", args, start_to_close_timeout=timeout
        )

    @workflow.signal
    def approve(self) -> None:
        self.approved = True


@contextlib.asynccontextmanager
async def contender(job):
    client = await Client.connect(job.server)
    async with (
        driver.delivering(job.receiver) as deliver,
        Worker(
            client,
            task_queue="bench",
            workflows=[Pay],
            activities=[activity.defn(deliver)],
            workflow_runner=UnsandboxedWorkflowRunner(),
            no_remote_activities=True,
            max_concurrent_workflow_task_polls=16,
        ),
    ):

        async def accept(args):
            started = await client.start_workflow(
                Pay.run, args, id=args["invoice"], task_queue="bench", request_eager_start=job.eager
            )

            async def release():
                await started.signal(Pay.approve)
                assert await started.result()

            return release

        yield accept


if __name__ == "__main__":
    driver.main(contender)
