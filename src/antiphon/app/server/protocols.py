"""Uvicorn's HTTP and WebSocket protocols, with the bounds that they lack. Both run on the loop that carries calls."""

import asyncio
from collections.abc import Callable
from typing import cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame
from websockets.http11 import Request

from antiphon.app.server.sockets import SHORTCUT
from antiphon.transports.allowance import Allowance

MAX_HEAD_BYTES = 2**16
REQUEST_S = 20  # to send the whole of one
SMALL_FRAMES_PER_S, SMALL_FRAME_BURST = 500, 4000
_SMALL_FRAME_BYTES = 200  # 20 ms of audio is more than this in any format
_SLICE_BYTES = 2**13  # at most a few milliseconds of parsing


class BoundedHttp(HttpToolsProtocol):
    """Anybody can open a connection, so one that never finishes its request must not keep memory or a descriptor."""

    _head_bytes: int | None = None  # while a request's head is arriving
    _cut_off: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_request()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._expect_request()  # blank lines begin no request, but they do put off Uvicorn's own time-out
        super().data_received(data)
        if self._head_bytes is not None and not self.transport.is_closing():
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES:
                self.send_400_response(f"The address and headers are over {MAX_HEAD_BYTES} bytes. Send less.")

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        self._expect_request()
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._stop_waiting()
        super().on_message_complete()

    def _expect_request(self) -> None:
        self._cut_off = self._cut_off or self.loop.call_later(REQUEST_S, self.transport.abort)

    def _stop_waiting(self) -> None:
        if self._cut_off:
            self._cut_off.cancel()
        self._cut_off = None


class BoundedWebSocket(WebSocketsSansIOProtocol):
    """One read can hold 40,000 pings or empty frames, and all are parsed before any limit on events can see them."""

    _slice_bytes = 0
    _shortcut: Callable[[bytes], object] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._small_frames = Allowance(SMALL_FRAMES_PER_S, SMALL_FRAME_BURST)
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        for at in range(0, len(data), _SLICE_BYTES):
            piece = data[at : at + _SLICE_BYTES]
            self._slice_bytes = len(piece)
            super().data_received(piece)
            if self.transport.is_closing():
                return

    def handle_events(self) -> None:
        small = len(self.conn.events) - self._slice_bytes / _SMALL_FRAME_BYTES
        if small > 0 and not self._small_frames.take(small):
            self.transport.abort()
        else:
            super().handle_events()

    def handle_connect(self, event: Request) -> None:
        super().handle_connect(event)
        if scope := getattr(self, "scope", None):  # there is none if the handshake was refused
            scope["extensions"][SHORTCUT] = {"use": self._use_shortcut}

    def handle_text(self, event: Frame) -> None:
        if self._shortcut and event.fin and self.queue.empty():
            self._shortcut(cast(bytes, event.data))
        else:
            super().handle_text(event)

    def _use_shortcut(self, receive: Callable[[bytes], object] | None) -> None:
        self._shortcut = receive

    def send_receive_event_to_app(self) -> None:
        """Uvicorn stops reading at every message, and starts again when it is taken. Only a backlog needs that."""
        keeping_up = not self.read_paused and self.queue.empty()
        self.read_paused |= keeping_up
        super().send_receive_event_to_app()
        self.read_paused &= not keeping_up
