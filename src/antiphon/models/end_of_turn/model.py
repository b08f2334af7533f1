"""The trained parts, and the files that hold them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import orjson

from antiphon.models.end_of_turn.prosody import voice_features
from antiphon.models.end_of_turn.wording import WordingModel
from antiphon.ports.models import TurnCues

WORDING_FILE = Path(__file__).with_name("wording.npz")
FUSION_FILE = Path(__file__).with_name("fusion.json")

# A turn is the likelier to be over the longer it has run, but only between these lengths.
_SHORT_MS, _LONG_MS = 1400, 4000
# The recordings have few short turns, and calls have many. Brevity is not held against a whole sentence.
_TYPICAL_MS = 2200
_WHOLE_SENTENCE = -1.5


@dataclass(frozen=True, slots=True)
class Logistic:
    bias: float
    terms: Mapping[str, tuple[float, float]]  # each feature's mean and weight

    def log_odds(self, features: Mapping[str, float]) -> float:
        """A feature that is missing counts as average."""
        return self.bias + sum(
            weight * (features.get(name, mean) - mean) for name, (mean, weight) in self.terms.items()
        )


@dataclass(frozen=True, slots=True)
class Fusion:
    without_words: Logistic
    with_words: Logistic

    def log_odds(self, features: Mapping[str, float]) -> float:
        return (self.with_words if "wording" in features else self.without_words).log_odds(features)


def turn_features(cues: TurnCues, wording: float | None) -> dict[str, float]:
    features = dict(voice_features(cues.pcm, cues.rate) or {})
    length_ms = min(max(cues.speech_ms, _SHORT_MS), _LONG_MS)
    features["length"] = math.log(length_ms)
    if wording is not None:
        features["wording"] = wording
        features["worded_length"] = math.log(max(length_ms, _TYPICAL_MS) if wording > _WHOLE_SENTENCE else length_ms)
    return features


def load_wording() -> WordingModel:
    with np.load(WORDING_FILE) as file:
        weights = dict(file)
    return WordingModel(weights.pop("vocabulary").tolist(), weights)


def load_fusion() -> Fusion:
    return Fusion(**{name: Logistic(**part) for name, part in orjson.loads(FUSION_FILE.read_bytes()).items()})
