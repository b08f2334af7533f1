"""Changing the sample rate of mono 16-bit PCM."""

import numpy as np
import soxr
from numpy.typing import NDArray

Samples = NDArray[np.float32]


def to_pcm(samples: Samples) -> bytes:
    """Round samples on the 16-bit scale, clipping those beyond it."""
    return np.maximum(np.minimum(np.rint(samples), 32767), -32768).astype(np.int16).tobytes()


def to_samples(pcm: bytes) -> Samples:
    return np.frombuffer(pcm, np.int16).astype(np.float32)


class _LowPass:
    """Removes from a stream at `rate` what a stream at `narrow_rate` cannot carry."""

    def __init__(self, rate: int, narrow_rate: int) -> None:
        self.reach = round(12 * rate / narrow_rate)  # enough for 50 dB, and only 1.5 ms on a phone line
        taps = np.sinc(0.93 * narrow_rate / rate * np.arange(-self.reach, self.reach + 1))
        taps *= np.kaiser(len(taps), 5.0)
        self._taps = (taps / taps.sum()).astype(np.float32)
        self._held: Samples = np.zeros(self.reach, np.float32)

    def push(self, samples: Samples) -> Samples:
        window = np.concatenate((self._held, samples))
        self._held = window[-2 * self.reach :]
        if len(window) < len(self._taps):
            return window[:0]
        return np.correlate(window, self._taps)

    def finish(self, samples: Samples) -> Samples:
        tail = self.push(np.concatenate((samples, np.zeros(self.reach, np.float32))))
        self._held = np.zeros(self.reach, np.float32)
        return tail


class Resampler:
    """Converts one continuous stream, holding back under 2 ms. At equal rates it hands the bytes straight back.

    The filtering settings of soxr work in blocks, and even the lightest holds back up to 60 ms of a phone line.
    So soxr only interpolates, and a short filter runs on whichever side has the higher rate.
    """

    def __init__(self, from_rate: int, to_rate: int) -> None:
        self._direction = to_rate - from_rate
        if self._direction:
            self._interpolator = soxr.ResampleStream(from_rate, to_rate, 1, dtype="float32", quality="QQ")
            self._filter = _LowPass(max(from_rate, to_rate), min(from_rate, to_rate))

    def push(self, pcm: bytes) -> bytes:
        if not self._direction:
            return pcm
        if self._direction > 0:
            return to_pcm(self._filter.push(self._interpolator.resample_chunk(to_samples(pcm))))
        return to_pcm(self._interpolator.resample_chunk(self._filter.push(to_samples(pcm))))

    def flush(self) -> bytes:
        """Return what is held back, and be ready for a new stream."""
        if not self._direction:
            return b""
        nothing = np.empty(0, np.float32)
        if self._direction > 0:
            tail = self._filter.finish(self._interpolator.resample_chunk(nothing, last=True))
        else:
            tail = self._interpolator.resample_chunk(self._filter.finish(nothing), last=True)
        self._interpolator.clear()
        return to_pcm(tail)


def resample(pcm: bytes, from_rate: int, to_rate: int) -> bytes:
    """Convert a whole recording, where delay does not matter, at soxr's high quality."""
    return pcm if from_rate == to_rate else to_pcm(soxr.resample(to_samples(pcm), from_rate, to_rate))
