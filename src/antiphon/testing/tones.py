"""Stand-in speech. Each line is a tone of its own pitch, so its words can be read back from the audio alone."""

import asyncio
from collections.abc import Callable
from itertools import groupby

import numpy as np

from antiphon.ports.models import SpeechEdge, SpeechStream

LOWEST_HZ, STEP_HZ, PITCHES = 300, 50, 60  # all inside the telephone band
WINDOW_S = 1 / STEP_HZ
LEVEL, LOUD = 8_000, 1_000
HINT_MS = 100  # of silence before the detector reports an end, as the real one does


def tone(hertz: float, seconds: float, rate: int, level: int = LEVEL) -> bytes:
    phase = 2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate
    return (level * np.sin(phase)).astype("<i2").tobytes()


class ToneSpeech:
    """Encodes lines as tones and transcribes them. A line that is cut short loses the words that were cut."""

    def __init__(self) -> None:
        self._lines: dict[int, tuple[str, float]] = {}
        self._spoken = 0

    def encode(self, text: str, seconds: float, rate: int, level: int = LEVEL) -> bytes:
        pitch, self._spoken = self._spoken % PITCHES, self._spoken + 1
        self._lines[pitch] = text, seconds
        return tone(LOWEST_HZ + pitch * STEP_HZ, seconds, rate, level)

    def decode(self, pcm: bytes, rate: int) -> str:
        size = round(rate * WINDOW_S)
        samples = np.frombuffer(pcm, "<i2", len(pcm) // 2 // size * size).reshape(-1, size)
        spectra = np.abs(np.fft.rfft(samples, axis=1)) * 2 / size
        pitches = np.where(spectra.max(axis=1) > 50, spectra.argmax(axis=1) - LOWEST_HZ // STEP_HZ, -1)
        words: list[str] = []
        for index, (pitch, windows) in enumerate(groupby(pitches.tolist())):
            if pitch in self._lines and (count := len(list(windows))) > 2:
                text, seconds = self._lines[pitch]
                line = text.split()
                kept = min(len(line), int(len(line) * (count + 2) * WINDOW_S / seconds))
                words += line[len(line) - kept :] if index == 0 else line[:kept]
        return " ".join(words)


class LoudnessDetector:
    """Takes any loud sound for speech, which the real detector does not do for a tone."""

    def listen(self, rate: int, on_edge: Callable[[SpeechEdge], None]) -> SpeechStream:
        return _LoudnessStream(rate, on_edge)


class _LoudnessStream:
    def __init__(self, rate: int, on_edge: Callable[[SpeechEdge], None]) -> None:
        self._rate = rate
        self._on_edge = on_edge
        self._speaking = self._closed = False
        self._quiet_ms = 0.0

    def push(self, pcm: bytes) -> None:
        samples, per_ms = np.frombuffer(pcm, "<i2"), self._rate / 1000
        loud = np.flatnonzero(np.abs(samples) > LOUD)
        if len(loud):
            self._quiet_ms = (len(samples) - 1 - loud[-1]) / per_ms
            if not self._speaking:
                self._report(speaking=True, ago_ms=(len(samples) - loud[0]) / per_ms)
        else:
            self._quiet_ms += len(samples) / per_ms
        if self._speaking and self._quiet_ms >= HINT_MS:
            self._report(speaking=False, ago_ms=self._quiet_ms)

    def close(self) -> None:
        self._closed = True

    def _report(self, *, speaking: bool, ago_ms: float) -> None:
        self._speaking, edge = speaking, SpeechEdge(speaking, round(ago_ms))
        asyncio.get_running_loop().call_soon(lambda: None if self._closed else self._on_edge(edge))
