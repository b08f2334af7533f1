"""One speech detector for all the calls of an event loop."""

import asyncio
from collections.abc import Callable

import numpy as np

from antiphon.audio.resampling import Resampler
from antiphon.models.speech_detection.edges import HEARD_BYTES, EdgeTracker
from antiphon.models.speech_detection.silero import CONTEXT, RATE, WINDOW, Silero
from antiphon.ports.models import SpeechEdge, SpeechStream

_BYTES_PER_MS = 2 * RATE // 1000
_WINDOW_BYTES = 2 * WINDOW
# A stream's buffer holds audio already judged, then the next window, which ends at HEARD_BYTES, then the backlog.
_NEXT_INPUT = slice(HEARD_BYTES - 2 * (CONTEXT + WINDOW), HEARD_BYTES)
# Audio that comes faster than it can be judged is dropped, oldest first, beyond five minutes.
_MAX_BYTES = 300_000 * _BYTES_PER_MS
# With one, every call's hearing would fall behind without bound once a pass of the loop took longer than a window.
_WINDOWS_PER_PASS = 4


class SileroDetector:
    """Judges together the windows that arrive in one pass of the loop, and never waits for more.

    Each stream gives a few windows a pass at most, so a burst of audio on one call does not hold up the others.
    """

    def __init__(self) -> None:
        self._network = Silero()
        self._fresh_state = Silero.fresh_state()
        self._ready: dict[_Stream, None] = {}
        self._scheduled = False

    def listen(self, rate: int, on_edge: Callable[[SpeechEdge], None]) -> SpeechStream:
        return _Stream(rate, on_edge, self._enqueue)

    def _enqueue(self, stream: "_Stream") -> None:
        self._ready[stream] = None
        self._schedule()

    def _schedule(self) -> None:
        if self._ready and not self._scheduled:
            self._scheduled = True
            asyncio.get_running_loop().call_soon(self._flush)

    def _flush(self) -> None:
        try:
            for _ in range(_WINDOWS_PER_PASS):
                if self._ready:
                    self._judge_ready()
        finally:
            self._scheduled = False
            self._schedule()

    def _judge_ready(self) -> None:
        streams = [stream for stream in self._ready if not stream.closed]
        self._ready.clear()
        if not streams:
            return
        pcm = b"".join([stream.pcm[_NEXT_INPUT] for stream in streams])
        windows = np.frombuffer(pcm, np.int16).reshape(len(streams), -1).astype(np.float32)
        peaks = np.maximum.reduce(windows, axis=1).tolist()
        windows *= np.array([[stream.edges.gain / 32768] for stream in streams], np.float32)
        speech, states = self._network.judge(windows, np.concatenate([stream.state for stream in streams], axis=1))
        for row, stream in enumerate(streams):
            # After a dead line, as from a mute or a noise gate, the network would be slow to believe in speech.
            dead = not (peaks[row] or stream.edges.speaking)
            stream.state = self._fresh_state if dead else states[:, row : row + 1]
            stream.advance(speech[row], peaks[row] / 32768)


class _Stream:
    def __init__(self, rate: int, on_edge: Callable[[SpeechEdge], None], on_ready: Callable[["_Stream"], None]) -> None:
        self.pcm = bytearray(HEARD_BYTES - _WINDOW_BYTES)
        self.state = Silero.fresh_state()
        self.edges = EdgeTracker()
        self.closed = False
        self._resampler = Resampler(rate, RATE)
        self._on_edge = on_edge
        self._on_ready = on_ready

    def push(self, pcm: bytes) -> None:
        if self.closed:
            return
        self.pcm += self._resampler.push(pcm)
        if len(self.pcm) >= HEARD_BYTES:
            del self.pcm[:-_MAX_BYTES]
            self._on_ready(self)

    def close(self) -> None:
        self.closed = True

    def advance(self, speech: float, peak: float) -> None:
        ago_ms = self.edges.step(speech, peak, self.pcm)
        backlog = len(self.pcm) - HEARD_BYTES
        del self.pcm[:_WINDOW_BYTES]
        if backlog >= _WINDOW_BYTES:
            self._on_ready(self)
        if ago_ms is None or self.closed:
            return
        try:
            self._on_edge(SpeechEdge(self.edges.speaking, ago_ms + backlog // _BYTES_PER_MS))
        except Exception as error:  # one call's fault must not deafen the rest of the batch
            asyncio.get_running_loop().call_exception_handler(
                {"message": "A speech listener failed", "exception": error}
            )
