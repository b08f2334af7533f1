"""The two ways of joining an adapter to a stand-in: in memory, and over loopback sockets."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Protocol

import orjson
from aiohttp import web
from yarl import URL

from antiphon.providers.network.client import Closed, Refused, Socket, Target
from antiphon.providers.network.frames import Json
from antiphon.testing.vendors.peer import Peer


class Service(Protocol):
    async def accept(self, target: Target) -> Peer: ...

    async def answer(self, target: Target, body: Json) -> Json: ...


class InMemory:
    def __init__(self, service: Service) -> None:
        self._service = service

    async def dial(self, target: Target) -> Socket:
        return _Pipe(await self._service.accept(target))

    async def post(self, target: Target, body: Json) -> bytes:
        return orjson.dumps(await self._service.answer(target, orjson.loads(orjson.dumps(body))))


class _Pipe:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer

    async def send(self, frame: bytes, *, binary: bool = False) -> None:
        if self._peer.closure:
            raise Closed
        self._peer.receive(frame)

    async def receive(self) -> str | bytes:
        return await self._peer.next_frame()

    async def close(self) -> None:
        self._peer.close(1000)


@asynccontextmanager
async def on_loopback(service: Service) -> AsyncIterator[URL]:
    async def handle(request: web.Request) -> web.StreamResponse:
        protocols = [name.strip() for name in request.headers.get("Sec-WebSocket-Protocol", "").split(",") if name]
        target = Target(request.url, request.headers, protocols)
        try:
            if request.method == "POST":
                return web.json_response(await service.answer(target, await request.json()))
            peer = await service.accept(target)
        except Refused as refusal:
            return web.Response(status=refusal.status, text=refusal.body)
        socket = web.WebSocketResponse(protocols=protocols)
        await socket.prepare(request)
        sending = asyncio.create_task(_send(peer, socket, request))
        try:
            async for message in socket:
                peer.receive(message.data)
        finally:
            peer.close(1000)
            await sending
        return socket

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handle)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield URL.build(scheme="http", host="127.0.0.1", port=runner.addresses[0][1])
    finally:
        await runner.cleanup()


async def _send(peer: Peer, socket: web.WebSocketResponse, request: web.Request) -> None:
    with suppress(ConnectionError):
        try:
            while True:
                frame = await peer.next_frame()
                await (socket.send_str(frame) if isinstance(frame, str) else socket.send_bytes(frame))
        except Closed as closure:
            if closure.code != 1006:
                await socket.close(code=closure.code, message=closure.reason.encode())
            elif request.transport:
                request.transport.abort()
