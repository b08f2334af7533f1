"""Speech recognition with Whisper."""

from antiphon.models.whisper.recogniser import DEFAULT_MODELS, WhisperRecogniser

__all__ = ["DEFAULT_MODELS", "WhisperRecogniser"]
