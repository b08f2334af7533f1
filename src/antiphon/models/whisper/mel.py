"""Whisper's log-mel spectrogram."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from antiphon.audio.resampling import to_samples

RATE = 16_000
HOP = 160
_FFT = 400
_HANN = np.hanning(_FFT + 1)[:-1].astype(np.float32)


def unit_samples(pcm: bytes) -> NDArray[np.float32]:
    return to_samples(pcm) / np.float32(32768)


def log_mel(samples: NDArray[np.float32], bands: int, frames: int) -> NDArray[np.float32]:
    """Shaped (bands, frames), with silence after the samples."""
    padded = np.pad(np.pad(samples, (0, _FFT)), (_FFT // 2, 0), mode="reflect")
    spectrum = np.fft.rfft(sliding_window_view(padded, _FFT)[::HOP][:frames] * _HANN)
    power = np.zeros((bands, frames), np.float32)
    # einsum, because a matrix product would wake BLAS threads, which then spin on the cores that the model needs.
    power[:, : len(spectrum)] = np.einsum("bf,tf->bt", _filters(bands), spectrum.real**2 + spectrum.imag**2)
    level = np.log10(np.maximum(power, 1e-10))
    return np.asarray((np.maximum(level, level.max() - 8) + 4) / 4, np.float32)


@cache
def _filters(bands: int) -> NDArray[np.float32]:
    """Triangles of equal area on Slaney's scale, which is linear up to 1 kHz (15 mels) and logarithmic above."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / step, bands + 2)
    hertz = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15)))
    bins = np.fft.rfftfreq(_FFT, 1 / RATE)
    corners = sliding_window_view(hertz, 3)
    return np.array([np.interp(bins, c, [0, 2 / (c[2] - c[0]), 0]) for c in corners], np.float32)
