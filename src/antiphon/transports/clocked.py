"""A listener with no sound card, whose loudspeaker is the clock."""

import asyncio
from abc import ABC, abstractmethod

from antiphon.ports.transport import TransportInfo, Uplink
from antiphon.transports.playout import Playout

TICK_S = 0.01


class ClockedTransport(ABC):
    """Audio starts at the sample on which it arrives and stops at the sample on which it is cleared."""

    def __init__(self, info: TransportInfo) -> None:
        self.info = info
        self._playout = Playout(info.output_rate)
        self._reached: dict[str, int] = {}
        self._elapsed_samples = 0
        self._timer: asyncio.TimerHandle | None = None

    @abstractmethod
    def _sound(self, pcm: bytes, silent_samples: int) -> None:
        """The listener has just heard `pcm`, and then silence."""

    @abstractmethod
    def _listen(self, elapsed_s: float) -> None:
        """Deliver what the microphone has picked up by now."""

    async def start(self, uplink: Uplink) -> None:
        self._uplink = uplink
        self._loop = asyncio.get_running_loop()
        self._started_at = self._loop.time()
        self._timer = self._loop.call_later(TICK_S, self._tick)

    def play(self, response_id: str, pcm: bytes, end_ms: int) -> None:
        self._catch_up()
        self._playout.add(response_id, pcm, end_ms)

    def clear(self) -> None:
        self._catch_up()
        self._playout.clear()
        self._acknowledge()

    async def close(self) -> None:
        self._catch_up()
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _tick(self) -> None:
        self._timer = self._loop.call_later(TICK_S, self._tick)
        self._catch_up()
        self._acknowledge()
        self._listen(self._loop.time() - self._started_at)

    def _catch_up(self) -> None:
        if self._timer is None:
            return
        due = int((self._loop.time() - self._started_at) * self.info.output_rate) - self._elapsed_samples
        self._elapsed_samples += due
        pcm, reached = self._playout.take(due)
        self._reached |= reached
        self._sound(pcm, due - len(pcm) // 2)

    def _acknowledge(self) -> None:
        reached, self._reached = self._reached, {}
        for response_id, audio_ms in reached.items():
            self._uplink.played(response_id, audio_ms)
