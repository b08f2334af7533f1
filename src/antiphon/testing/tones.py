"""Stand-in speech. Each word is a chord of its own, so the words can be read back from the audio alone."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np

from antiphon.ports.models import SpeechEdge, SpeechStream

STEP_HZ = 50
WINDOW_S = 1 / STEP_HZ
LOW, HIGH, NOTES = 6, 36, 28  # in steps: two bands of notes, both inside the telephone's
LEVEL, LOUD, FAINT = 8_000, 1_000, 50
HINT_MS = 100  # of silence before the detector reports an end, as the real one does
WORD_S = 0.3


def tone(hertz: float, seconds: float, rate: int, level: int = LEVEL) -> bytes:
    phase = 2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate
    return bytes((level * np.sin(phase)).astype("<i2"))


@lru_cache(maxsize=256)
def _period(chord: int, rate: int, level: int) -> bytes:
    """A tenth of a second, which holds whole cycles of every note at every usual rate."""
    notes = (LOW + chord % NOTES, HIGH + (chord // NOTES + 5 * chord) % NOTES)
    low, high = (np.frombuffer(tone(note * STEP_HZ, 0.1, rate, level // 2), "<i2") for note in notes)
    return bytes(low + high)


@dataclass(frozen=True, slots=True, eq=False)
class Word:
    text: str  # empty for a noise
    seconds: float
    line: str  # all that was encoded with it
    place: int  # in that line


class ToneSpeech:
    """Encodes lines as chords and transcribes them. It remembers the last 784 words."""

    def __init__(self) -> None:
        self._words: dict[int, Word] = {}
        self._spoken = 0

    def encode(self, text: str, seconds: float, rate: int, level: int = LEVEL) -> bytes:
        words, pcm = text.split() or [""], bytearray()
        for place, word in enumerate(words):
            chord, self._spoken = self._spoken % NOTES**2, self._spoken + 1
            self._words[chord] = Word(word, seconds / len(words), text, place)
            size = 2 * round(seconds * rate * (place + 1) / len(words)) - len(pcm)
            period = _period(chord, rate, level)
            pcm += (period * (size // len(period) + 1))[:size]
        return bytes(pcm)

    def decode(self, pcm: bytes, rate: int) -> str:
        """A word counts if at least half of it is there."""
        return " ".join(word.text for word, share in self.shares(pcm, rate).items() if share >= 0.5 and word.text)

    def shares(self, pcm: bytes, rate: int) -> dict[Word, float]:
        """The words in this audio, in order, and how many times over each is there."""
        size = round(rate * WINDOW_S)
        samples = np.frombuffer(pcm, "<i2", len(pcm) // 2 // size * size).reshape(-1, size)
        spectra = np.abs(np.fft.rfft(samples, axis=1)) * 2 / size
        low, high = spectra[:, LOW : LOW + NOTES], spectra[:, HIGH : HIGH + NOTES]
        clear = [band.max(axis=1) > np.maximum(FAINT, 5 * band.mean(axis=1)) for band in (low, high)]
        first = low.argmax(axis=1)
        chords = np.where(clear[0] & clear[1], (high.argmax(axis=1) - 5 * first) % NOTES * NOTES + first, -1)
        shares: dict[Word, float] = {}
        for chord, windows in groupby(chords.tolist()):
            # A lone window is where two words meet.
            if (count := len(list(windows))) > 1 and (word := self._words.get(chord)):
                shares[word] = shares.get(word, 0) + (count + 0.5) * WINDOW_S / word.seconds
        return shares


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
