"""A WebSocket that is written to without waiting."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Awaitable, Callable

from starlette import status
from starlette.websockets import WebSocket, WebSocketDisconnect

from antiphon.app.concurrency import first_of

MAX_UNSENT_CHARS = 2**20  # about 16 s of audio
SHORTCUT = "antiphon.shortcut"  # an ASGI extension that our own server offers
_CLOSE_S = 2
_GONE = (OSError, RuntimeError, WebSocketDisconnect)  # servers differ in what they raise for a closed socket


class SocketLink:
    """Queues text for an accepted WebSocket. A peer that stops reading is dropped once the queue is full."""

    def __init__(self, socket: WebSocket) -> None:
        self.closed_by_peer = False  # on purpose, rather than lost
        self._socket = socket
        self._unsent: deque[str] = deque()
        self._unsent_chars = 0
        self._wake = asyncio.Event()
        self._close_code: int | None = None
        self._closing = asyncio.Event()

    def send(self, text: str) -> None:
        if self._close_code:
            return
        self._unsent.append(text)
        self._unsent_chars += len(text)
        if self._unsent_chars > MAX_UNSENT_CHARS:
            self._unsent.clear()
            self.close(status.WS_1008_POLICY_VIOLATION)
        self._wake.set()

    def take_shortcut(self, receive: Callable[[bytes], object] | None) -> None:
        """Have text handed over as it is parsed, where the server can. That saves waking a task for each frame."""
        if not self._close_code and (offer := (self._socket.scope.get("extensions") or {}).get(SHORTCUT)):
            offer["use"](receive)

    def close(self, code: int) -> None:
        self.take_shortcut(None)
        self._close_code = self._close_code or code
        self._closing.set()
        self._wake.set()

    async def run(
        self, receive: Callable[[str | bytes], Awaitable[None]], first: Awaitable[object] | None = None
    ) -> None:
        """Carry messages both ways until either side closes. Sending starts at once, and reading after `first`."""
        writing = asyncio.create_task(self._write())
        try:
            if first:
                await first
            await first_of(self._read(receive), self._closing.wait())
        finally:
            self.close(status.WS_1011_INTERNAL_ERROR)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(writing, _CLOSE_S)

    async def _read(self, receive: Callable[[str | bytes], Awaitable[None]]) -> None:
        while not self._close_code:
            message = await self._socket.receive()
            if message["type"] != "websocket.receive":
                self.closed_by_peer = message.get("code") in (status.WS_1000_NORMAL_CLOSURE, status.WS_1001_GOING_AWAY)
                return
            await receive(message.get("text") or message.get("bytes") or "")

    async def _write(self) -> None:
        with contextlib.suppress(*_GONE):
            while self._unsent or not self._close_code:
                if not self._unsent:
                    self._wake.clear()
                    await self._wake.wait()
                    continue
                text = self._unsent.popleft()
                self._unsent_chars -= len(text)
                await self._socket.send({"type": "websocket.send", "text": text})
            await self._socket.close(self._close_code)
