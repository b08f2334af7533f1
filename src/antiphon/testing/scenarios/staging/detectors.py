"""The detectors of speech and of the end of a turn, as a scenario needs them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from antiphon.models.end_of_turn import HybridTurnDetector, SilenceTimer
from antiphon.models.speech_detection import SileroDetector
from antiphon.ports.models import SpeechDetector, SpeechEdge, SpeechStream, TurnCues, TurnDetector
from antiphon.runtime.options import Flags
from antiphon.testing.scenarios.format.schema import Run
from antiphon.testing.scenarios.staging.model import Script
from antiphon.testing.tones import LoudnessDetector

IN_TRANSIT_S = 0.1  # for the last of a line to arrive

_hybrid, _silero = cache(HybridTurnDetector), cache(SileroDetector)


def detectors_for(run: Run, flags: Flags) -> tuple[SpeechDetector, TurnDetector]:
    """The real ones in full, if every line is a recording."""
    lines = [step for step in run.every_step if step.words]
    recorded = bool(lines) and all(step.audio for step in lines)
    turn_detector: TurnDetector = SilenceTimer()
    if run.provider.turn_detector != "hybrid":
        turn_detector = SilenceTimer(round(run.provider.turn_detector * 1000))
    elif flags.semantic_end_of_turn:
        turn_detector = _hybrid() if recorded else _ByWordsAlone()
    return _silero() if recorded else LoudnessDetector(), turn_detector


class _ByWordsAlone:
    """The real detector, kept from reading an intonation into the pitches of stand-in speech."""

    def wait_ms(self, cues: TurnCues) -> int:
        return _hybrid().wait_ms(replace(cues, pcm=b""))


@dataclass(frozen=True, slots=True)
class MissingSoftLines:
    """No level is sure to slip past a real detector, so it is given silence in place of a soft line."""

    detector: SpeechDetector
    script: Script

    def listen(self, rate: int, on_edge: Callable[[SpeechEdge], None]) -> SpeechStream:
        return _Stream(self.detector.listen(rate, on_edge), self.script)


@dataclass(frozen=True, slots=True)
class _Stream:
    stream: SpeechStream
    script: Script

    def push(self, pcm: bytes) -> None:
        now = self.script.record.time()
        soft = (line.fact for line in self.script.lines if line.step.soft)
        missed = any(line.starts < now < line.ends + IN_TRANSIT_S for line in soft)
        self.stream.push(bytes(len(pcm)) if missed else pcm)

    def close(self) -> None:
        self.stream.close()
