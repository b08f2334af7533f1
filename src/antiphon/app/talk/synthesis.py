"""Speech made outside any session."""

from antiphon.audio.resampling import resample
from antiphon.ports.models import Speaker


async def synthesise(speaker: Speaker, text: str, language: str | None, rate: int) -> bytes:
    """Empty if the text has nothing that can be said."""
    pieces = [piece async for piece in speaker.speak(text, language)]
    return resample(b"".join(piece.pcm for piece in pieces), pieces[0].rate, rate) if pieces else b""
