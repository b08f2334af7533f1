"""One media socket, from its acceptance until its session has ended."""

import asyncio
import logging
from collections.abc import Callable

from starlette.websockets import WebSocket

from antiphon.app.server.phone.switchboard import Switchboard, Ticket, parties_of
from antiphon.app.server.sockets import SocketLink
from antiphon.audio.clips import apology
from antiphon.core.context import Message
from antiphon.errors import AntiphonError
from antiphon.transports.phone.stream import RATE, REFUSED, UNSUPPORTED, Opening, PhoneStream, StreamError

log = logging.getLogger(__name__)

START_S = 5  # for a socket to say which call it carries
_UNANSWERED = "Nobody took the transfer, so the user is back with you. Tell them so, and ask how else you can help."
_WRONG_AUDIO = "Its audio is not mono G.711 at 8 kHz. Allow no other codec at the carrier."


class MediaSocket:
    def __init__(
        self, switchboard: Switchboard, socket: WebSocket, new_stream: Callable[[SocketLink], PhoneStream]
    ) -> None:
        self._switchboard = switchboard
        self._server = switchboard.server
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

    def _take(self, text: str | bytes) -> Opening | None:
        try:
            return self._stream.receive(text)
        except StreamError as error:
            self._refuse(error)
            return None

    async def _receive(self, text: str | bytes) -> None:
        if opening := self._take(text):
            # A task of its own, because a session must be ended properly even if its socket closes while it opens.
            self._call = self._server.spawn(self._carry(opening))
            await self._answered.wait()  # meanwhile the caller's audio waits in the socket
            self._link.take_shortcut(self._take)

    async def _carry(self, opening: Opening) -> None:
        try:
            ticket = await self._switchboard.redeem(opening.token, opening.call_id)
            if ticket is None:
                self._refuse(StreamError(REFUSED, "Its token is wrong, spent, expired or another call's."))
                return
            self._stream.parties = parties_of(ticket.call)
            if opening.codec is None:
                self._refuse(StreamError(UNSUPPORTED, _WRONG_AUDIO))
                await self._stream.close()
            else:
                await self._converse(ticket)
        except Exception as error:
            log.error("A phone call could not start: %s", error, exc_info=not isinstance(error, AntiphonError))
            await self._apologise()

    async def _converse(self, ticket: Ticket) -> None:
        host = self._server.host
        with self._server.admission.admit(ticket.call, answered=True):
            if leaving := host.sessions.get(ticket.session_id or ""):  # a transfer can fail at once
                await leaving.wait_ended()
            session = await host.session(self._stream, ticket.call, session_id=ticket.session_id)
            self._stream.offer_return = lambda: self._switchboard.offer_return(session)
            try:
                await session.start()
                self._answered.set()
                if ticket.session_id:
                    session.add_message(Message("system", _UNANSWERED))
                    session.reply(allow_tools=False)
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
        log.warning("A %s stream was closed. %s", self._switchboard.carrier, error)
        self._link.close(error.code)
        self._stream.lost("protocol_error")
