"""The real network, through aiohttp."""

import asyncio

import aiohttp

from antiphon.providers.network.addresses import proxy_for
from antiphon.providers.network.client import Closed, Refused, Socket, Target
from antiphon.providers.network.frames import Json, encode

MAX_FRAME_BYTES = 4 << 20  # a minute of speech in one frame
MAX_BODY_BYTES = 1 << 20
_KEEP_ALIVE_S = 60
_HEARTBEAT_S = 10.0  # finds a connection that died without a word
_CLOSE_S = 0.5


class Internet:
    async def dial(self, target: Target) -> Socket:
        client = new_client()
        try:
            socket = await client.ws_connect(
                target.url,
                headers=target.headers,
                protocols=target.protocols,
                proxy=proxy_for(target.url),
                heartbeat=_HEARTBEAT_S,
                max_msg_size=MAX_FRAME_BYTES,
                timeout=aiohttp.ClientWSTimeout(ws_close=_CLOSE_S),
            )
        except BaseException as error:
            await client.close()
            if isinstance(error, aiohttp.ClientError | OSError):
                raise unreachable(error) from None
            raise
        return _WebSocket(client, socket)

    async def post(self, target: Target, body: Json) -> bytes:
        headers = {**target.headers, "Content-Type": "application/json"}
        try:
            async with new_client() as client:
                reply = await client.post(target.url, headers=headers, data=encode(body), proxy=proxy_for(target.url))
                return await read_body(reply)
        except (aiohttp.ClientError, OSError) as error:
            raise unreachable(error) from None


class _WebSocket:
    def __init__(self, client: aiohttp.ClientSession, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._client, self._socket = client, socket

    async def send(self, frame: bytes, *, binary: bool = False) -> None:
        try:
            await self._socket.send_frame(frame, aiohttp.WSMsgType.BINARY if binary else aiohttp.WSMsgType.TEXT)
        except (aiohttp.ClientError, OSError):
            raise Closed from None

    async def receive(self) -> str | bytes:
        message = await self._socket.receive()
        if isinstance(message.data, str | bytes):
            return message.data
        if message.type is aiohttp.WSMsgType.CLOSE:
            raise Closed(message.data, message.extra or "")
        if isinstance(message.data, aiohttp.WebSocketError):
            raise Closed(reason="it sent a broken or oversized frame")
        raise Closed

    async def close(self) -> None:
        try:
            async with asyncio.timeout(_CLOSE_S):
                await self._socket.close()
        except TimeoutError:
            pass  # the peer has stopped reading; closing the client drops the connection
        finally:
            await self._client.close()


def new_client() -> aiohttp.ClientSession:
    """Its requests raise `Refused`, and have no time limit of their own once connected."""
    return aiohttp.ClientSession(
        # Calls are limited where they are admitted. A limit here would make one call wait for another.
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_S, ttl_dns_cache=300),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),
        headers={"Accept-Encoding": "identity"},  # compression holds back the first bytes of a stream
        cookie_jar=aiohttp.DummyCookieJar(),
        middlewares=(_accept_only_success,),
    )


async def _accept_only_success(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """A redirect is refused too: following it would hand a credential or the user's words to another host."""
    reply = await send(request)
    if reply.status < 300:
        return reply
    async with reply:
        wait = reply.headers.get("Retry-After", "")
        body = (await read_body(reply)).decode(errors="replace") or reply.headers.get("dg-error", "")  # Deepgram's
        raise Refused(reply.status, body, float(wait) if wait.isdecimal() else 0.0)


async def read_body(reply: aiohttp.ClientResponse) -> bytes:
    """The body, or its first `MAX_BODY_BYTES`."""
    try:
        return await reply.content.readexactly(MAX_BODY_BYTES)
    except asyncio.IncompleteReadError as whole:
        return whole.partial


def unreachable(error: BaseException) -> Closed:
    # The library's own message may quote the URL, and with it a token.
    return Closed(reason=type(error).__name__)
