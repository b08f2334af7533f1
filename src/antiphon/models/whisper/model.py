"""One loaded Whisper model. Its calls block.

Whisper was trained on 30 s windows, and encoding the silence that fills one costs ten times as much as a short
turn does. Cut the window and the decoder loops, since it never sees the window's end. So only the speech is encoded,
and the end of a full window, encoded once, is joined on after it.
"""

import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from antiphon.audio.clips import apology
from antiphon.audio.resampling import Samples
from antiphon.models import hub
from antiphon.models.lane import thread_count
from antiphon.models.settings import WhisperSettings
from antiphon.models.whisper.mel import HOP, RATE, log_mel, unit_samples

HALTING_WORDS = ("Stop", "No")

_FULL_FRAMES = 3000
_PAUSE_FRAMES = 100  # silence encoded with the speech
_SHORTEST_FRAMES = 600  # at 200, single words come out doubled
_ENDING_STATES = 200
_TOKENS_PER_S = 12  # twice the fastest speech
_VOCABULARY_TOKENS = 96
_WORD = re.compile(r"\w+(?:['’.,:-]\w+)*")


@dataclass(frozen=True, slots=True)
class Decoding:
    text: str
    confidence: float  # the mean log probability of its tokens
    no_speech: float
    ran_on: bool
    words: Sequence[tuple[str, float]]  # each with the probability of its least likely token
    halts: Mapping[str, float]  # the probability that it begins with each of `HALTING_WORDS` instead


class WhisperModel:
    def __init__(self, folder: Path, settings: WhisperSettings) -> None:
        self._gpu = settings.device == "auto" and ctranslate2.get_cuda_device_count() > 0
        self._model = ctranslate2.models.Whisper(
            str(folder),
            device="cuda" if self._gpu else "cpu",
            compute_type="auto" if self._gpu else "int8",
            intra_threads=thread_count(settings.threads),
        )
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._halting_ids = {word: self._ids(f" {word}", f" {word.lower()}") for word in HALTING_WORDS}
        self._ending = None if self._gpu else self._cached_ending(folder)

    def encode(self, samples: Samples, *, full: bool = False) -> Any:
        """Up to 30 s of samples between -1 and 1. A GPU has no need to save on the window."""
        frames = max(len(samples) // (2 * HOP) * 2 + _PAUSE_FRAMES, _SHORTEST_FRAMES)
        if full or self._ending is None or frames + 2 * _ENDING_STATES >= _FULL_FRAMES:
            return self._encode(samples, _FULL_FRAMES)
        states = np.concatenate([np.asarray(self._encode(samples, frames)), self._ending], axis=1)
        return ctranslate2.StorageView.from_array(states)

    def languages(self, states: Any) -> dict[str, float]:
        if not self._model.is_multilingual:
            return {"en": 1.0}
        return {token[2:-2]: chance for token, chance in self._model.detect_language(states)[0]}

    def decode(self, states: Any, seconds: float, language: str, vocabulary: Sequence[str]) -> Decoding:
        task = [f"<|{language}|>", "<|transcribe|>"] if self._model.is_multilingual else []
        prompt = self._ids("<|startoftranscript|>", *task, "<|notimestamps|>")
        if vocabulary:
            prompt = self._ids("<|startofprev|>", f" {', '.join(self._fitting(vocabulary))}.") + prompt
        limit = min(12 + int(seconds * _TOKENS_PER_S), 224)
        [result] = self._model.generate(
            states,
            [prompt],
            beam_size=1,
            max_length=min(448, max(2 * limit, limit + len(prompt))),  # it writes at most half of this
            return_scores=True,
            return_logits_vocab=True,
            return_no_speech_prob=True,
        )
        tokens = result.sequences_ids[0]
        text = self._tokenizer.decode(tokens)
        logits = result.logits[0][: len(tokens)] if tokens else []
        halts = {word: float(_chances(logits[0])[ids].sum()) for word, ids in self._halting_ids.items() if logits}
        words = self._words(text, tokens, logits)
        return Decoding(text.strip(), result.scores[0], result.no_speech_prob, len(tokens) >= limit, words, halts)

    def _fitting(self, vocabulary: Sequence[str]) -> Iterator[str]:
        """Whole entries only. Shown a list that breaks off, Whisper goes on with it and ignores the speech."""
        room = _VOCABULARY_TOKENS
        for entry in vocabulary:
            room -= len(self._ids(f" {entry},"))
            if room < 0:
                return
            yield entry

    def _words(self, text: str, tokens: list[int], logits: Sequence[Any]) -> list[tuple[str, float]]:
        chances = np.ones(len(text))
        start = 0
        for count, step in enumerate(logits, 1):
            end = len(self._tokenizer.decode(tokens[:count]))
            chances[start:end] = _chances(step).max()
            start = end
        return [(word[0], float(chances[word.start() : word.end()].min())) for word in _WORD.finditer(text)]

    def _ids(self, *tokens: str) -> list[int]:
        return self._tokenizer.encode("".join(tokens), add_special_tokens=False).ids

    def _encode(self, samples: Samples, frames: int) -> Any:
        features = log_mel(samples, self._model.n_mels, frames)[None]
        return self._model.encode(ctranslate2.StorageView.from_array(features))

    def _cached_ending(self, folder: Path) -> NDArray[np.float32]:
        def build(_: Path, target: Path) -> None:
            # Any speech will do, but a window with none ends differently, and the decoder then loops.
            speech = unit_samples(apology(RATE)[1])
            np.save(target / "ending.npy", np.asarray(self._encode(speech, _FULL_FRAMES))[:, -_ENDING_STATES:])

        # By content, since a copy of the cache has new dates and may be read-only.
        checksum = zlib.crc32(np.memmap(folder / "model.bin", mode="r").data)
        return np.asarray(np.load(hub.cached(f"ending-{checksum:08x}", build) / "ending.npy"))


def _chances(logits: Any) -> NDArray[np.float32]:
    scores = np.asarray(logits.to_device(ctranslate2.Device.cpu).to(ctranslate2.DataType.float32)).ravel()
    weights = np.exp(scores - scores.max())
    return np.asarray(weights / weights.sum())
