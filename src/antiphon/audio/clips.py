"""Speech that is stored with the package, for when nothing can be synthesised. It is plain PCM, to need no decoder."""

import wave
from functools import cache
from pathlib import Path

from antiphon.audio.resampling import resample


@cache
def apology(rate: int) -> tuple[str, bytes]:
    """The words and their audio, spoken by Piper's `en_US-ljspeech-medium` (the LJ Speech data is public domain)."""
    with wave.open(str(Path(__file__).with_name("apology.wav"))) as clip:
        pcm = resample(clip.readframes(clip.getnframes()), clip.getframerate(), rate)
    return "Sorry, I am having trouble speaking right now.", pcm
