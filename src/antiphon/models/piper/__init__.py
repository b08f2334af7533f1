"""Speech synthesis with Piper."""

from antiphon.models.piper.speaker import DEFAULT_VOICES, PiperSpeaker

__all__ = ["DEFAULT_VOICES", "PiperSpeaker"]
