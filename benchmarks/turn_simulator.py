"""A caller's wait and the pauses cut, worked out from the real detectors' decisions without playing in real time."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from antiphon.ports.models import TurnDetector
from training.recordings import Recording, Stretch, cues_after

# The services of a measured call: recognition, then the model's first sentence and its first audio.
_RECOGNITION_MS = 90
_REPLY_MS = 350
_MODEL_LEAD_MS = 600  # the runtime asks the model no sooner than this before the turn would end
_LEAST_PAUSE_MS = 300


@dataclass(frozen=True)
class Outcome:
    style: str
    wait_ms: float | None
    pauses_cut: list[bool]
    model_requests: int
    recognitions: int


def simulate(
    detector: TurnDetector,
    recordings: Sequence[Recording],
    heard: Sequence[Sequence[Stretch]],
    *,
    instant: bool = False,
) -> list[Outcome]:
    """The recordings are the turns of one call. With `instant`, the services take no time and only the timer counts."""
    recognition_ms, reply_ms = (0, 0) if instant else (_RECOGNITION_MS, _REPLY_MS)
    pauses_ms: deque[int] = deque(maxlen=12)
    outcomes = []
    for recording, stretches in zip(recordings, heard, strict=True):
        wait_ms, requests, cut_at = None, 0, []
        for count, (stretch, following) in enumerate(pairwise([*stretches, None]), start=1):
            resumed = following.start_noticed_ms if following else np.inf
            cues = replace(cues_after(recording, stretches[:count]), pauses_ms=tuple(pauses_ms))
            deadline = stretch.end_ms + detector.wait_ms(cues)
            asked = max(stretch.end_noticed_ms + recognition_ms, deadline - _MODEL_LEAD_MS)
            audible = max(deadline, asked + reply_ms)
            requests += bool(cues.text) and asked < resumed
            if audible >= resumed:
                pauses_ms.append(following.start_ms - stretch.end_ms)
            elif len(cues.text.split()) == len(recording.words) and audible >= recording.end_ms:
                wait_ms = audible - recording.end_ms
                break
            elif cues.text:
                cut_at.append(stretch.end_noticed_ms)
        blamed = {max((a for a, _ in recording.pauses if a <= at + 100), default=None) for at in cut_at}
        cuts = [a in blamed for a, b in recording.pauses if round(b - a) >= _LEAST_PAUSE_MS]
        outcomes.append(Outcome(recording.style, wait_ms, cuts, requests, len(stretches)))
    return outcomes


def spread(values: Sequence[float]) -> dict[str, int]:
    p50, p95 = np.percentile(values, [50, 95])
    return {"n": len(values), "p50": round(p50), "p95": round(p95)}


def summarise(outcomes: Sequence[Outcome]) -> dict:
    cuts = [cut for outcome in outcomes for cut in outcome.pauses_cut]
    waits = [outcome.wait_ms for outcome in outcomes if outcome.wait_ms is not None]
    return {
        "wait_ms": spread(waits),
        "pauses_cut": {"count": sum(cuts), "of": len(cuts), "share": round(sum(cuts) / max(len(cuts), 1), 3)},
        "unanswered": len(outcomes) - len(waits),
        "model_requests_per_turn": round(float(np.mean([outcome.model_requests for outcome in outcomes])), 2),
        "recognitions_per_turn": round(float(np.mean([outcome.recognitions for outcome in outcomes])), 2),
    }
