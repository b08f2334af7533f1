"""One WebSocket of JSON events: its opening, its bounded outbox, its timers and its single ending."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Hashable

import orjson

from antiphon.errors import ProviderError
from antiphon.providers.network.client import Closed, Network, Refused, Socket, Target
from antiphon.providers.network.failures import Failures
from antiphon.providers.network.frames import Json, encode

logger = logging.getLogger(__name__)

OPEN_LIMIT_S = 10.0
MAX_OUTBOX_BYTES = 16 << 20  # the longest turn fits at any rate: a service further behind is not coming back
_LAST_WORD_S = 1.0  # after a send has failed, for the reader to learn why, which decides whether to retry


class Channel(ABC):
    """What is sent before the socket has opened waits in the outbox."""

    def __init__(self, failures: Failures) -> None:
        self._failures = failures
        self._loop = asyncio.get_running_loop()
        self._is_ready = False
        self._end: ProviderError | None = None
        self._changed = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._timers: dict[Hashable, asyncio.TimerHandle] = {}
        self._outbox: deque[tuple[bytes, bool]] = deque()
        self._outbox_bytes = 0
        self._to_send = asyncio.Event()

    @abstractmethod
    def _on_open(self) -> None:
        """Call `_mark_ready`, now or once the service has answered a greeting."""

    @abstractmethod
    def _receive(self, frame: Json) -> None: ...

    @abstractmethod
    def _on_lost(self, error: ProviderError) -> None:
        """Not called for `stop`."""

    def _closed_error(self, closure: Closed) -> ProviderError:
        return self._failures.closed(closure)

    def dial(self, network: Network, target: Target) -> asyncio.Task[None]:
        """Returns the task that ends when the socket has closed."""
        stall = self._failures.error(f"did not open a session within {OPEN_LIMIT_S:.0f} s", code="stalled")
        self._after("opening", OPEN_LIMIT_S, lambda: self._lose(stall))
        self._task = asyncio.create_task(self._run(network, target))
        return self._task

    async def ready(self) -> None:
        await self._until(lambda: self._is_ready and not self._end)

    def stop(self, reason: ProviderError | None = None) -> None:
        if self._end:
            return
        self._end = reason or self._failures.error("was closed", code="connection")
        self._changed.set()
        self._outbox.clear()
        for key in list(self._timers):
            self._forget_timer(key)
        if self._task and self._task is not asyncio.current_task():
            self._task.cancel()

    def _lose(self, error: ProviderError) -> None:
        if not self._end:
            self.stop(error)
            self._on_lost(error)

    def _mark_ready(self) -> None:
        self._is_ready = True
        self._forget_timer("opening")
        self._changed.set()

    async def _until(self, condition: Callable[[], bool]) -> None:
        """Checked after every frame. Raises if the channel ends first."""
        while not condition():
            if self._end:
                raise self._end
            self._changed.clear()
            await self._changed.wait()

    def _send(self, frame: Json) -> None:
        try:
            self._send_encoded(encode(frame))
        except (TypeError, ValueError) as error:
            self._lose(self._failures.error("was given something that is not JSON", str(error), "invalid"))

    def _send_encoded(self, frame: bytes, *, binary: bool = False) -> None:
        if self._end:
            return
        self._outbox.append((frame, binary))
        self._outbox_bytes += len(frame)
        self._to_send.set()
        if self._outbox_bytes > MAX_OUTBOX_BYTES:
            self._lose(self._failures.error("has stopped taking audio", code="stalled"))

    def _after(self, key: Hashable, delay_s: float, action: Callable[[], object]) -> None:
        """Set or move the timer of that name."""

        def fire() -> None:
            del self._timers[key]
            action()

        self._forget_timer(key)
        if not self._end:
            self._timers[key] = self._loop.call_later(delay_s, fire)

    def _forget_timer(self, key: Hashable) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()

    async def _run(self, network: Network, target: Target) -> None:
        try:
            socket = await network.dial(target)
        except (Refused, Closed) as cause:
            self._lose(self._failures.not_served(cause))
            return
        writing = asyncio.create_task(self._write(socket))
        try:
            self._on_open()
            await self._read(socket)
        finally:
            writing.cancel()
            await asyncio.gather(writing, socket.close(), return_exceptions=True)

    async def _read(self, socket: Socket) -> None:
        try:
            while not self._end:
                self._receive(orjson.loads(await socket.receive()))
                self._changed.set()
        except Closed as closure:
            self._lose(self._closed_error(closure))
        except Exception as error:
            # Frames are read as the service documents them, so any other shape ends up here. Its content is not logged.
            logger.debug("%s sent a frame that raised %s", self._failures.subject, type(error).__name__)
            self._lose(self._failures.malformed())

    async def _write(self, socket: Socket) -> None:
        try:
            while await self._to_send.wait():
                while self._outbox:
                    frame, binary = self._outbox.popleft()
                    self._outbox_bytes -= len(frame)
                    await socket.send(frame, binary=binary)
                self._to_send.clear()
        except Closed as closure:
            error = self._closed_error(closure)
            self._after("unsent", _LAST_WORD_S, lambda: self._lose(error))
