"""What carries a call. Audio is mono 16-bit little-endian PCM; codecs stay inside the transport."""

from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

Channel = Literal["device", "file", "websocket", "webrtc", "phone", "text"]


@dataclass(frozen=True, slots=True)
class TransportInfo:
    channel: Channel
    input_rate: int
    output_rate: int
    acknowledges: bool  # reports what was played; otherwise that is estimated from the clock
    clears: bool  # can take back audio that it was given and has not played
    lead_ms: int = 300  # how far ahead of real time it wants audio


class Uplink(Protocol):
    """The session, as its transport sees it. Call these on the event loop; none blocks."""

    def hear(self, pcm: bytes) -> None:
        """Microphone audio at `input_rate`, in pieces of any even length."""

    def played(self, response_id: str, audio_ms: int) -> None:
        """The listener has really heard the response up to here. Never report cleared audio."""

    def keypad(self, digit: str) -> None: ...

    def hang_up(self, reason: str) -> None:
        """The other end has gone."""


class Transport(Protocol):
    @property
    def info(self) -> TransportInfo: ...

    async def start(self, uplink: Uplink) -> None:
        """Begin to deliver input, and return."""

    def play(self, response_id: str, pcm: bytes, end_ms: int) -> None:
        """Queue up to 100 ms of audio, which ends `end_ms` into its response. After `clear`, positions can go back."""

    def clear(self) -> None:
        """Fall silent now."""

    async def close(self) -> None:
        """Hang up. Called once, also after `hang_up`."""


@runtime_checkable
class Transferrer(Protocol):
    async def transfer(self, to: str, summary: str) -> None:
        """Hand the call to a person, or raise `AntiphonError`."""
