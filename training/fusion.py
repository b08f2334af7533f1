"""Fits the logistic models that weigh the voice, the length of the turn and its wording."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import soxr
from sklearn.linear_model import LogisticRegression

from antiphon.models.end_of_turn.evidence import wording_evidence
from antiphon.models.end_of_turn.model import Fusion, Logistic, turn_features
from antiphon.models.end_of_turn.wording import WordingModel
from training.recordings import RATE, Recording, cues_after, detect, read_labels, read_turns, read_untimed

_LEAST_PAUSE_MS = 250
_STRETCHES = (0.88, 1.0, 1.12)  # slower and lower, as recorded, faster and higher
_HISS_BELOW_DB = 25
_ORDER_WEIGHT = 0.4  # they are read aloud, and have hardly any pauses
_REGULARISATION = 0.15  # scikit-learn's C: a hundred turns cannot support large weights


@dataclass(frozen=True)
class Example:
    speaker: str
    features: dict[str, float]
    finished: bool
    weight: float


def read_examples(speech: Path, wording: WordingModel) -> list[Example]:
    """One for each silence that the speech detector reports, in several renderings of each tuning recording."""
    orders = [read_untimed(label) for label in read_labels(speech / "words") if label["label"] == "request"]
    hiss = np.random.default_rng(0).normal(size=10 * RATE).astype(np.float32)
    clean = [_stretched(each, factor) for each in read_turns(speech, tuning=True) + orders for factor in _STRETCHES]
    recordings = clean + [each.mixed(hiss, _HISS_BELOW_DB) for each in clean]
    examples = []
    for recording, stretches in zip(recordings, detect([each.line for each in recordings]), strict=True):
        weight = (1 if recording.words else _ORDER_WEIGHT) / (2 * len(_STRETCHES))
        spoken = [stretch for stretch in stretches if stretch.start_ms < recording.end_ms]
        for count, stretch in enumerate(spoken, start=1):
            finished = count == len(spoken)
            if finished or spoken[count].start_ms - stretch.end_ms >= _LEAST_PAUSE_MS:
                cues = cues_after(recording, spoken[:count])
                features = turn_features(cues, wording_evidence(wording, cues.text, cues.language))
                examples.append(Example(recording.speaker, features, finished, weight))
    return examples


def _stretched(recording: Recording, factor: float) -> Recording:
    return replace(
        recording,
        samples=soxr.resample(recording.samples, RATE, RATE * factor),
        start_ms=recording.start_ms * factor,
        end_ms=recording.end_ms * factor,
        pauses=[(a * factor, b * factor) for a, b in recording.pauses],
        words=[(at * factor, word) for at, word in recording.words],
    )


def fit_fusion(examples: Sequence[Example]) -> Fusion:
    names = sorted({name for example in examples for name in example.features})
    worded = [example for example in examples if "wording" in example.features]
    return Fusion(
        without_words=_fit(examples, [name for name in names if name not in ("wording", "worded_length")]),
        with_words=_fit(worded, [name for name in names if name != "length"]),
    )


def _fit(examples: Sequence[Example], names: list[str]) -> Logistic:
    table = np.array([[example.features.get(name, np.nan) for name in names] for example in examples])
    means, spreads = np.nanmean(table, axis=0), np.nanstd(table, axis=0)
    fitted = LogisticRegression(C=_REGULARISATION).fit(
        np.nan_to_num((table - means) / spreads),
        [example.finished for example in examples],
        sample_weight=[example.weight for example in examples],
    )
    terms = zip(means.round(4).tolist(), (fitted.coef_[0] / spreads).round(4).tolist(), strict=True)
    return Logistic(round(float(fitted.intercept_[0]), 4), dict(zip(names, terms, strict=True)))
