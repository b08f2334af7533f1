"""Turns an utterance into words, and tells them from noise."""

import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from antiphon.audio.resampling import Samples, resample
from antiphon.models import hub
from antiphon.models.lane import LANE, PATIENCE_S, Loaded, delaying_exit
from antiphon.models.settings import WhisperSettings
from antiphon.models.whisper.files import whisper_folder
from antiphon.models.whisper.mel import HOP, RATE, unit_samples
from antiphon.ports.models import Recognition, Utterance
from antiphon.words.overlap import judge_overlap

if TYPE_CHECKING:
    from antiphon.models.whisper.model import Decoding, WhisperModel

DEFAULT_MODELS = {"fast": "base", "best": "small"}

_WINDOW_S, _SHORTEST_WINDOW_S = 28, 15
_SILENT_PEAK = 0.001
_HINT_WEIGHT = 30  # a word or two tells little about its language, so another must be this much likelier than the hint
_UNSURE_BELOW = 0.3
_CONFIDENT = -0.6
_DICTATED_DIGITS = 4
# A telephone line cuts off the "s" of "stop". Other words, coughs and laughs reached 0.002 and 0.04 in tuning.
_HALT_ABOVE = {"Stop": 0.01, "No": 0.07}
_SPEECH_ABOVE = 0.055  # lower lets sneezes through as words; higher loses mumbled single digits
_LOOP = re.compile(r"(.{2,80}?)\1{2,}")


class WhisperRecogniser:
    patience_s = PATIENCE_S

    def __init__(self, settings: WhisperSettings | None = None) -> None:
        self._settings = settings = settings or WhisperSettings()
        self._name = settings.model or DEFAULT_MODELS[settings.quality]
        self._model = Loaded(f"the Whisper model {self._name}", self._load)

    async def warm(self) -> None:
        await self._model.get()

    async def close(self) -> None:
        self._model.release()

    async def transcribe(self, utterance: Utterance) -> Recognition:
        steps = _recognise(await self._model.get(), utterance)
        recognition: Recognition | None = None
        while recognition is None:
            recognition = await LANE.run(partial(next, steps))
        return recognition

    def _load(self) -> "WhisperModel":
        hub.require("ctranslate2", "tokenizers")
        from antiphon.models.whisper.model import WhisperModel

        folder = whisper_folder(self._name)
        with delaying_exit():
            model = WhisperModel(folder, self._settings)
            model.languages(model.encode(np.zeros(HOP, np.float32)))  # the first run pays for buffers and kernels
        return model


def _recognise(model: "WhisperModel", utterance: Utterance) -> Iterator[Recognition | None]:
    """Yields None wherever the work may pause or be dropped, and the result last."""
    heard: list[Decoding] = []
    language = None
    for samples in _windows(unit_samples(resample(utterance.pcm, utterance.rate, RATE))):
        if len(samples) < HOP or np.abs(samples).max() < _SILENT_PEAK:
            continue
        for full in (False, True):
            states = model.encode(samples, full=full)
            yield None
            chances = model.languages(states)
            language = _likeliest(chances, language or utterance.language)
            decoding = model.decode(states, len(samples) / RATE, language, utterance.vocabulary)
            if language == "en" and (halt := _as_halt(decoding)):
                heard.append(halt)
                break
            if _is_noise(decoding, max(chances.values())):
                break
            if full or not (_loops(decoding) or _repeats(decoding)):
                heard.append(_unlooped(decoding) if _loops(decoding) else decoding)
                break
            yield None
    if not heard:
        yield Recognition("")
    unsure = [word for decoding in heard for word, chance in decoding.words if chance < _UNSURE_BELOW]
    yield Recognition(" ".join(decoding.text for decoding in heard), language, unsure)


def _windows(samples: Samples) -> Iterator[Samples]:
    """Long speech is cut at its quietest fifth of a second, so that no word is split."""
    block = RATE // 5
    while len(samples) > _WINDOW_S * RATE:
        loudness = np.abs(samples[_SHORTEST_WINDOW_S * RATE : _WINDOW_S * RATE]).reshape(-1, block).sum(axis=1)
        cut = _SHORTEST_WINDOW_S * RATE + int(loudness.argmin()) * block + block // 2
        yield samples[:cut]
        samples = samples[cut:]
    yield samples


def _likeliest(chances: Mapping[str, float], hint: str | None) -> str:
    expected = (hint or "en").split("-")[0].lower()
    return max(chances, key=lambda language: chances[language] * (_HINT_WEIGHT if language == expected else 1))


def _as_halt(decoding: "Decoding") -> "Decoding | None":
    """A lone word that Whisper cannot make out is taken for "stop" or "no" if it might be one. Never for "yes"."""
    if len(decoding.words) not in (1, 2) or decoding.words[0][1] >= _UNSURE_BELOW:
        return None
    word = max(decoding.halts, key=lambda word: decoding.halts[word] / _HALT_ABOVE[word])
    chance = decoding.halts[word]
    return replace(decoding, text=f"{word}.", words=[(word, chance)]) if chance > _HALT_ABOVE[word] else None


def _is_noise(decoding: "Decoding", language_chance: float) -> bool:
    """Whisper writes something for any sound. For a noise it knows neither the language nor how to begin."""
    if not decoding.words:
        return True
    # A doubtful "stop" is kept, since to stop for a sneeze does less harm than to talk over the user.
    if not _loops(decoding) and (decoding.confidence > _CONFIDENT or judge_overlap(decoding.text) == "stop"):
        return False
    # It is unsure how to begin a dictated number, in figures or in words, however well it has heard the digits.
    figures = sum(map(str.isdigit, decoding.text))
    if not _loops(decoding) and figures >= max(_DICTATED_DIGITS, sum(map(str.isalpha, decoding.text))):
        return False
    return (1 - decoding.no_speech) * language_chance * decoding.words[0][1] < _SPEECH_ABOVE


def _repeats(decoding: "Decoding") -> bool:
    """Whether it ends by saying a phrase twice. The short window can cause that; the full one tells if it was so."""
    words = [word.lower() for word, _ in decoding.words]
    return any(words[-length:] == words[-2 * length : -length] for length in range(3, len(words) // 2 + 1))


def _unlooped(decoding: "Decoding") -> "Decoding":
    """It is speech, such as "no, no, no, no", but the count of its repeats cannot be trusted."""
    words = [(word, 0.0) for word in dict.fromkeys(word for word, _ in decoding.words)]
    return replace(decoding, text=_LOOP.sub(r"\1\1", decoding.text), words=words)


def _loops(decoding: "Decoding") -> bool:
    text = decoding.text.encode()
    return decoding.ran_on or len(text) > 2.4 * len(zlib.compress(text))
