"""Collects a provider session's events."""

import asyncio

from antiphon.ports.provider import AudioDelta, ResponseEnded, TextDelta


class EventLog(list):
    def __init__(self):
        super().__init__()
        self._grown = asyncio.Event()
        self._read = 0

    def __call__(self, event):
        self.append(event)
        self._grown.set()

    def of(self, kind):
        return [event for event in self if isinstance(event, kind)]

    def text(self):
        return "".join(delta.text for delta in self.of(TextDelta))

    def audio(self):
        return b"".join(delta.pcm for delta in self.of(AudioDelta))

    async def next(self, kind, wanted=lambda event: True):
        """The first such event after the one that was last waited for."""
        async with asyncio.timeout(120):
            while True:
                for index in range(self._read, len(self)):
                    if isinstance(self[index], kind) and wanted(self[index]):
                        self._read = index + 1
                        return self[index]
                self._grown.clear()
                await self._grown.wait()

    async def ended(self, response_id):
        return await self.next(ResponseEnded, lambda event: event.response_id == response_id)
