"""The far end of a call: a mouth, an ear, and a playback buffer like a carrier's."""

import asyncio
from collections import deque
from dataclasses import dataclass

from antiphon.ports.transport import Channel, TransportInfo, Uplink
from antiphon.testing.tones import LEVEL, WORD_S, ToneSpeech

FRAME_S = 0.02


@dataclass(slots=True)
class Sound:
    """A piece of a response, and when it is played, in seconds from the start of the call."""

    response_id: str
    end_ms: int
    start_s: float
    end_s: float
    pcm: bytes = b""


class SimulatedCaller:
    """A transport. Its playback runs `lag_s` behind what it is sent, and each piece is acknowledged once played."""

    def __init__(
        self,
        speech: ToneSpeech,
        *,
        channel: Channel = "phone",
        rate: int = 16_000,
        lag_s: float = 0.0,
        acknowledges: bool = True,
        clears: bool = True,
        frame_s: float = FRAME_S,
    ) -> None:
        self.info = TransportInfo(channel, rate, rate, acknowledges, clears, lead_ms=300 if clears else 100)
        self.sounds: list[Sound] = []
        self.cleared_at_s: list[float] = []
        self.closed_at_s: float | None = None
        self._speech = speech
        self._lag_s = lag_s
        self._frame_s = frame_s
        self._mouth = bytearray()
        self._marks: deque[asyncio.TimerHandle] = deque()

    @property
    def now_s(self) -> float:
        return self._loop.time() - self.began

    async def say(self, text: str, seconds: float | None = None, *, level: int = LEVEL) -> None:
        """Speak, and return as the last sound is made. With no text it is a noise, such as a cough."""
        seconds = seconds or WORD_S * max(1, len(text.split()))
        await self.send(self._speech.encode(text, seconds, self.info.input_rate, level))

    async def send(self, pcm: bytes) -> None:
        await asyncio.sleep(self.utter(pcm))

    def utter(self, pcm: bytes) -> float:
        """Speak this after whatever is being said, and return in how many seconds it will end."""
        self._mouth += pcm
        return len(self._mouth) / 2 / self.info.input_rate

    def heard_s(self, since_s: float = 0, until_s: float | None = None, response_id: str | None = None) -> float:
        """For how long the agent could be heard between two moments."""
        until_s = self.now_s if until_s is None else until_s
        sounds = (sound for sound in self.sounds if response_id in (None, sound.response_id))
        return sum(max(0.0, min(sound.end_s, until_s) - max(sound.start_s, since_s)) for sound in sounds)

    async def next_sound(self) -> float:
        """Wait until the agent is heard, and return that moment."""
        since_s = self.now_s
        async with asyncio.timeout(60):
            while not (coming := [sound for sound in self.sounds[-50:] if sound.end_s > since_s]):  # noqa: ASYNC110
                await asyncio.sleep(FRAME_S / 2)
        await asyncio.sleep(coming[0].start_s - self.now_s)
        return max(since_s, coming[0].start_s)

    async def start(self, uplink: Uplink) -> None:
        self._uplink = uplink
        self._begin()

    def play(self, response_id: str, pcm: bytes, end_ms: int) -> None:
        start_s = max(self.now_s + self._lag_s, self.sounds[-1].end_s if self.sounds else 0)
        sound = Sound(response_id, end_ms, start_s, start_s + len(pcm) / 2 / self.info.output_rate, pcm)
        self._add(sound)
        if self.info.acknowledges:
            self._marks.append(self._loop.call_at(self.began + sound.end_s, self._acknowledge, sound))

    def clear(self) -> None:
        now_s = self.now_s
        self.cleared_at_s.append(now_s)
        while self._marks:
            self._marks.pop().cancel()
        while self.sounds and self.sounds[-1].start_s >= now_s:
            self.sounds.pop()
        if self.sounds and (last := self.sounds[-1]).end_s > now_s:
            last.end_ms, last.end_s = last.end_ms - round((last.end_s - now_s) * 1000), now_s
            last.pcm = last.pcm[: 2 * round((now_s - last.start_s) * self.info.output_rate)]

    async def close(self) -> None:
        self.closed_at_s = self.now_s
        for timer in (self._frame_timer, *self._marks):
            timer.cancel()

    def _begin(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.began, self._frames = self._loop.time(), 0
        self._schedule_frame()

    def _add(self, sound: Sound) -> None:
        self.sounds.append(sound)

    def _acknowledge(self, sound: Sound) -> None:
        self._marks.popleft()
        self._uplink.played(sound.response_id, sound.end_ms)

    def _schedule_frame(self) -> None:
        self._frames += 1
        self._frame_timer = self._loop.call_at(self.began + self._frames * self._frame_s, self._send_frame)

    def _send_frame(self) -> None:
        self._schedule_frame()
        self._uplink.hear(self._next_frame())

    def _next_frame(self) -> bytes:
        size = 2 * round(self._frame_s * self.info.input_rate)
        frame = bytes(self._mouth[:size]).ljust(size, b"\0")
        del self._mouth[:size]
        return frame
