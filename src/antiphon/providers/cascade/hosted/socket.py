"""What the streaming recognisers share: a WebSocket that takes audio before it has opened."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any

import aiohttp
import orjson
from yarl import URL

from antiphon.errors import ProviderError
from antiphon.ports.models import Recognition, Utterance
from antiphon.providers.cascade.hosted.http import MALFORMED, MAX_BODY, Pool
from antiphon.providers.cascade.hosted.refusals import garbled, refusal, unreachable
from antiphon.providers.cascade.hosted.settings import Hosted
from antiphon.providers.cascade.live_words import joined

OnWords = Callable[[Recognition, bool], None]
OnError = Callable[[ProviderError], None]

MAX_UNSENT = 1_000  # messages, or 20 s of frames. A server that far behind has failed.
OPEN_LIMIT_S = 10
KEEP_ALIVE_S = 4


class SocketStream(ABC):
    """A subclass frames the audio and reads the events."""

    keep_alive: Mapping[str, Any] | None = None  # sent when there is no audio, as while the user is muted

    def __init__(self, settings: Hosted, on_words: OnWords, on_error: OnError) -> None:
        self._settings = settings
        self._on_words = on_words
        self._on_error = on_error
        self._outbox: asyncio.Queue[bytes | str] = asyncio.Queue(MAX_UNSENT)
        self._changed = asyncio.Event()
        self._error: ProviderError | None = None
        self._opened = False
        self._idle = False
        self._task: asyncio.Task[None] | None = None

    @abstractmethod
    def push(self, pcm: bytes) -> None: ...

    @abstractmethod
    async def flush(self) -> None: ...

    @abstractmethod
    def _receive(self, event: dict[str, Any]) -> None: ...

    def start(self, pool: Pool, url: URL, authorisation: str) -> asyncio.Task[None]:
        self._task = asyncio.create_task(self._run(pool, url, {"Authorization": authorisation}))
        return self._task

    async def wait_open(self) -> None:
        await self._until(lambda: self._opened)

    def close(self) -> None:
        self._error = self._error or ProviderError("The recogniser's stream is closed.", retryable=True)
        self._changed.set()
        if self._task:
            self._task.cancel()

    def _send(self, message: bytes | Mapping[str, Any]) -> None:
        try:
            self._outbox.put_nowait(message if isinstance(message, bytes) else orjson.dumps(message).decode())
        except asyncio.QueueFull as full:
            self._fail(unreachable(self._settings, full))

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            if self._error:
                raise self._error
            self._changed.clear()
            await self._changed.wait()

    def _fail(self, error: ProviderError) -> None:
        if not self._error:
            self._error = error
            self.close()
            self._on_error(error)

    async def _run(self, pool: Pool, url: URL, headers: Mapping[str, str]) -> None:
        try:
            async with asyncio.timeout(OPEN_LIMIT_S):
                limits = aiohttp.ClientWSTimeout(ws_close=1)
                socket = await pool.session.ws_connect(url, headers=headers, max_msg_size=MAX_BODY, timeout=limits)
            async with socket:
                await self._converse(socket)
            raise aiohttp.ServerDisconnectedError
        except aiohttp.WSServerHandshakeError as error:
            self._fail(refusal(self._settings, error.status, b""))
        except (aiohttp.ClientError, OSError) as error:
            self._fail(unreachable(self._settings, error))
        except MALFORMED:
            self._fail(garbled(self._settings))

    async def _converse(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._opened = True
        self._changed.set()
        helpers = [asyncio.create_task(self._write(socket)), asyncio.create_task(self._stay_alive())]
        try:
            async for message in socket:
                if message.type is aiohttp.WSMsgType.TEXT:
                    self._receive(orjson.loads(message.data))
                    self._changed.set()
        finally:
            for helper in helpers:
                helper.cancel()
            await asyncio.gather(*helpers, return_exceptions=True)

    async def _write(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        while True:
            message, self._idle = await self._outbox.get(), False
            await (socket.send_bytes(message) if isinstance(message, bytes) else socket.send_str(message))

    async def _stay_alive(self) -> None:
        while self.keep_alive:
            if self._idle:
                self._send(self.keep_alive)
            self._idle = True
            await asyncio.sleep(KEEP_ALIVE_S)


class SocketRecogniser(ABC):
    def __init__(self, settings: Hosted, pool: Pool) -> None:
        self.patience_s = settings.timeout_s
        self._pool = pool
        self._running: set[asyncio.Task[None]] = set()

    @abstractmethod
    def _prepare(self, opening: Utterance, on_words: OnWords, on_error: OnError) -> tuple[SocketStream, URL, str]:
        """The stream, its address and its Authorization header."""

    def listen(self, opening: Utterance, on_words: OnWords, on_error: OnError) -> SocketStream:
        stream, url, authorisation = self._prepare(opening, on_words, on_error)
        task = stream.start(self._pool, url, authorisation)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        for at in range(0, len(opening.pcm), opening.rate * 2):
            stream.push(opening.pcm[at : at + opening.rate * 2])
        return stream

    async def transcribe(self, utterance: Utterance) -> Recognition:
        segments: list[Recognition] = []

        def keep(words: Recognition, final: bool) -> None:
            if final:
                segments.append(words)

        with closing(self.listen(utterance, keep, lambda _: None)) as stream:
            await stream.flush()
        return joined(segments)

    async def warm(self) -> None:
        """Find out now whether the address and the key are right."""
        with closing(self.listen(Utterance(b"", 16_000), lambda *_: None, lambda _: None)) as stream:
            await stream.wait_open()

    async def close(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
        await self._pool.close()
