"""A microphone and a speaker that stay open from call to call, and are replaced when they fail."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from antiphon.audio.echo import EchoControl
from antiphon.audio.resampling import Resampler, to_pcm, to_samples
from antiphon.errors import AntiphonError
from antiphon.transports.device.choice import Choice
from antiphon.transports.device.hardware import PERIODS, RATE, WAKING_S, Device, SoundSystem, Stream
from antiphon.transports.playout import Playout

_STALL_S = 0.7  # without a block for this long, a device has gone
_CHECK_S = 0.2
_STANDBY_BYTES = 2 * RATE // 10  # waking the loop costs more than the work, so standby takes 100 ms at a time
_SURVEY_S = 1.5  # between looks for a better device, while the first choice is away


@dataclass(frozen=True, slots=True)
class CardSettings:
    microphone: str | Sequence[str] = ()
    speaker: str | Sequence[str] = ()
    input_rate: int = 16_000
    cancel_echo: bool = True
    suppress_noise: bool = True


def _ignore(*details: object) -> None:
    pass


class SoundCard:
    """Use it with `async with`. Its callbacks run on the event loop."""

    def __init__(self, settings: CardSettings, system: SoundSystem | None = None) -> None:
        self.settings = settings
        self.playout = Playout(RATE)
        self.volume = 100
        self.muted = False
        self.cleaning = True  # off in standby, where nothing plays and the processor should rest
        self.devices: tuple[Device, Device] | None = None
        self.on_audio: Callable[[bytes], None] = _ignore
        self.on_played: Callable[[str, int], None] = _ignore
        self.on_change: Callable[[str, str], None] = _ignore  # "device.lost" or "device.changed", and a message
        self._system = system or SoundSystem()
        self._choices = (
            Choice(self._system, "microphone", settings.microphone),
            Choice(self._system, "speaker", settings.speaker),
        )
        self._stream: Stream | None = None
        self._flowing = False
        self._stalls_at = 0.0
        self._gathered = b""
        self._last_blocks = (b"", b"")
        self._in_buffer: deque[dict[str, int]] = deque()  # the positions that each block in the device will reach
        self._has_flowed = asyncio.Event()
        self._closing = asyncio.Event()

    @property
    def levels_db(self) -> tuple[float, float]:
        """Of the microphone and the speaker, against full scale."""
        heard, played = (float(np.sqrt(np.mean(to_samples(pcm or b"\0\0") ** 2))) for pcm in self._last_blocks)
        return float(20 * np.log10(max(heard, 1) / 32768)), float(20 * np.log10(max(played, 1) / 32768))

    async def find(self) -> tuple[Device, Device]:
        """The devices to start with, or one line that says why there are none."""
        return await asyncio.to_thread(lambda: (self._choices[0].first(), self._choices[1].first()))

    async def __aenter__(self) -> Self:
        self._loop = asyncio.get_running_loop()
        await self._open(await self.find())
        self._minder = asyncio.create_task(self._mind())
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._closing.set()  # not cancelled, or a stream that a thread is opening would be left open
        await self._minder
        await self._close()

    async def wait_flowing(self) -> None:
        """Until sound comes in, or a device that is waking has had its time."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._has_flowed.wait(), WAKING_S)

    async def play(self, pcm: bytes) -> bool:
        """Play speech that belongs to no call. False unless it was heard to its end."""
        end_ms, heard = len(pcm) * 500 // RATE, asyncio.Event()
        self.on_played = lambda name, audio_ms: heard.set() if (name, audio_ms) == ("", end_ms) else None
        self.playout.add("", pcm, end_ms)
        with suppress(TimeoutError):
            await asyncio.wait_for(heard.wait(), 2 * end_ms / 1000 + WAKING_S)
        return heard.is_set()

    def clear(self) -> None:
        """What the device already holds cannot be taken back, so it counts as heard."""
        self.playout.clear()
        while self._in_buffer:
            self._acknowledge(self._in_buffer.popleft())

    def _exchange(self, heard: bytes) -> bytes:
        """On the device's thread, which must never be kept waiting."""
        self._flowing = True
        playing, reached = self.playout.take(len(heard) // 2)
        if playing and self.volume != 100:
            playing = to_pcm(to_samples(playing) * (self.volume / 100) ** 2)  # squared, as the ear hears it
        self._gathered += heard
        if self.cleaning or playing or len(self._gathered) >= _STANDBY_BYTES:
            gathered, self._gathered = self._gathered, b""
            self._loop.call_soon_threadsafe(self._deliver, gathered, playing, reached)
        return playing.ljust(len(heard), b"\0")

    def _deliver(self, heard: bytes, playing: bytes, reached: dict[str, int]) -> None:
        self._has_flowed.set()
        self._in_buffer.append(reached)
        if len(self._in_buffer) > PERIODS:
            self._acknowledge(self._in_buffer.popleft())
        if self.cleaning:
            heard = self._echo.clean(self._near.push(heard), self._far.push(playing.ljust(len(heard), b"\0")))
        else:
            heard = self._raw.push(heard)
        if self.muted:
            heard = bytes(len(heard))
        self._last_blocks = heard, playing
        self.on_audio(heard)

    def _acknowledge(self, reached: dict[str, int]) -> None:
        for response_id, audio_ms in reached.items():
            self.on_played(response_id, audio_ms)

    async def _open(self, devices: tuple[Device, Device]) -> None:
        settings = self.settings
        self._near, self._far, self._raw = (Resampler(RATE, settings.input_rate) for _ in range(3))
        self._echo = EchoControl(
            settings.input_rate, cancel_echo=settings.cancel_echo, suppress_noise=settings.suppress_noise
        )
        self._flowing = False
        self._stream = await asyncio.to_thread(self._system.open, *devices, self._exchange)
        self.devices, self._stalls_at = devices, self._loop.time() + WAKING_S

    async def _close(self) -> None:
        stream, self._stream, self.devices = self._stream, None, None
        if stream:
            await asyncio.to_thread(stream.close)

    async def _mind(self) -> None:
        survey_at = 0.0
        while not self._closing.is_set():
            await asyncio.sleep(_CHECK_S)
            if self._flowing:
                self._flowing, self._stalls_at = False, self._loop.time() + _STALL_S
            elif self.devices and self._loop.time() > self._stalls_at:
                microphone, speaker = self.devices
                self._lose(f"The microphone ({microphone.name}) or the speaker ({speaker.name}) has stopped.")
                await self._close()
                survey_at = 0.0
            if self._loop.time() >= survey_at and not self._has_first_choice():
                await self._survey()
                survey_at = self._loop.time() + _SURVEY_S

    def _has_first_choice(self) -> bool:
        return self.devices is not None and all(map(Choice.is_first, self._choices, self.devices))

    async def _survey(self) -> None:
        in_use = self.devices or (None, None)
        microphone, speaker = await asyncio.gather(
            *(asyncio.to_thread(choice.best, device) for choice, device in zip(self._choices, in_use, strict=True))
        )
        if not (microphone and speaker) or (microphone, speaker) == self.devices:
            return
        await self._close()
        try:
            await self._open((microphone, speaker))
        except AntiphonError as error:
            self._lose(str(error))
        else:
            self.on_change("device.changed", f"Listening through {microphone.name}, speaking through {speaker.name}.")

    def _lose(self, message: str) -> None:
        self._in_buffer.clear()  # it was never heard
        self.playout.clear()
        self.on_change("device.lost", message)
