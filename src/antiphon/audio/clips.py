"""Speech that is stored with the package, for when nothing can be synthesised."""

from functools import cache
from pathlib import Path

from antiphon.audio.files import read_audio


@cache
def apology(rate: int) -> tuple[str, bytes]:
    """The words and their audio, spoken by Piper's `en_US-ljspeech-medium` (the LJ Speech data is public domain)."""
    return "Sorry, I am having trouble speaking right now.", read_audio(Path(__file__).with_name("apology.ogg"), rate)
