"""How the voice behaved just before a silence: speakers drop in pitch and fade when they have finished."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from antiphon.audio.resampling import resample, to_samples

_SECONDS = 3
_RATE = 4000  # pitch and vowels lie under 2 kHz, and every line carries that much
_FRAME, _HOP, _FFT = 160, 80, 256
_LAGS = slice(_RATE // 400, _RATE // 65)  # of voices from 65 to 400 Hz
_TAPER = np.hanning(_FRAME).astype(np.float32)
_TAPER_CORRELATION = np.correlate(_TAPER, _TAPER, "full")[_FRAME - 1 :][_LAGS] / (_TAPER @ _TAPER)
# A period fits as well at twice its length, so shorter ones get a slight preference.
_PREFERENCE = 1 - 0.05 * np.log2(np.arange(_LAGS.start, _LAGS.stop) / _LAGS.start)
_LAG_WEIGHT = (_PREFERENCE / _TAPER_CORRELATION).astype(np.float32)
_MIN_VOICED_FRAMES = 5

Track = NDArray[np.float32]


def _tracks(pcm: bytes, rate: int) -> tuple[Track, Track, Track, Track]:
    """Level in dB, pitch in semitones, periodicity and the spectrum, every 20 ms."""
    samples = to_samples(resample(pcm[-2 * rate * _SECONDS :], rate, _RATE))
    samples = np.concatenate((np.zeros(_FRAME, np.float32), samples))
    frames = np.lib.stride_tricks.sliding_window_view(samples, _FRAME)[::_HOP]
    power = np.square(np.abs(np.fft.rfft(frames * _TAPER, _FFT)))
    power[:, :4] = 0  # hum and offset
    correlation = np.fft.irfft(power)
    energy = correlation[:, 0] + 1e-3
    fits = correlation[:, _LAGS] * _LAG_WEIGHT
    pitch = 12 * np.log2(_RATE / (fits.argmax(axis=1) + _LAGS.start))
    return 10 * np.log10(energy), pitch, fits.max(axis=1) / energy, power


@lru_cache(maxsize=32)  # each silence is judged twice within moments: without its words, then with them
def voice_features(pcm: bytes, rate: int) -> Mapping[str, float] | None:
    """None if there is too little voice to go by. All are relative to the speaker, and bounded against odd sounds."""
    level, pitch, periodicity, power = _tracks(pcm, rate)
    top = np.sort(level)[len(level) * 19 // 20]
    voiced = np.flatnonzero((periodicity > 0.6) & (level > top - 25))
    if len(voiced) < _MIN_VOICED_FRAMES:
        return None
    loud = np.flatnonzero(level > np.clip(level[-3:].mean() + 6, top - 25, top - 10))
    end = loud[-1] + 1
    tune = pitch[voiced] - _median(pitch[voiced])
    tune = tune[np.abs(tune) < 9]  # the rest are slips of an octave
    last_pitch = _median(tune[-3:])
    glide = last_pitch - _median(tune[-9:][:4])
    bands = np.log(power[:end][-20:, 1:].reshape(-1, 8, 16).sum(axis=2) + 1)
    changes = np.abs(np.diff(bands - bands.mean(axis=1, keepdims=True), axis=0))
    features = {
        "pitch": np.clip(last_pitch, -4, 4),
        # A held thought stays level; statements fall and questions rise.
        "pitch_departure": min(abs(last_pitch), 4),
        "glide": np.clip(glide, -3, 3),
        "glide_size": min(abs(glide), 3),
        "last_level": max(level[:end][-5:].max() - top, -20),
        "last_syllable_level": max(level[:end][-10:].max() - top, -15),
        "creak": np.clip(_median(periodicity[loud]) - periodicity[:end][-10:].mean(), -0.1, 0.35),
        # A drawn-out sound, such as "uh" or "theee", hardly changes its spectrum.
        "articulation": np.clip(changes.sum() / max(changes.size, 1), 0.3, 0.8),
    }
    return {name: float(value) for name, value in features.items()}


def _median(values: Track) -> float:
    # NumPy's own takes ten times as long on so few values.
    return float(np.sort(values)[len(values) // 2])
