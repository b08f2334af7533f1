"""The data channel, as the link for a call's Realtime events."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from aiortc import RTCDataChannel

MAX_QUEUED_CHARS = 2**20  # in each direction
_MESSAGE_COST = 256  # so that empty messages fill the queue too


class ChannelLink:
    """A peer that stops reading, or sends faster than its events are handled, is dropped once a queue is full."""

    def __init__(self) -> None:
        self.closed = asyncio.Event()
        self.overflowed = False
        self.expected = True  # False if the offer has no data channel, and then events are dropped
        self._channel: RTCDataChannel | None = None
        self._early: list[str] = []
        self._early_chars = 0
        self._received: asyncio.Queue[str | bytes] = asyncio.Queue()
        self._received_chars = 0

    @property
    def unsent(self) -> int:
        return self._channel.bufferedAmount if self._channel else self._early_chars

    def adopt(self, channel: RTCDataChannel) -> None:
        """The first channel that the peer opens, whatever its label."""
        if self._channel:
            channel.close()
            return
        self._channel = channel
        channel.on("message", self._receive)
        channel.on("close", self.closed.set)
        early, self._early = self._early, []
        for text in early:
            self._transmit(channel, text)

    def send(self, text: str) -> None:
        if self.closed.is_set() or not self.expected:
            return
        if self.unsent + len(text) > MAX_QUEUED_CHARS:
            self._overflow()
        elif self._channel:
            self._transmit(self._channel, text)
        else:
            self._early.append(text)
            self._early_chars += len(text)

    def close(self, code: int) -> None:
        self.closed.set()

    async def messages(self) -> AsyncIterator[str | bytes]:
        while True:
            message = await self._received.get()
            self._received_chars -= len(message) + _MESSAGE_COST
            yield message

    def _transmit(self, channel: RTCDataChannel, text: str) -> None:
        if channel.readyState == "open":
            with contextlib.suppress(ValueError):  # larger than the peer said it can take
                channel.send(text)

    def _receive(self, message: str | bytes) -> None:
        self._received_chars += len(message) + _MESSAGE_COST
        if self._received_chars > MAX_QUEUED_CHARS:
            self._overflow()
        elif not self.closed.is_set():
            self._received.put_nowait(message)

    def _overflow(self) -> None:
        self.overflowed = True
        self.closed.set()
