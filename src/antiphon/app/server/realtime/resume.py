"""Letting a client that drops come back to its session, on this worker or on another."""

import asyncio
import contextlib
import time
from dataclasses import dataclass
from typing import Self

from antiphon.app.concurrency import first_of
from antiphon.app.server.access import Grant
from antiphon.app.server.realtime.connection import NORMAL, RealtimeConnection
from antiphon.app.server.state import SHUTDOWN, Server
from antiphon.app.server.web import RefusedError
from antiphon.errors import StoreError
from antiphon.transports.realtime.wire import Link

TOKEN_PREFIX = "rt_"
MOVED = "moved"
_KIND = "resume"
_RENEW_S = 10  # a token outlives a dead worker by at most this and the resume window


@dataclass(frozen=True, slots=True)
class Ticket:
    """A resume token that has been checked, and not yet spent."""

    token: str
    session_id: str
    grant: Grant

    @classmethod
    async def check(cls, server: Server, credential: str) -> Self:
        token = credential.removeprefix(TOKEN_PREFIX)
        stored = await server.host.store.tokens.read(_KIND, token)
        if stored is None:
            raise _expired()
        return cls(token, stored["session_id"], Grant.from_json(stored).on("websocket"))

    async def spend(self, server: Server) -> None:
        if await server.host.store.tokens.redeem(_KIND, self.token) is None:
            raise _expired()

    async def spend_on_stored_session(self, server: Server) -> None:
        stored = await server.host.store.load(self.session_id, self.grant.call.principal)
        if stored is None or stored.end_reason not in (None, SHUTDOWN, MOVED):
            raise _expired()
        await self.spend(server)


class Resumable:
    """Keeps a call, and its one valid token, alive until the client has been away for too long."""

    def __init__(self, server: Server, connection: RealtimeConnection, grant: Grant) -> None:
        self.connection = connection
        self._server = server
        self._tokens = server.host.store.tokens
        self._grant = grant
        self._token: str | None = None
        self._life_s = server.settings.resume_s + _RENEW_S
        self._away = asyncio.Event()
        self._away_since = 0.0
        self._changing_hands = asyncio.Lock()

    async def keep(self) -> None:
        """Return when the session has ended."""
        session = self.connection.session
        await first_of(session.wait_ended(), self._watch())
        result = await session.wait_ended()
        if self._token and result.reason != SHUTDOWN:
            with contextlib.suppress(StoreError):  # the stored session's end refuses it too
                await self._tokens.redeem(_KIND, self._token)

    def drop(self, link: Link) -> None:
        if self.connection.wire.link is link:
            self.connection.detach()
            self._away_since = time.monotonic()
            self._away.set()

    async def take_over(self, ticket: Ticket, link: Link, after: int) -> None:
        async with self._changing_hands:
            await ticket.spend(self._server)
            self._token = None
            if self.connection.session.ended:
                raise _expired()
            if old := self.connection.wire.link:  # it died without our noticing
                self.drop(old)
                old.close(NORMAL)
            self._away.clear()
            await self.connection.attach(link, after)
            await self._renew()

    async def _watch(self) -> None:
        session, window_s = self.connection.session, self._server.settings.resume_s
        while True:
            async with self._changing_hands:
                if not await self._renew():
                    return await session.end(MOVED)
                if self._away.is_set() and time.monotonic() - self._away_since >= window_s:
                    return await session.end("disconnected")
            # While the client is away it may turn up on another worker, and two sessions must not go on.
            await (
                asyncio.sleep(min(0.5, window_s))
                if self._away.is_set()
                else first_of(self._away.wait(), asyncio.sleep(_RENEW_S))
            )

    async def _renew(self) -> bool:
        """False once the token has been spent elsewhere. A store that is down does not end the call."""
        wire = self.connection.wire
        with contextlib.suppress(StoreError):
            if self._token and await self._tokens.extend(_KIND, self._token, self._life_s):
                return True
            if self._token and self._away.is_set():
                return False
            if wire.link:
                stored = self._grant.to_json() | {"session_id": self.connection.session.id}
                self._token = await self._tokens.issue(_KIND, stored, self._life_s)
                window_s = self._server.settings.resume_s
                wire.send_once("antiphon.resume_token", token=TOKEN_PREFIX + self._token, window_s=window_s)
        return True


def _expired() -> RefusedError:
    return RefusedError(401, "session_expired", "That session cannot be resumed. Start a new one.")
