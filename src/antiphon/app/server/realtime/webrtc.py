"""`/v1/realtime/calls`: the Realtime protocol over WebRTC."""

import asyncio
import contextlib
import email
import importlib
import logging
from dataclasses import replace
from typing import TYPE_CHECKING

from starlette import status
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from antiphon.app.concurrency import first_of
from antiphon.app.server.access import Grant
from antiphon.app.server.admission import Seat
from antiphon.app.server.realtime.connection import Extension, RealtimeConnection
from antiphon.app.server.realtime.websocket import extensions_of
from antiphon.app.server.state import Server
from antiphon.app.server.web import RefusedError, read_body
from antiphon.extras import missing_extra
from antiphon.transports.realtime.client_events import decode, validate
from antiphon.transports.realtime.configuration import Configuration
from antiphon.transports.realtime.wire import new_id

if TYPE_CHECKING:
    from antiphon.transports.webrtc.peer import Peer

log = logging.getLogger(__name__)

CONNECT_S = 15  # for the client to connect once it has our answer
_PATH = "/v1/realtime/calls"


def routes(server: Server) -> list[BaseRoute]:
    calls = Calls(server)
    return [
        Route(_PATH, calls.create, methods=["POST"]),
        Route(_PATH + "/{call_id}/hangup", calls.hang_up, methods=["POST"]),
    ]


class Calls:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._live: dict[str, tuple[str, Peer]] = {}  # by id, with the principal

    async def create(self, request: Request) -> Response:
        server, settings = self._server, self._server.host.config.webrtc
        grant, extensions = await server.access.caller(request, "webrtc"), extensions_of(request)
        if set(extensions) - {"events"}:
            raise RefusedError(400, "invalid_value", "Over WebRTC the only extension is: events.")
        offer, grant = await _read_offer(request, grant)
        await _load_aiortc()
        from antiphon.transports.webrtc.peer import OfferError, Peer

        address = settings.address or (request.scope.get("server") or ["127.0.0.1"])[0]
        public_address = str(settings.public_address) if settings.public_address else None
        async with contextlib.AsyncExitStack() as undo:
            seat, peer = undo.enter_context(server.admission.admit(grant.call)), Peer()
            undo.push_async_callback(peer.close)
            try:
                answer = await peer.answer(offer, str(address), public_address)
            except OfferError as error:
                raise RefusedError(400, "invalid_offer", str(error)) from None
            undo.pop_all()
        call_id = new_id("rtc")
        self._live[call_id] = grant.call.principal, peer
        server.spawn(self._carry(call_id, peer, seat, grant, extensions))
        location = f"{request.scope.get('root_path', '')}{_PATH}/{call_id}"
        return Response(answer, 201, {"Location": location, "Cache-Control": "no-store"}, "application/sdp")

    async def hang_up(self, request: Request) -> Response:
        access = self._server.access
        grant = await access.caller(request, "webrtc")
        principal, peer = self._live.get(request.path_params["call_id"], (None, None))
        if peer is None or not (access.has_key(request) or principal == grant.call.principal):
            raise RefusedError(404, "call_not_found", "You have no such call on this server. It may have ended.")
        peer.link.close(status.WS_1000_NORMAL_CLOSURE)
        return Response()

    async def _carry(self, call_id: str, peer: "Peer", seat: Seat, grant: Grant, extensions: list[Extension]) -> None:
        """The session opens only once the client has connected, so that it hears all of the greeting."""
        with seat:
            try:
                await first_of(peer.connected.wait(), peer.link.closed.wait(), asyncio.sleep(CONNECT_S))
                if peer.link.closed.is_set():
                    return
                if peer.connected.is_set():
                    await self._converse(peer, RealtimeConnection(peer.link, extensions, media=peer.media), grant)
                else:
                    log.warning("A WebRTC client did not connect. Check that it can reach [webrtc] address by UDP.")
            finally:
                del self._live[call_id]
                await peer.close()

    async def _converse(self, peer: "Peer", connection: RealtimeConnection, grant: Grant) -> None:
        async def read() -> None:
            async for message in peer.link.messages():
                await connection.receive(message)

        if await connection.open(self._server.host, grant):
            try:
                await first_of(read(), peer.link.closed.wait())
            finally:
                gone = "disconnected" if peer.failed else "hang_up"
                await connection.session.end("protocol_error" if peer.link.overflowed else gone)


async def _load_aiortc() -> None:
    """In a thread, because the first import takes long enough to be heard on other calls."""
    try:
        await asyncio.to_thread(importlib.import_module, "antiphon.transports.webrtc.peer")
    except ImportError:
        log.error(missing_extra("webrtc", "WebRTC"))  # the command holds a path, which is no business of a caller's
        raise RefusedError(
            501, "webrtc_not_installed", "This server has no WebRTC. Its log says how to add it."
        ) from None


async def _read_offer(request: Request, grant: Grant) -> tuple[str, Grant]:
    """The body is the SDP itself, or a form with `sdp` and the session's settings."""
    body, content_type = await read_body(request), request.headers.get("content-type", "")
    if not content_type.lower().startswith("multipart/"):
        return body.decode("utf-8-sig", errors="replace"), grant
    try:
        form = email.message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
        parts = {part.get_param("name", header="content-disposition"): part for part in form.walk()}
    except RecursionError:
        parts = {}
    sdp, session = (parts[name].get_payload(decode=True) if name in parts else None for name in ("sdp", "session"))
    if not isinstance(sdp, bytes):
        raise RefusedError(400, "invalid_offer", "The form has no `sdp` field. Put the offer there.")
    if isinstance(session, bytes):
        wanted = Configuration.model_validate(grant.preset).updated(validate(Configuration, decode(session)))
        grant = replace(grant, preset=wanted.model_dump(exclude_unset=True))
    return sdp.decode("utf-8-sig", errors="replace"), grant
