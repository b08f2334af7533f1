"""The HTTP side of OpenAI-compatible parts: one pool of warm connections, and one more try after a hiccup."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
from yarl import URL

from antiphon.providers.cascade.hosted.settings import Hosted
from antiphon.providers.network.addresses import proxy_for
from antiphon.providers.network.channel import OPEN_LIMIT_S
from antiphon.providers.network.client import Refused
from antiphon.providers.network.failures import Failures
from antiphon.providers.network.frames import Json, encode
from antiphon.providers.network.internet import new_client, read_body, unreachable

# After this long unused, a server may have closed our connections, so they are opened again while the user speaks.
STALE_S = 20

# What reading an answer of the wrong shape raises.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, aiohttp.http.HttpProcessingError)
_DROPPED = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, aiohttp.ClientConnectionResetError)


class Pool:
    """The connections of one provider. Parts on the same server share them."""

    def __init__(self) -> None:
        self.parts: list[HttpPart] = []
        self._client: aiohttp.ClientSession | None = None
        self._freshening: asyncio.Future[Any] | None = None

    @property
    def client(self) -> aiohttp.ClientSession:
        self._client = self._client or new_client()
        return self._client

    def freshen(self) -> None:
        stale = [part for part in self.parts if time.monotonic() - part.used_at > STALE_S]
        if stale and (not self._freshening or self._freshening.done()):
            self._freshening = asyncio.gather(*(part.warm() for part in stale), return_exceptions=True)

    async def close(self) -> None:
        if self._freshening:
            self._freshening.cancel()
            await asyncio.wait([self._freshening])
        client, self._client = self._client, None
        if client:
            await client.close()


class HttpPart:
    """A part that works through one route of one server."""

    def __init__(self, pool: Pool, settings: Hosted, path: str) -> None:
        self.patience_s = settings.timeout_s
        self.used_at = 0.0
        self._pool = pool
        self._failures = failures_of(settings)
        self._url = route(settings, path)
        self._models_url = route(settings, "models")
        headers = {"Authorization": f"Bearer {settings.key}"} if settings.key else {}
        self._how: dict[str, Any] = {"headers": headers, "proxy": proxy_for(self._url)}
        pool.parts.append(self)

    async def warm(self) -> None:
        """Open a connection, and learn early of a wrong address or key. A server need not list its models."""
        self.used_at = time.monotonic()
        try:
            async with asyncio.timeout(OPEN_LIMIT_S), self._pool.client.get(self._models_url, **self._how) as response:
                await read_body(response)
        except Refused as refusal:
            # A key that is restricted to some routes is refused here for lack of a scope, and still works on ours.
            if refusal.status == 401 and "scope" not in refusal.body:
                raise self._failures.not_served(refusal) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._failures.not_served(unreachable(error)) from None

    async def close(self) -> None:
        await self._pool.close()

    @asynccontextmanager
    async def _post(self, body: Callable[[], aiohttp.Payload]) -> AsyncIterator[aiohttp.ClientResponse]:
        """Leaving early closes the connection, which is what tells the server to stop working."""
        self.used_at = time.monotonic()
        try:
            async with await self._send(body) as response:
                yield response
        except Refused as refusal:
            raise self._failures.not_served(refusal) from None
        except aiohttp.ClientError as error:
            raise self._failures.not_served(unreachable(error)) from None
        except _MALFORMED:
            raise self._failures.malformed() from None

    async def _send(self, body: Callable[[], aiohttp.Payload]) -> aiohttp.ClientResponse:
        # A pooled connection may have been closed at the far end, and a gateway may hiccup. Each gets one more try.
        try:
            return await self._pool.client.post(self._url, data=body(), **self._how)
        except (Refused, *_DROPPED) as cause:
            if isinstance(cause, Refused) and cause.status < 500:
                raise
        return await self._pool.client.post(self._url, data=body(), **self._how)


def failures_of(settings: Hosted) -> Failures:
    """The server is named without anything that could hold a credential."""
    url = settings.base_url
    secrets = [settings.key, url.password or "", *(value for _, value in url.query_params())]
    return Failures(f'The part "{settings.model}" at {url.host}:{url.port}', secrets)


def route(settings: Hosted, path: str) -> URL:
    base = URL(str(settings.base_url))
    return (base / path).with_query(base.query)


def json_body(value: Json) -> Callable[[], aiohttp.Payload]:
    data = encode(value)
    return lambda: aiohttp.BytesPayload(data, content_type="application/json")
