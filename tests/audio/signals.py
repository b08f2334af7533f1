"""Making and measuring test signals."""

import numpy as np

from antiphon.audio.resampling import to_pcm, to_samples


def tone(hz, seconds, rate, amplitude=10_000):
    return to_pcm(amplitude * np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate))


def level_db(pcm):
    return 10 * np.log10(np.mean(to_samples(pcm) ** 2) / 32_768**2 + 1e-12)


def pitch_hz(pcm, rate):
    samples = to_samples(pcm)
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)
