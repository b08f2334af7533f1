"""Which words of a known recording are in a piece of audio. It stands in for a recogniser that makes no mistakes."""

import numpy as np

from antiphon.audio.resampling import Samples, resample, to_samples

RATE = 8_000
FRAME = RATE // 100
VOICED = 0.01  # of the loudest frame's energy
LIKENESS = 0.3  # the correlation below which a stretch is some other sound


class Recording:
    """Its words are spread over its voiced frames, each by its length, so they never fall in a pause."""

    def __init__(self, text: str, pcm: bytes, rate: int) -> None:
        self._samples = samples = _samples(pcm, rate)
        energy = np.add.reduceat(samples**2, range(0, len(samples), FRAME))
        voiced, words = np.flatnonzero(energy >= VOICED * energy.max()), text.split()
        lengths = np.cumsum([0, *map(len, words)])
        bounds = FRAME * np.append(voiced, voiced[-1] + 1)[lengths * len(voiced) // max(1, lengths[-1])]
        self._words = [(word, slice(*bounds[place : place + 2])) for place, word in enumerate(words)]

    def words_in(self, pcm: bytes, rate: int) -> list[str]:
        """A word counts if at least half of it is there."""
        own, heard = self._samples, _samples(pcm, rate)
        size = 1 << (len(own) + len(heard)).bit_length()
        lag = np.fft.irfft(np.fft.rfft(heard, size) * np.fft.rfft(own, size).conj(), size).argmax()
        aligned = np.roll(np.pad(heard, (0, size - len(heard))), -lag)[: len(own)]
        return [word for word, span in self._words if _is_there(own[span], aligned[span])]


def _samples(pcm: bytes, rate: int) -> Samples:
    return to_samples(resample(pcm, rate, RATE) or b"\0\0")


def _is_there(word: Samples, heard: Samples) -> bool:
    shared, whole = float(word @ heard), float(word @ word)
    return bool(shared > max(whole / 2, LIKENESS * np.sqrt(whole * float(heard @ heard))))
