"""Gatekeeper in the agent's process, by its public client."""

import contextlib

from benchmarks.contenders import driver
from gatekeeper import AsyncClient


@contextlib.asynccontextmanager
async def contender(job):
    async with (
        AsyncClient.embedded(job.config, name="billing") as agent,
        AsyncClient.embedded(job.config, name="dana", role="approver") as dana,
    ):

        async def accept(args):
            effect = await agent.request(**driver.request(args))
            assert effect.state == "held", effect.message

            async def release():
                await dana.approve(effect.id, digest=effect.digest)
                assert (await agent.wait(effect.id)).state == "delivered"

            return release

        yield accept


if __name__ == "__main__":
    driver.main(contender)
