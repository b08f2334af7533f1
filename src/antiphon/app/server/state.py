"""What every route shares."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Coroutine
from typing import Any

from antiphon.app.concurrency import cancel
from antiphon.app.host import Host
from antiphon.app.server.access import Access, Authenticate
from antiphon.app.server.admission import Admission
from antiphon.app.server.load import Load
from antiphon.models.llama import LlamaModel
from antiphon.models.whisper import WhisperRecogniser
from antiphon.providers.cascade import CascadeProvider

log = logging.getLogger(__name__)

SHUTDOWN = "shutdown"
_GOODBYE_S = 3  # for sockets to send their last events once their sessions have ended


class Server:
    """`host.store` exists only while it is running, so routes read it when they are called."""

    def __init__(self, host: Host, key: str | None, authenticate: Authenticate | None = None) -> None:
        self.host = host
        self.settings = host.config.server
        self.access = Access(host, key, authenticate)
        self.admission = Admission(self.settings, Load(self.settings, local_models=_has_local_models(host)))
        self.ready = False
        self._tasks: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run something that outlives its request. It is cancelled when the server stops."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self.host:
            self.spawn(self.admission.watch_load())
            self.ready = True
            try:
                yield
            finally:
                await self.end_calls()
                self.ready = False
                await cancel(*self._tasks)

    async def drain(self, seconds: float) -> None:
        """Take no more calls, and wait at most so long for the others to end."""
        self.admission.draining = True
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.admission.wait_empty(), seconds)

    async def end_calls(self) -> None:
        self.admission.draining = True
        await asyncio.gather(*(session.end(SHUTDOWN) for session in list(self.host.sessions.values())))
        await self.drain(_GOODBYE_S)

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            log.error("A task of the server failed", exc_info=task.exception())


def _has_local_models(host: Host) -> bool:
    """A local voice alone is cheap enough to be judged by what it turns out to cost."""
    provider = host.providers_for(host.agent)[0]
    return isinstance(provider, CascadeProvider) and (
        isinstance(provider.parts.stt[0], WhisperRecogniser) or isinstance(provider.parts.llm[0], LlamaModel)
    )
