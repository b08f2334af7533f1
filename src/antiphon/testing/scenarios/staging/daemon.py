"""A call on a device goes through the real daemon, with its notifications and its handling of a lost device."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from antiphon.agent.agent import Agent
from antiphon.app.concurrency import cancel
from antiphon.app.host import Host
from antiphon.app.talk.daemon import Daemon
from antiphon.runtime.events import Subscriber
from antiphon.runtime.options import Services
from antiphon.runtime.session import Session
from antiphon.testing.scenarios.staging.room import Room

__all__ = ["Daemon", "running_daemon"]


class _Host(Host):
    """It is never entered, so it neither closes the services that it is lent nor exports to anybody's collector."""

    def __init__(self, agent: Agent, services: Services) -> None:
        super().__init__(agent, providers=services.providers)
        self.store, self._services = services.store, services

    def services_for(self, agent: Agent) -> Services:
        return self._services


@asynccontextmanager
async def running_daemon(
    agent: Agent, services: Services, room: Room, on_session: Callable[[Session], None], on_own_event: Subscriber
) -> AsyncIterator[Daemon]:
    """Awake, with its first session started."""
    host = _Host(agent, services)
    host.observe(on_session)
    daemon = Daemon(host, room.card)
    daemon.subscribe(lambda event: None if event.session_id else on_own_event(event))
    async with host.background.running(host.store, host.sessions, host.providers_for), room.card, room:
        running = asyncio.create_task(daemon.run())
        try:
            await daemon.awake("start")
            yield daemon
        finally:
            await cancel(running)
