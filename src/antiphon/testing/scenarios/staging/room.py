"""A person in a room with a device. The sound card and its echo control are the real ones; the hardware is not."""

from collections.abc import Mapping
from dataclasses import dataclass

from antiphon.audio.resampling import Resampler
from antiphon.errors import AntiphonError
from antiphon.testing.caller import Sound
from antiphon.testing.scenarios.format.settings import Line
from antiphon.testing.scenarios.staging.wire import LineCaller
from antiphon.testing.tones import ToneSpeech
from antiphon.transports.device.hardware import DEFAULT, PERIOD_MS, PERIODS, RATE, Device, Exchange, Kind, SoundSystem
from antiphon.transports.device.sound_card import CardSettings, SoundCard
from antiphon.transports.playout import Playout

BUFFER_S = (PERIODS - 1) * PERIOD_MS / 1000  # from being handed to a speaker to being heard


@dataclass(slots=True)
class _Stream:
    name: str
    exchange: Exchange
    to_device: Resampler
    from_device: Resampler
    is_open: bool = True

    def close(self) -> None:
        self.is_open = False


class Hardware(SoundSystem):
    """Each device is a microphone and a speaker. One that is unplugged stays listed, and only falls silent."""

    def __init__(self, rates: Mapping[str, int]) -> None:
        self.unplugged: set[str] = set()
        self._rates = rates
        self._stream: _Stream | None = None

    def devices(self, kind: Kind) -> list[Device]:
        return [Device(name, name, rate) for name, rate in self._rates.items()]

    def works(self, kind: Kind, device: Device, patience_s: float) -> bool:
        return device.name in self._rates.keys() - self.unplugged

    def open(self, microphone: Device, speaker: Device, exchange: Exchange) -> _Stream:
        if microphone == DEFAULT:
            raise AntiphonError("There is no default device.")
        rate = self._rates[microphone.name]
        self._stream = _Stream(microphone.name, exchange, Resampler(RATE, rate), Resampler(rate, RATE))
        return self._stream

    def exchange(self, heard: bytes) -> bytes:
        stream = self._stream
        if not (stream and stream.is_open) or stream.name in self.unplugged:
            return b""
        return stream.exchange(stream.from_device.push(stream.to_device.push(heard)).rjust(len(heard), b"\0"))


class _Playout(Playout):
    """Notes whose sound left it last."""

    response_id = ""

    def take(self, samples: int) -> tuple[bytes, dict[str, int]]:
        pcm, reached = super().take(samples)
        self.response_id = next(iter(reached), self.response_id)
        return pcm, reached


class Room(LineCaller):
    """Use it with `async with`. It has no line to close, so its sound goes on after the session has ended."""

    def __init__(self, speech: ToneSpeech, line: Line, *, cancel_echo: bool) -> None:
        super().__init__(speech, line.model_copy(update={"rate": RATE, "frame": PERIOD_MS / 1000}))
        self._hardware = Hardware(line.devices)
        preferred = next(iter(line.devices))
        self.card = SoundCard(CardSettings(preferred, preferred, cancel_echo=cancel_echo), self._hardware)
        self.card.playout = self._playout = _Playout(RATE)

    def unplug(self, device: str, seconds: float) -> None:
        self._hardware.unplugged.add(device)
        self._loop.call_later(seconds, self._hardware.unplugged.discard, device)

    async def __aenter__(self) -> None:
        self._begin()

    async def __aexit__(self, *exception: object) -> None:
        self._frame_timer.cancel()

    async def close(self) -> None:
        pass

    def _send_frame(self) -> None:
        self._schedule_frame()
        playing = self._hardware.exchange(self._next_frame())
        if size := (len(playing.rstrip(b"\0")) + 1) // 2:
            start_s = self.now_s + BUFFER_S
            self._add(Sound(self._playout.response_id, 0, start_s, start_s + size / RATE, playing[: 2 * size]))
