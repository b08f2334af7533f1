"""The sound system, through miniaudio. Everything here blocks, so it is called from a thread."""

import ctypes
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, Protocol

import miniaudio

from antiphon.errors import AntiphonError

Kind = Literal["microphone", "speaker"]
# Takes a block from the microphone and gives the block to play, on the device's own thread.
Exchange = Callable[[bytes], bytes]

RATE = 48_000  # what most hardware runs at; the sound system converts for the rest
PERIOD_MS = 20  # shorter runs dry when the models hold the processor; longer is slower to fall silent
PERIODS = 3
PROMPT_S = 0.4  # a device that is running delivers each block within this
WAKING_S = 3.0  # one that was idle can take this long over its first: a Bluetooth headset, or a null sink
# The null backend would offer a silent microphone on a machine that has none.
_BACKENDS = [backend for backend in miniaudio.Backend if backend.name not in ("NULL", "CUSTOM")]
# ALSA lists these beside the real devices, whether or not anything is behind them.
_ALSA_PLUGINS = b"null lavrate samplerate speexrate speex jack oss pulse upmix vdownmix a52 usbstream".split()
_ALSA_HANDLER = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int, ctypes.c_char_p, ctypes.c_int, ctypes.c_char_p)


@dataclass(frozen=True, slots=True)
class Device:
    name: str
    handle: Any = field(default=None, compare=False)
    rate: int | None = field(default=None, compare=False)


DEFAULT = Device("default")


class Stream(Protocol):
    def close(self) -> None: ...


class SoundSystem:
    def devices(self, kind: Kind) -> list[Device]:
        _quieten_alsa()
        try:
            found = _Catalogue(_BACKENDS)
            listed = found.get_captures() if kind == "microphone" else found.get_playbacks()
        except miniaudio.MiniaudioError:
            return []
        return [
            Device(each["name"], each["id"], next((form["samplerate"] for form in each["formats"]), None))
            for each in listed
            if not each.get("plugin")
        ]

    def works(self, kind: Kind, device: Device, patience_s: float) -> bool:
        """Whether audio really flows. A device that is busy or has gone can still be listed, and even open."""
        flowing = threading.Semaphore(0)

        def exchange(block: object) -> bytes:
            flowing.release()
            return b""

        opener = miniaudio.CaptureDevice if kind == "microphone" else miniaudio.PlaybackDevice
        try:
            with closing(opener(device_id=device.handle, nchannels=1, **_OPTIONS)) as probe:
                probe.start(_callback(exchange))
                # A speaker's buffer is filled once even if nothing drains it.
                return all(flowing.acquire(timeout=patience_s) for _ in range(2 * PERIODS))
        except miniaudio.MiniaudioError:
            return False

    def open(self, microphone: Device, speaker: Device, exchange: Exchange) -> Stream:
        """One stream for both, so that the echo's delay stays steady."""
        try:
            stream: Any = miniaudio.DuplexStream(
                capture_device_id=microphone.handle,
                playback_device_id=speaker.handle,
                capture_channels=1,
                playback_channels=1,
                **_OPTIONS,
            )
            stream.start(_callback(lambda block: exchange(block.tobytes())))
        except miniaudio.MiniaudioError as error:
            raise AntiphonError(
                f"Cannot open the microphone ({microphone.name}) with the speaker ({speaker.name}). "
                "Close whatever is using them, or choose others from `antiphon devices`."
            ) from error
        opened: Stream = stream
        return opened


_OPTIONS = {
    "sample_rate": RATE,
    "buffersize_msec": PERIOD_MS,
    "callback_periods": PERIODS,
    "backends": _BACKENDS,
    "app_name": "Antiphon",
}


class _Catalogue(miniaudio.Devices):  # type: ignore[misc]
    def _get_info(self, device_type: Any, device_info: Any) -> Any:
        """Asking opens the device. A plug-in would complain, and one busy device must not hide the others."""
        identifier = bytes(miniaudio.ffi.buffer(miniaudio.ffi.addressof(device_info.id))).partition(b"\0")[0]
        if self.backend == "ALSA" and identifier in _ALSA_PLUGINS:
            return {"plugin": True}
        try:
            return super()._get_info(device_type, device_info)
        except miniaudio.MiniaudioError:
            return {"formats": []}


def _callback(handle: Callable[[Any], bytes]) -> Generator[bytes, Any, None]:
    def generate() -> Generator[bytes, Any, None]:
        block = yield b""
        while True:
            block = yield handle(block)

    generator = generate()
    next(generator)
    return generator


@cache
def _quieten_alsa() -> object:
    """ALSA prints a screenful for every card that it fails to find. The cache keeps its new handler alive."""
    handler = _ALSA_HANDLER(lambda *details: None)
    with suppress(OSError):
        library = ctypes.CDLL("libasound.so.2")
        library.snd_lib_error_set_handler(handler)
    return handler


def matching(wanted: Sequence[str], devices: Sequence[Device]) -> list[Device]:
    """The devices that these names ask for, best first. A whole name beats a part, and a real input a monitor."""
    found: list[Device] = []
    for name in (name.casefold() for name in wanted):
        named = [device for device in (DEFAULT, *devices) if name in device.name.casefold()]
        found += sorted(named, key=lambda device: (device.name.casefold() != name, is_monitor(device)))[:1]
    return found


def is_monitor(device: Device) -> bool:
    """PulseAudio's copy of what a speaker plays, which is never picked unasked."""
    return device.name.startswith("Monitor of ")
