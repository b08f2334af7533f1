"""From a carrier's signed webhook to a session, and from its media socket to the end of the call."""

import asyncio
import logging
from collections.abc import Callable, Mapping

from starlette.websockets import WebSocket

from antiphon.agent.call import Call
from antiphon.app.server.sockets import SocketLink
from antiphon.app.server.state import Server
from antiphon.app.server.web import RefusedError
from antiphon.audio.clips import apology
from antiphon.errors import AntiphonError
from antiphon.transports.phone.settings import CarrierSettings
from antiphon.transports.phone.stream import RATE, REFUSED, UNSUPPORTED, Opening, PhoneStream, StreamError

log = logging.getLogger(__name__)

TOKEN_S = 60
START_S = 5  # for a socket to say which call it carries


def forged(carrier: str, setting: str) -> RefusedError:
    remedy = f"If the carrier did send it, check {setting} in [telephony.{carrier}]."
    return RefusedError(403, "invalid_signature", f"The request's signature is missing or wrong. {remedy}")


async def issue_token(
    server: Server,
    carrier: str,
    settings: CarrierSettings,
    call_id: str,
    details: Mapping[str, str],
    *,
    inbound: bool,
    from_number: str,
    to_number: str,
) -> str:
    """A token that opens one stream, for this call alone. Raises `RefusedError` if there is no room for it."""
    server.admission.promise()
    theirs, ours = (from_number, to_number) if inbound else (to_number, from_number)
    metadata = {name: value for name, value in details.items() if name != "profile"}
    metadata |= {"carrier": carrier, "call_id": call_id, "direction": "inbound" if inbound else "outbound"}
    call = {
        "profile": details.get("profile", settings.profile),
        "caller_id": theirs or None,
        "metadata": metadata | {"number": ours},
    }
    return await server.host.store.tokens.issue(f"{carrier}_stream", call, ttl_s=TOKEN_S, single_use=True)


class MediaSocket:
    """One media socket, from its acceptance until its session has ended."""

    def __init__(
        self, server: Server, carrier: str, socket: WebSocket, new_stream: Callable[[SocketLink], PhoneStream]
    ) -> None:
        self._server = server
        self._carrier = carrier
        self._socket = socket
        self._link = SocketLink(socket)
        self._stream = new_stream(self._link)
        self._call: asyncio.Task[None] | None = None
        self._answered = asyncio.Event()

    async def run(self) -> None:
        self._server.admission.pass_on_if_draining()
        await self._socket.accept()
        deadline = asyncio.get_running_loop().call_later(START_S, self._close_if_silent)
        try:
            await self._link.run(self._receive)
        finally:
            deadline.cancel()
            self._stream.lost("hang_up" if self._link.closed_by_peer else "disconnected")

    def _close_if_silent(self) -> None:
        if not self._call:
            self._link.close(REFUSED)

    async def _receive(self, text: str | bytes) -> None:
        try:
            opening = self._stream.receive(text)
        except StreamError as error:
            self._refuse(error)
            return
        if opening:
            # A task of its own, because a session must be ended properly even if its socket closes while it opens.
            self._call = self._server.spawn(self._carry(opening))
            await self._answered.wait()  # meanwhile the caller's audio waits in the socket

    async def _carry(self, opening: Opening) -> None:
        try:
            call = await self._identify(opening)
            if call is None:
                self._refuse(StreamError(REFUSED, "Its token is wrong, spent, expired or another call's."))
            elif opening.codec is None:
                self._refuse(StreamError(UNSUPPORTED, "Its audio is not mono G.711 at 8 kHz."))
                await self._stream.close()
            else:
                await self._converse(call)
        except Exception as error:
            log.error("A phone call could not start: %s", error, exc_info=not isinstance(error, AntiphonError))
            await self._apologise()

    async def _identify(self, opening: Opening) -> Call | None:
        """Anybody can fake a caller id, so every call is a new anonymous principal."""
        claims = await self._server.host.store.tokens.redeem(f"{self._carrier}_stream", opening.token)
        if claims is None or claims["metadata"]["call_id"] != opening.call_id:
            return None
        self._stream.genuine = True
        return Call(channel="phone", **claims)

    async def _converse(self, call: Call) -> None:
        with self._server.admission.admit(call, answered=True):
            session = await self._server.host.session(self._stream, call)
            try:
                await session.start()
                self._answered.set()
                await session.wait_ended()
            finally:
                await session.end("error")  # it is still open if the application's `on_start` failed

    async def _apologise(self) -> None:
        self._answered.set()
        try:
            _, pcm = await asyncio.to_thread(apology, RATE)
            self._stream.play("apology", pcm, len(pcm) * 500 // RATE)
            await self._stream.drain()
        finally:
            await self._stream.close()

    def _refuse(self, error: StreamError) -> None:
        log.warning("A %s stream was closed. %s", self._carrier, error)
        self._link.close(error.code)
        self._stream.lost("protocol_error")
