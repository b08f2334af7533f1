"""How long a silence must last to end the user's turn."""

from antiphon.models.end_of_turn.detectors import HybridTurnDetector, SilenceTimer

__all__ = ["HybridTurnDetector", "SilenceTimer"]
