"""Letting a client that drops come back to its session, on this worker or on another."""

import asyncio
import contextlib
import time
from dataclasses import replace

from starlette import status

from antiphon.app.concurrency import first_of
from antiphon.app.server.access import Grant
from antiphon.app.server.realtime.connection import RealtimeConnection
from antiphon.app.server.state import SHUTDOWN, Server
from antiphon.app.server.web import RefusedError
from antiphon.errors import StoreError
from antiphon.transports.realtime.client_events import Place
from antiphon.transports.realtime.wire import Link

TOKEN_PREFIX = "rt_"
MOVED = "moved"
_KIND = "resume"
_AWAY_CHECK_S = 0.25
_RENEW_S = 10  # a token outlives a dead worker by at most this and the resume window


def session_id_of(token: str) -> str:
    """It is readable so that a worker can look for the session, and for room, before it spends the token."""
    return token.removeprefix(TOKEN_PREFIX).partition(".")[0]


async def spend(server: Server, token: str) -> Grant:
    claims = await server.host.store.tokens.redeem(_KIND, token)
    if claims is None:
        raise _expired()
    return Grant.from_json(claims).on("websocket")


async def spend_on_stored_session(server: Server, token: str) -> Grant:
    grant = await spend(server, token)
    stored = await server.host.store.load(session_id_of(token), grant.call.principal)
    if stored is None or stored.end_reason not in (None, SHUTDOWN, MOVED):
        raise _expired()
    return grant


class Resumable:
    """Keeps a call, and its one valid token, alive until the client has been away for too long."""

    def __init__(self, server: Server, connection: RealtimeConnection, grant: Grant) -> None:
        self.connection = connection
        self._server = server
        self._tokens = server.host.store.tokens
        self._grant = grant
        self._token: str | None = None
        self._expires_at = 0.0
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
                await self._tokens.revoke(self._token)

    def drop(self, link: Link) -> None:
        if self.connection.wire.link is link:
            self.connection.detach()
            self._away_since = time.monotonic()
            self._away.set()

    async def take_over(self, token: str, link: Link, place: Place) -> None:
        async with self._changing_hands:
            await spend(self._server, token)
            self._token = None
            if self.connection.session.ended:
                raise _expired()
            if old := self.connection.wire.link:  # it died without our noticing
                self.drop(old)
                old.close(status.WS_1000_NORMAL_CLOSURE)
            self._away.clear()
            await self.connection.attach(link, place)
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
            if self._away.is_set():
                await asyncio.sleep(min(_AWAY_CHECK_S, window_s))
            else:
                await first_of(self._away.wait(), asyncio.sleep(_RENEW_S))

    async def _renew(self) -> bool:
        """False once the token has been spent on another worker. A store that is down does not end the call."""
        link, now = self.connection.wire.link, time.monotonic()
        with contextlib.suppress(StoreError):
            if self._token and await self._tokens.extend(_KIND, self._token, ttl_s=self._life_s):
                self._expires_at = now + self._life_s
                if link and self.connection.session.call != self._grant.call:  # the caller has been verified since
                    await self._issue()
            elif self._token and time.monotonic() < self._expires_at:
                return False
            elif link:
                await self._issue()
        return True

    async def _issue(self) -> None:
        session, old, expires_at = self.connection.session, self._token, time.monotonic() + self._life_s
        grant, prefix = replace(self._grant, call=session.call), f"{TOKEN_PREFIX}{session.id}."
        token = await self._tokens.issue(_KIND, grant.to_json(), ttl_s=self._life_s, single_use=True, prefix=prefix)
        self._grant, self._token, self._expires_at = grant, token, expires_at
        self.connection.wire.send_once("antiphon.resume_token", token=token, window_s=self._server.settings.resume_s)
        if old:
            await self._tokens.revoke(old)


def _expired() -> RefusedError:
    return RefusedError(401, "session_expired", "That session cannot be resumed. Start a new one.")
