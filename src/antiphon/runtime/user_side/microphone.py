"""The user's audio: to the speech detector always, and to the provider when it is wanted there."""

from collections import deque
from collections.abc import Callable

from antiphon.ports.models import SpeechEdge, SpeechStream
from antiphon.runtime.line import Line

KEPT_MS = 4_000  # for the start of a turn, which is noticed late, and for the prosody of its end
MAX_BURST_MS = 120_000
MAX_DELAYED_FRAMES = 1_500


class Microphone:
    def __init__(self, line: Line) -> None:
        self.rate = line.transport.info.input_rate
        self.silenced_by: set[str] = set()  # while any reason holds, everybody hears silence
        self.forwarding = False
        self.withheld = False  # not even silence goes to the provider
        self._line = line
        self._recent = bytearray()
        self._trim_at = self._bytes(2 * KEPT_MS)
        self._trimmed_ms = 0
        self._delayed: deque[bytes] | None = None
        self._stream: SpeechStream | None = None

    def open(self, on_edge: Callable[[SpeechEdge], None]) -> None:
        self._stream = self._line.services.speech_detector.listen(self.rate, on_edge)

    def close(self) -> None:
        if self._stream:
            self._stream.close()
        self._stream = self._delayed = None
        self._recent.clear()

    def hear(self, pcm: bytes) -> None:
        if self._stream is None:
            return
        if self.silenced_by:
            pcm = bytes(len(pcm))
        if self._line.recorder:
            self._line.recorder.heard(pcm)
        if self.withheld:
            pcm = bytes(len(pcm))
        if len(self._recent) > self._trim_at:
            self._trim()
        self._recent += pcm
        if self.forwarding and not self.withheld:
            (self._line.link.send_audio if self._delayed is None else self._delayed.append)(pcm)
        self._stream.push(pcm)

    def delay(self) -> None:
        """Keep the provider's audio back until `catch_up`."""
        self._delayed = deque(maxlen=MAX_DELAYED_FRAMES)

    def catch_up(self) -> None:
        delayed, self._delayed = self._delayed, None
        for pcm in delayed or ():
            self._line.link.send_audio(pcm)

    def last(self, ms: int) -> bytes:
        return bytes(self._recent[max(0, len(self._recent) - self._bytes(ms)) :])

    def _trim(self) -> None:
        # Audio that comes faster than real time stays until the detector has had time to go through it.
        now_ms = self._line.now_ms()
        if now_ms - self._trimmed_ms > KEPT_MS // 2 or len(self._recent) > self._bytes(MAX_BURST_MS):
            del self._recent[: -self._bytes(KEPT_MS)]
            self._trimmed_ms = now_ms

    def _bytes(self, ms: int) -> int:
        return ms * self.rate // 1000 * 2
