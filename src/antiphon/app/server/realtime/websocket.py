"""`/v1/realtime` over WebSocket, and its client secrets."""

import time
from functools import lru_cache
from typing import Any, Literal, get_args

from pydantic import Field
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket

from antiphon.app.server.access import Grant, Identity, credential_of
from antiphon.app.server.admission import Seat
from antiphon.app.server.realtime.connection import Extension, RealtimeConnection
from antiphon.app.server.realtime.resume import TOKEN_PREFIX, Resumable, session_id_of, spend_on_stored_session
from antiphon.app.server.sockets import SocketLink
from antiphon.app.server.state import Server
from antiphon.app.server.web import RefusedError, json_response, read_json, read_query
from antiphon.transports.allowance import Allowance
from antiphon.transports.realtime.client_events import Place
from antiphon.transports.realtime.configuration import Configuration, Model
from antiphon.transports.realtime.wire import new_id

SECRETS_PER_S, SECRET_BURST = 0.2, 30  # for each user of the application's own login; every one is a row in the store
_REMEMBERED_USERS = 4096


class Expiry(Model):
    anchor: Literal["created_at"] = "created_at"
    seconds: int = Field(default=600, ge=10, le=7200)


class SecretRequest(Identity):
    expires_after: Expiry = Expiry()
    session: Configuration = Configuration()


def routes(server: Server) -> list[BaseRoute]:
    gateway = Gateway(server)
    return [
        WebSocketRoute("/v1/realtime", gateway.connect),
        Route("/v1/realtime/client_secrets", gateway.create_secret, methods=["POST"]),
    ]


def extensions_of(connection: HTTPConnection) -> list[Extension]:
    names: list[Any] = [name for name in connection.query_params.get("extensions", "").split(",") if name]
    if not set(names) <= set(get_args(Extension)):
        raise RefusedError(400, "invalid_value", f"The extensions are: {', '.join(get_args(Extension))}.")
    return names


class Gateway:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._resumable: dict[str, Resumable] = {}  # by session
        self._minting = lru_cache(_REMEMBERED_USERS)(lambda principal: Allowance(SECRETS_PER_S, SECRET_BURST))

    async def create_secret(self, request: Request) -> Response:
        access = self._server.access
        call = await access.user(request)
        wanted = await read_json(request, SecretRequest)
        preset = wanted.session.model_dump(exclude_unset=True)
        if access.has_key(request):
            grant = Grant(wanted.call(), preset)
        elif wanted.principal or wanted.profile:
            raise RefusedError(403, "forbidden", "Only the server's key may choose a principal or a profile.")
        elif not self._minting(call.principal).take(1):
            raise RefusedError(429, "rate_limit_exceeded", "That is too many client secrets. Use one that you have.")
        else:
            grant = Grant(call, preset)
        seconds = wanted.expires_after.seconds
        session = {"id": new_id("sess"), "object": "realtime.session", **wanted.session.describe()}
        secret = await access.mint(grant, seconds)
        return json_response({"value": secret, "expires_at": int(time.time()) + seconds, "session": session})

    async def connect(self, socket: WebSocket) -> None:
        server, credential = self._server, credential_of(socket)
        if not credential.startswith(TOKEN_PREFIX) or server.access.has_key(socket):
            return await self._begin(socket, await server.access.caller(socket, "websocket"), extensions_of(socket))
        server.access.check_origin(socket)
        session_id, extensions = session_id_of(credential), extensions_of(socket)
        if live := self._resumable.get(session_id):
            return await self._take_over(socket, live, credential)
        server.admission.check()
        return await self._begin(socket, await spend_on_stored_session(server, credential), extensions, session_id)

    async def _begin(
        self, socket: WebSocket, grant: Grant, extensions: list[Extension], session_id: str | None = None
    ) -> None:
        server, link = self._server, SocketLink(socket)
        connection = RealtimeConnection(link, extensions)
        seat = server.admission.admit(grant.call, answered=session_id is not None)  # its token is already spent
        opened = False
        resumable = Resumable(server, connection, grant) if "resume" in connection.extensions else None

        async def start() -> None:
            nonlocal opened
            opened = await connection.open(server.host, grant, session_id=session_id)
            if opened and session_id:
                connection.wire.send_once("antiphon.resumed", complete=False)
            if opened and resumable:
                self._resumable[connection.session.id] = resumable
                server.spawn(self._keep(resumable, seat))

        try:
            await _accept(socket)
            await link.run(connection.receive, start())
        finally:
            if opened and resumable:
                await _leave(resumable, link)
            else:
                with seat:
                    if opened:
                        await connection.session.end("hang_up")

    async def _take_over(self, socket: WebSocket, resumable: Resumable, token: str) -> None:
        link, place = SocketLink(socket), read_query(socket, Place)
        try:
            await resumable.take_over(token, link, place)
            await _accept(socket)
            await link.run(resumable.connection.receive)
        finally:
            await _leave(resumable, link)

    async def _keep(self, resumable: Resumable, seat: Seat) -> None:
        with seat:
            try:
                await resumable.keep()
            finally:
                del self._resumable[resumable.connection.session.id]


async def _accept(socket: WebSocket) -> None:
    await socket.accept("realtime" if "realtime" in socket.scope.get("subprotocols", ()) else None)


async def _leave(resumable: Resumable, link: SocketLink) -> None:
    if link.closed_by_peer and resumable.connection.wire.link is link:
        await resumable.connection.session.end("hang_up")
    else:
        resumable.drop(link)
