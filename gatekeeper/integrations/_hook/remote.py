"""The gate over the standard library's HTTP, which saves the hook half of its time to start."""

import asyncio
import http.client
from urllib.parse import urlencode, urlsplit

from gatekeeper.client.clients import AsyncClient
from gatekeeper.client.remote import Remote
from gatekeeper.rules.exact import Args

_TIMEOUT_SECONDS = 5.0


def connect() -> AsyncClient:
    return AsyncClient._on(_Brief(None, None, _TIMEOUT_SECONDS))


class _Brief(Remote):
    async def _exchange(
        self, method: str, path: str, query: Args, body: bytes | None, seconds: float
    ) -> tuple[int, bytes]:
        url = urlsplit(f"{self._url}{path}")
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection

        def exchange() -> tuple[int, bytes]:
            connection = kind(url.netloc, timeout=seconds)
            try:
                connection.request(method, f"{url.path}?{urlencode(query)}", body, self._headers)
                response = connection.getresponse()
                return response.status, response.read()
            finally:
                connection.close()

        try:
            return await asyncio.to_thread(exchange)
        except (OSError, http.client.HTTPException) as error:
            raise self._unreached(error) from None
