"""A person in a room with a device. The sound card and its echo control are the real ones; the hardware is not."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass

from antiphon.audio.resampling import Resampler
from antiphon.errors import AntiphonError
from antiphon.ports.transport import Transport, Uplink
from antiphon.testing.caller import Sound
from antiphon.testing.scenarios.facts import Record
from antiphon.testing.scenarios.schema import Line
from antiphon.testing.scenarios.wire import LineCaller
from antiphon.testing.tones import ToneSpeech
from antiphon.transports.device.hardware import DEFAULT, PERIOD_MS, PERIODS, RATE, Device, Exchange, Kind, SoundSystem
from antiphon.transports.device.sound_card import CardSettings, SoundCard
from antiphon.transports.device.transport import DeviceTransport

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

    def works(self, kind: Kind, device: Device) -> bool:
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


class Room(LineCaller):
    def __init__(self, speech: ToneSpeech, line: Line, record: Record, *, cancel_echo: bool) -> None:
        super().__init__(speech, line.model_copy(update={"rate": RATE, "frame": PERIOD_MS / 1000}))
        self._hardware = Hardware(line.devices)
        preferred = next(iter(line.devices))
        self._card = SoundCard(CardSettings(preferred, preferred, cancel_echo=cancel_echo), self._hardware)
        self._card.on_change = lambda kind, message: self._note(record, kind, message)
        self._stack = AsyncExitStack()
        self._device = _Device(self, self._card)

    @property
    def transport(self) -> Transport:
        return self._device

    def unplug(self, device: str, seconds: float) -> None:
        self._hardware.unplugged.add(device)
        self._loop.call_later(seconds, self._hardware.unplugged.discard, device)

    async def start(self, uplink: Uplink) -> None:
        await self._stack.enter_async_context(self._card)
        await super().start(uplink)

    async def close(self) -> None:
        await super().close()
        await self._stack.aclose()

    def _send_frame(self) -> None:
        self._schedule_frame()
        playing = self._hardware.exchange(self._next_frame())
        if size := (len(playing.rstrip(b"\0")) + 1) // 2:
            start_s = self.now_s + BUFFER_S
            self.sounds.append(Sound(self._device.response_id, 0, start_s, start_s + size / RATE, playing[: 2 * size]))

    @staticmethod
    def _note(record: Record, kind: str, message: str) -> None:
        record.add("device", f"{kind}: {message}")


class _Device(DeviceTransport):
    response_id = ""

    def __init__(self, room: Room, card: SoundCard) -> None:
        super().__init__(card)
        self._room = room

    async def start(self, uplink: Uplink) -> None:
        await self._room.start(uplink)
        await super().start(uplink)

    def play(self, response_id: str, pcm: bytes, end_ms: int) -> None:
        self.response_id = response_id
        super().play(response_id, pcm, end_ms)

    async def close(self) -> None:
        await super().close()
        await self._room.close()
