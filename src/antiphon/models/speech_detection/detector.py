"""One speech detector for all the calls of an event loop."""

import asyncio
from collections.abc import Callable

import numpy as np
import soxr

from antiphon.models.speech_detection.edges import EdgeTracker
from antiphon.models.speech_detection.silero import CONTEXT, RATE, WINDOW, Silero
from antiphon.ports.models import SpeechEdge, SpeechStream

_INPUT_BYTES = 2 * (CONTEXT + WINDOW)
_BYTES_PER_MS = 2 * RATE // 1000


class SileroDetector:
    """Judges together the windows that arrive in one pass of the loop, and never waits for more."""

    def __init__(self) -> None:
        self._network = Silero()
        self._ready: dict[_Stream, None] = {}

    def listen(self, rate: int, on_edge: Callable[[SpeechEdge], None]) -> SpeechStream:
        return _Stream(self, rate, on_edge)

    def _enqueue(self, stream: "_Stream") -> None:
        if not self._ready:
            stream.loop.call_soon(self._flush)
        self._ready[stream] = None

    def _flush(self) -> None:
        ready, self._ready = self._ready, {}
        streams = [stream for stream in ready if len(stream.pending) >= _INPUT_BYTES]
        if not streams:
            return
        pcm = b"".join([stream.pending[:_INPUT_BYTES] for stream in streams])
        windows = np.frombuffer(pcm, "<i2").reshape(len(streams), -1) * np.float32(1 / 32768)
        speech, states = self._network.judge(windows, np.concatenate([stream.state for stream in streams], axis=1))
        for row, stream in enumerate(streams):
            stream.state = states[:, row : row + 1]
            stream.advance(speech[row])


class _Stream:
    def __init__(self, detector: SileroDetector, rate: int, on_edge: Callable[[SpeechEdge], None]) -> None:
        self.loop = asyncio.get_running_loop()
        self.pending = bytearray(2 * CONTEXT)
        self.state = Silero.fresh_state()
        self._detector = detector
        self._on_edge = on_edge
        self._edges = EdgeTracker()
        self._resampler = None if rate == RATE else soxr.ResampleStream(rate, RATE, 1, "int16", "LQ")
        self._closed = False

    def push(self, pcm: bytes) -> None:
        if self._closed:
            return
        if self._resampler:
            pcm = self._resampler.resample_chunk(np.frombuffer(pcm, "<i2")).tobytes()
        self.pending += pcm
        if len(self.pending) >= _INPUT_BYTES:
            self._detector._enqueue(self)

    def close(self) -> None:
        self._closed = True
        self.pending.clear()

    def advance(self, speech: float) -> None:
        del self.pending[: 2 * WINDOW]
        if len(self.pending) >= _INPUT_BYTES:
            self._detector._enqueue(self)
        ago_ms = self._edges.step(speech)
        if ago_ms is not None:
            unjudged_ms = (len(self.pending) - 2 * CONTEXT) // _BYTES_PER_MS
            self._on_edge(SpeechEdge(self._edges.speaking, ago_ms + unjudged_ms))
