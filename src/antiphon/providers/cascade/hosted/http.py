"""The HTTP side of OpenAI-compatible parts: one pool of warm connections, and errors in plain words."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
import orjson
from yarl import URL

from antiphon.providers.cascade.hosted.refusals import garbled, refusal, unreachable
from antiphon.providers.cascade.hosted.settings import Hosted

KEEP_ALIVE_S = 60
# After this long unused, a server may have closed our connections, so they are opened again while the user speaks.
STALE_S = 20
MAX_BODY = 1 << 20

# What reading an answer of the wrong shape raises.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, aiohttp.http.HttpProcessingError)
_DROPPED = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, aiohttp.ClientConnectionResetError)


class Pool:
    """The connections of one provider. Parts on the same server share them."""

    def __init__(self) -> None:
        self.parts: list[HttpPart] = []
        self._session: aiohttp.ClientSession | None = None
        self._freshening: asyncio.Future[Any] | None = None

    @property
    def session(self) -> aiohttp.ClientSession:
        if not self._session:
            self._session = aiohttp.ClientSession(
                # Calls are limited where they are admitted. A limit here would make one call wait for another.
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_S, ttl_dns_cache=300),
                timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"Accept-Encoding": "identity"},  # compression holds back the first bytes of a stream
            )
        return self._session

    def freshen(self) -> None:
        stale = [part for part in self.parts if time.monotonic() - part.used_at > STALE_S]
        if stale and (not self._freshening or self._freshening.done()):
            self._freshening = asyncio.gather(*(part.warm() for part in stale), return_exceptions=True)

    async def close(self) -> None:
        if self._freshening:
            self._freshening.cancel()
            await asyncio.wait([self._freshening])
        session, self._session = self._session, None
        if session:
            await session.close()


class HttpPart:
    """A part that works through one route of one server."""

    def __init__(self, pool: Pool, settings: Hosted, path: str) -> None:
        self.patience_s = settings.timeout_s
        self._pool = pool
        self.used_at = 0.0
        self._hosted = settings
        self._url = route(settings, path)
        self._models_url = route(settings, "models")
        self._headers = {"Authorization": f"Bearer {settings.key}"} if settings.key else {}
        pool.parts.append(self)

    async def warm(self) -> None:
        """Open a connection, and learn early of a wrong address or key. A server need not list its models."""
        self.used_at = time.monotonic()
        try:
            async with asyncio.timeout(10), self._pool.session.get(self._models_url, headers=self._headers) as response:
                body = await read_body(response)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise unreachable(self._hosted, error) from None
        # A key that is restricted to some routes is refused here for lack of a scope, and still works on ours.
        if response.status == 401 and b"scope" not in body:
            raise refusal(self._hosted, response.status, body)

    async def close(self) -> None:
        await self._pool.close()

    @asynccontextmanager
    async def _post(self, body: Callable[[], aiohttp.Payload]) -> AsyncIterator[aiohttp.ClientResponse]:
        """Leaving early closes the connection, which is what tells the server to stop working."""
        self.used_at = time.monotonic()
        try:
            async with await self._send(body) as response:
                if response.status != 200:
                    raise refusal(self._hosted, response.status, await read_body(response))
                yield response
        except aiohttp.ClientError as error:
            raise unreachable(self._hosted, error) from None
        except MALFORMED:
            raise garbled(self._hosted) from None

    async def _send(self, body: Callable[[], aiohttp.Payload]) -> aiohttp.ClientResponse:
        # A pooled connection may have been closed at the far end, and a gateway may hiccup. Each gets one more try.
        with suppress(*_DROPPED):
            response = await self._pool.session.post(self._url, data=body(), headers=self._headers)
            if response.status < 500:
                return response
            response.close()
        return await self._pool.session.post(self._url, data=body(), headers=self._headers)


def route(settings: Hosted, path: str) -> URL:
    base = URL(str(settings.base_url))
    return (base / path).with_query(base.query)


def json_body(value: object) -> Callable[[], aiohttp.Payload]:
    data = orjson.dumps(value)
    return lambda: aiohttp.BytesPayload(data, content_type="application/json")


async def read_body(response: aiohttp.ClientResponse) -> bytes:
    """The body, or its first `MAX_BODY` bytes."""
    try:
        return await response.content.readexactly(MAX_BODY)
    except asyncio.IncompleteReadError as whole:
        return whole.partial
