"""Where speech starts and stops."""

from antiphon.models.speech_detection.detector import SileroDetector

__all__ = ["SileroDetector"]
