"""The turn detectors that come with Antiphon."""

from dataclasses import dataclass

from antiphon.ports.models import TurnCues

_DANGLING = frozenset({"a", "an", "and", "but", "for", "my", "of", "or", "the", "to", "uh", "um"})


@dataclass(frozen=True, slots=True)
class SilenceTimer:
    """Ends every turn after the same silence."""

    ms: int = 500

    def wait_ms(self, cues: TurnCues) -> int:
        return self.ms


class HybridTurnDetector:
    """Waits longer after a word that cannot end a sentence."""

    def wait_ms(self, cues: TurnCues) -> int:
        if cues.text is None:
            return 800
        return 1300 if _DANGLING.intersection(cues.text.lower().split()[-1:]) else 540
