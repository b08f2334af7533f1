"""One WebSocket to a vendor: its handshake, its bounded outbox, its timers and its single ending."""

import asyncio
import binascii
import json
import logging
import secrets
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import orjson

from antiphon.errors import ProviderError
from antiphon.ports.provider import ConnectionExpiring, ConnectionLost, Emit, SessionInfo, SessionSettings
from antiphon.providers.network.client import Closed, Json, Network, Refused, Socket, Target
from antiphon.providers.network.failures import Failures

logger = logging.getLogger(__name__)

OPEN_LIMIT_S = 10.0
MAX_OUTBOX_BYTES = 8 << 20  # two minutes of speech: a vendor this far behind is not coming back
MAX_WAITING = 32  # requests for a response
REMEMBERED = 256  # responses, items and calls whose late or repeated events are still recognised


@dataclass(frozen=True, slots=True)
class Opening:
    """What a session is opened with."""

    provider: str
    model: str
    settings: SessionSettings
    emit: Emit
    failures: Failures


class Connection(ABC):
    """The part of a session that is the same on every wire."""

    info: SessionInfo
    lifetime_s: float | None = None

    def __init__(self, opening: Opening) -> None:
        self._opening = opening
        self._settings = opening.settings
        self._emit = opening.emit
        self._failures = opening.failures
        self._loop = asyncio.get_running_loop()
        self._ready: asyncio.Future[ProviderError | None] = self._loop.create_future()
        self._socket: Socket | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._timers: dict[Hashable, asyncio.TimerHandle] = {}
        self._outbox: deque[bytes] = deque()
        self._outbox_bytes = 0
        self._to_send = asyncio.Event()
        self._end: ProviderError | None = None
        self.on_end: Callable[[], None] = lambda: None

    @abstractmethod
    def _greet(self) -> None:
        """Send whatever goes first."""

    @abstractmethod
    def _receive(self, frame: Json) -> None: ...

    @abstractmethod
    def _fail_responses(self, error: ProviderError) -> None: ...

    def _closed_error(self, closure: Closed) -> ProviderError:
        return self._failures.closed(closure)

    async def open(self, network: Network, target: Target) -> None:
        try:
            async with asyncio.timeout(OPEN_LIMIT_S):
                self._socket = socket = await network.dial(target)
                self._tasks = [asyncio.create_task(work(socket)) for work in (self._read, self._write)]
                self._greet()
                error = await asyncio.shield(self._ready) or self._end
        except Refused as refusal:
            error = self._failures.refused(refusal)
        except Closed as closure:
            error = self._failures.unreachable(closure.reason)
        except TimeoutError:
            error = self._failures.error(f"did not open a session within {OPEN_LIMIT_S:.0f} s", code="stalled")
        except BaseException:
            await self.close()
            raise
        if error:
            await self.close()
            raise error
        if self.lifetime_s:
            self._emit(ConnectionExpiring(self.lifetime_s))

    async def close(self) -> None:
        self._stop(self._failures.error("was closed", code="connection"))
        socket, self._socket = self._socket, None
        try:
            await asyncio.gather(*self._tasks, return_exceptions=True)
        finally:
            if socket:
                await socket.close()

    def _mark_ready(self) -> None:
        if not self._ready.done():
            self._ready.set_result(None)

    def _send(self, frame: Json) -> None:
        try:
            # Not orjson, which refuses half a surrogate pair: one in a tool's output must not end the call.
            self._send_encoded(json.dumps(frame, ensure_ascii=False, allow_nan=False).encode(errors="replace"))
        except (TypeError, ValueError) as error:
            self._lose(self._failures.error("was given something that is not JSON", str(error), "invalid"))

    def _send_encoded(self, frame: bytes) -> None:
        if self._end:
            return
        self._outbox.append(frame)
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

    def _lose(self, error: ProviderError) -> None:
        if self._end:
            return
        self._stop(error)
        if self._ready.done():
            self._fail_responses(error)
            self._emit(ConnectionLost(error))
        else:
            self._ready.set_result(error)

    def _stop(self, reason: ProviderError) -> None:
        if self._end:
            return
        self._end = reason
        self._outbox.clear()
        for key in list(self._timers):
            self._forget_timer(key)
        for task in self._tasks:
            task.cancel()
        self.on_end()

    async def _read(self, socket: Socket) -> None:
        try:
            while not self._end:
                self._receive(orjson.loads(await socket.receive()))
        except Closed as closure:
            self._lose(self._closed_error(closure))
        except Exception as error:
            # Frames are read as the vendor documents them, so any other shape ends up here. Its content is not logged.
            logger.debug("Provider %r sent a frame that raised %s", self._opening.provider, type(error).__name__)
            self._lose(self._failures.error("sent a malformed frame", code="malformed"))

    async def _write(self, socket: Socket) -> None:
        try:
            while await self._to_send.wait():
                while self._outbox:
                    frame = self._outbox.popleft()
                    self._outbox_bytes -= len(frame)
                    await socket.send(frame)
                self._to_send.clear()
        except Closed as closure:
            # The reader is about to learn why, which decides whether to retry.
            error = self._closed_error(closure)
            self._after("unsent", 1.0, lambda: self._lose(error))


def new_id(kind: str) -> str:
    """Unique across connections, and within the 32 characters that OpenAI allows."""
    return f"{kind}_{secrets.token_hex(10)}"


def remember(known: dict[str, Any], key: str, value: object) -> None:
    known[key] = value
    if len(known) > REMEMBERED:
        del known[next(iter(known))]


def text_of(frame: Json, key: str) -> str:
    """A string field, empty if it is missing. Checked, so that nothing of another type leaves the adapter."""
    value = frame.get(key) or ""
    if not isinstance(value, str):
        raise TypeError(key)
    return value


def count_of(frame: Json, key: str) -> int:
    return int(frame.get(key) or 0)


def encode_audio(pcm: bytes) -> bytes:
    return binascii.b2a_base64(pcm, newline=False)


class AudioDecoder:
    """Base64 to whole samples: a vendor may cut its stream between the two bytes of one."""

    def __init__(self) -> None:
        self._odd = b""

    def decode(self, data: str) -> bytes:
        if "-" in data or "_" in data or len(data) % 4:  # Google's JSON allows the URL-safe alphabet, and no padding
            data = data.replace("-", "+").replace("_", "/") + "=" * (-len(data) % 4)
        pcm = self._odd + binascii.a2b_base64(data, strict_mode=True)
        whole = len(pcm) & ~1
        self._odd = pcm[whole:]
        return pcm[:whole]
