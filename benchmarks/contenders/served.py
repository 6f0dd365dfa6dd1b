"""The three exchanges of a life over HTTP, with `gatekeeper serve` or with the bare server."""

import contextlib

from benchmarks.contenders import driver


class Api:
    """Plain aiohttp, so that the gate and the bare server meet the same client."""

    def __init__(self, http, url, tokens):
        self._http, self._effects = http, f"{url}/v1/effects"
        self._agent, self._dana = (
            {"Authorization": f"Bearer {tokens[name]}"} for name in ("billing", "dana")
        )

    async def request(self, args, action=driver.ACTION):
        effect = await self._ask("POST", "", self._agent, driver.request(args, action))
        assert effect["state"] == "held", effect["message"]
        return effect

    async def approve(self, effect):
        await self._ask(
            "POST", f"/{effect['id']}/approve", self._dana, {"digest": effect["digest"]}
        )

    async def stop(self, effect):
        stopped = await self._ask("POST", f"/{effect['id']}/stop", self._dana, {})
        assert stopped["state"] == "stopped", stopped["message"]

    async def wait(self, effect):
        ended = await self._ask("GET", f"/{effect['id']}?wait=60", self._agent)
        assert ended["state"] == "delivered", ended["message"]

    async def _ask(self, method, path, headers, body=None):
        url = self._effects + path
        async with self._http.request(method, url, headers=headers, json=body) as answer:
            return await answer.json()


@contextlib.asynccontextmanager
async def contender(job):
    async with driver.session() as http:
        api = Api(http, job.url, job.tokens)

        async def accept(args):
            effect = await api.request(args)

            async def release():
                await api.approve(effect)
                await api.wait(effect)

            return release

        yield accept


if __name__ == "__main__":
    driver.main(contender)
