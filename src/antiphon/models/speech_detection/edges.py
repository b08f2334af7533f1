"""Turns a run of judged windows into the starts and ends of speech."""

from antiphon.models.speech_detection.silero import WINDOW_MS


class EdgeTracker:
    def __init__(self) -> None:
        self.speaking = False
        self._quiet_ms = 0

    def step(self, speech: float) -> int | None:
        """If this window flips `speaking`, how many milliseconds before its end the change really came."""
        if not self.speaking:
            self.speaking = speech >= 0.5
            return 2 * WINDOW_MS if self.speaking else None
        self._quiet_ms = self._quiet_ms + WINDOW_MS if speech < 0.35 else 0
        if self._quiet_ms < 2 * WINDOW_MS:
            return None
        self.speaking, self._quiet_ms = False, 0
        return 3 * WINDOW_MS
