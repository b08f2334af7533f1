"""Keeps a call connected: decides when a connection is replaced, and finds the next one."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Protocol

from antiphon.errors import ProviderError
from antiphon.ports.provider import ConnectionLost, Degraded, Provider, ResponseEnded, SessionSettings
from antiphon.providers.managed.connection import Connection
from antiphon.providers.managed.dialler import Dialler
from antiphon.providers.managed.events import ManagedEvent, Reconnecting
from antiphon.providers.managed.rotation import Rotation

PROVEN_S = 30  # a connection that lasts this long counts as sound, even if nothing was asked of it
FAILURES_TO_LEAVE = 2  # responses in a row, before a fallback is tried

_REPLACED = ProviderError("The connection had to be replaced in mid-reply.", retryable=True, code="rotated")


class Traffic(Protocol):
    """The side of the session that carries the conversation."""

    def has_history(self) -> bool: ...

    def is_generating(self) -> bool: ...

    def is_at_rest(self) -> bool:
        """Nothing is under way that the connection would have to finish."""

    def detach(self, error: ProviderError, *, silent: bool) -> None:
        """The connection is gone. `silent` says that nobody has been speaking."""

    def attach(self, connection: Connection, *, planned: bool) -> None: ...


class Keeper:
    def __init__(
        self,
        providers: Sequence[Provider],
        settings: SessionSettings,
        traffic: Traffic,
        emit: Callable[[ManagedEvent], None],
    ) -> None:
        self.connection: Connection | None = None
        self.stale = False  # the connection has settings that no longer hold, so it takes no new work
        self.given_up: ProviderError | None = None
        self._traffic = traffic
        self._emit = emit
        self._dialler = Dialler(providers, settings, traffic.has_history)
        self._rotation = Rotation(lambda: self._dialler.open(self._provider), self.reconsider)
        self._provider = providers[0]
        self._quiet = True
        self._asleep = False
        self._replaced = False
        self._failures = 0
        self._stirred = asyncio.Event()
        self._dialling: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def settings(self) -> SessionSettings:
        return self._dialler.settings

    @property
    def is_finished(self) -> bool:
        """No connection will follow. `ConnectionLost` says why, if it has not already."""
        return bool(self.given_up) or not self._dialler.has_any

    @property
    def is_replacing(self) -> bool:
        return (self.stale or not self.connection) and not self.is_finished

    async def open(self) -> Connection:
        connection, passed_over = await self._dialler.connect_first()
        self.connection, self._provider = connection, connection.provider
        if passed_over:
            self._emit(Degraded(passed_over))
        return connection

    def update(self, settings: SessionSettings) -> None:
        self._dialler.settings = settings
        if not (connection := self.connection) or connection.settings == settings:
            return
        if connection.updater:
            connection.settings = settings
            connection.updater.update(settings)
        else:
            self.stale = True
            self.reconsider()

    async def switch(self, providers: Sequence[Provider], settings: SessionSettings) -> None:
        dialler = Dialler(providers, settings, self._traffic.has_history)
        connection, passed_over = await dialler.connect_first()
        try:
            while self._traffic.is_generating():
                self._stirred.clear()
                await self._stirred.wait()
            if self.given_up:
                raise self.given_up
        except BaseException:
            await connection.close()
            raise
        if self._dialling:
            self._dialling.cancel()
        self._retire(self._release())
        self._dialler, self._asleep = dialler, False
        self._traffic.detach(_REPLACED, silent=self._is_silent)
        self._use(connection, planned=True)
        if passed_over:
            self._emit(Degraded(passed_over))

    async def close(self) -> None:
        self._stirred.set()
        self.given_up = ProviderError("The session is closed.", retryable=False, code="closed")
        if self._dialling:
            self._dialling.cancel()
        self._retire(self._release())
        if self._tasks:
            await asyncio.wait(self._tasks)

    def set_quiet(self, quiet: bool) -> None:
        self._quiet = quiet
        if quiet:
            self.reconsider()
        else:
            self.wake()

    def wake(self) -> None:
        if self._asleep and not self.given_up:
            self._asleep = False
            self._traffic.detach(_REPLACED, silent=True)
            self._dial(planned=True)

    def expiring(self, in_s: float) -> None:
        if self.connection:
            self._rotation.expect(in_s, fresh=self._replaced and self.connection.age_s < 1)

    def lost(self, error: ProviderError) -> None:
        if not (connection := self.connection):
            return
        if connection.age_s > PROVEN_S:
            self._dialler.proved()
        unused = error.code == "idle" and self._is_silent
        if error.code != "idle":
            self._dialler.failed(connection.provider, error)
        spare = self._release()
        self._traffic.detach(error, silent=False)
        if unused:
            self._retire(spare)
            self._dialler.proved()
            self._asleep = True
        elif spare and error.retryable and not spare.lost_early:
            self._use(spare, planned=True)
        else:
            self._retire(spare)
            if self._dialler.has_any:
                self._emit(Reconnecting(error))
            self._dial(planned=False)

    def response_ended(self, event: ResponseEnded) -> None:
        if event.status == "completed":
            self._failures = 0
            self._dialler.proved()
        elif event.error and event.error.code != "synthesis" and self.connection:
            self._failures += 1 if event.error.retryable else FAILURES_TO_LEAVE
            if self._failures >= FAILURES_TO_LEAVE and self._dialler.has_fallback and not self.stale:
                self._dialler.demote(self.connection.provider)
                self.stale = True
                self._emit(Reconnecting(event.error))

    def reconsider(self) -> None:
        """Switch soon if the moment is right. Waiting a step lets a burst of calls or events finish first."""
        self._stirred.set()
        if self.stale or self._rotation.spare:
            asyncio.get_running_loop().call_soon(self._switch_if_due)

    @property
    def _is_silent(self) -> bool:
        return self._quiet and self._traffic.is_at_rest()

    def _switch_if_due(self) -> None:
        rotation, traffic = self._rotation, self._traffic
        if not self.connection:
            return
        silent = self._is_silent
        if self.stale and not traffic.is_generating():
            planned = self._failures < FAILURES_TO_LEAVE
            self._retire(self._release())
            traffic.detach(_REPLACED, silent=silent)
            self._dial(planned=planned)
        elif rotation.spare and (silent or rotation.overdue or (rotation.urgent and traffic.is_at_rest())):
            spare = self._release()
            traffic.detach(_REPLACED, silent=silent)
            if spare and not spare.lost_early:
                self._use(spare, planned=True)
            else:
                self._retire(spare)
                self._dial(planned=True)

    def _release(self) -> Connection | None:
        """Let go of the connection in use, and return the spare."""
        self._retire(self.connection)
        self.connection, self.stale, self._failures = None, False, 0
        if self._rotation.task:
            self._keep(self._rotation.task)
        return self._rotation.take()

    def _retire(self, connection: Connection | None) -> None:
        if connection:
            connection.silence()
            self._spawn(connection.close())

    def _dial(self, *, planned: bool) -> None:
        async def dial() -> None:
            if connection := await self._dialler.reconnect():
                if planned:
                    self._dialler.proved()
                self._use(connection, planned=planned)
            else:
                self.given_up = self._dialler.last_error
                self._traffic.detach(self.given_up, silent=False)
                self._emit(ConnectionLost(self.given_up))

        if not self.given_up:
            self._dialling = self._spawn(dial())

    def _use(self, connection: Connection, *, planned: bool) -> None:
        self.connection, self._provider, self._replaced = connection, connection.provider, True
        self._traffic.attach(connection, planned=planned)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        return self._keep(asyncio.create_task(work))

    def _keep(self, task: asyncio.Task[None]) -> asyncio.Task[None]:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
