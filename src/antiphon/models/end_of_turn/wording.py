"""Whether English words sound finished, by a small recurrent network."""

import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from antiphon.models.end_of_turn.numbers import is_number

MAX_WORDS = 24
UNKNOWN = 0
SUFFIXES = 1024
_NUMBER = "0"

Weights = Mapping[str, NDArray[Any]]


def tokenise(text: str) -> list[str]:
    """The last words, as alike as recognisers allow: no case or apostrophes, and one token for a run of numbers."""
    tokens: list[str] = []
    for word in re.findall(r"[^\W_]+", re.sub("['’]", "", text.lower())):
        token = _NUMBER if is_number(word) else word
        if token != _NUMBER or tokens[-1:] != [_NUMBER]:
            tokens.append(token)
    return tokens[-MAX_WORDS:]


def suffix_id(word: str) -> int:
    """The ending is all that is known of a word outside the vocabulary."""
    return zlib.crc32(word[-2:].encode()) % SUFFIXES


def gru_step(weights: Weights, state: Any, drive: Any, tanh: Callable[[Any], Any] = np.tanh) -> Any:
    """One step of a gated recurrent unit. Training runs this same code on its own arrays."""
    size = state.shape[-1]
    echo = state @ weights["recurrent"]
    gates = 0.5 + 0.5 * tanh(drive[..., size:] + echo[..., size:])
    proposal = tanh(drive[..., :size] + gates[..., :size] * echo[..., :size])
    return state + gates[..., size:] * (proposal - state)


class WordingModel:
    def __init__(self, vocabulary: Sequence[str], weights: Weights) -> None:
        self._ids = {word: index for index, word in enumerate(vocabulary, start=UNKNOWN + 1)}
        self._weights = {name: array.astype(np.float32) for name, array in weights.items()}

    def log_odds(self, text: str) -> float:
        """That a turn ends after these words, rather than goes on."""
        weights, words = self._weights, tokenise(text)
        vectors = weights["words"][[self._ids.get(word, UNKNOWN) for word in words]]
        vectors += weights["suffixes"][[suffix_id(word) for word in words]]
        state = np.zeros(len(weights["recurrent"]), np.float32)
        for drive in vectors @ weights["input"] + weights["input_bias"]:
            state = gru_step(weights, state, drive)
        return float(state @ weights["end"] + weights["end_bias"])
