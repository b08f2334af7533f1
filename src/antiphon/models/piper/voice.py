"""One loaded Piper voice. It blocks, and yields sound in short steps."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from piper import PiperConfig, PiperVoice

from antiphon.audio.resampling import Samples, to_pcm
from antiphon.models.lane import thread_count
from antiphon.models.settings import PiperSettings
from antiphon.ports.models import Speech

# A frame is about 12 ms. The first window is short, since the listener waits for it; later ones waste less on margins.
_FIRST_WINDOW, _WINDOW = 32, 80
_MARGIN = 10  # frames that the vocoder must see on each side for windows to join without a click
_MAX_PHONEMES = 400  # about 60 words. Time and memory grow with its square: ten times as many take 4 GB
_PEAK = 0.7
_AUDIBLE = 0.01
_LEAD_IN_S = 0.005
_WORD = re.compile(r"[\u3400-\u9fff]|[^\s\u3400-\u9fff]+")


class Voice:
    def __init__(self, folder: Path, settings: PiperSettings) -> None:
        self._config = config = PiperConfig.from_dict(json.loads((folder / "voice.json").read_bytes()))
        self._planner = _session(folder / "planner.onnx", settings)
        self._vocoder = _session(folder / "vocoder.onnx", settings)
        self._piper = PiperVoice(self._planner, config, download_dir=folder)
        self._scales = np.array(
            [config.noise_scale, config.length_scale / settings.speed, config.noise_w_scale], np.float32
        )
        self.language: str = config.espeak_voice.split("-")[0].replace("cmn", "zh")
        # Piper levels each sentence by its peak, which a stream cannot know. One sample sets the level for all.
        _, frames, *speaker = self._plan(self._piper.phonemize("1, 2, 9.")[0])
        self._gain = _PEAK / float(np.abs(self._vocode(frames, speaker)).max())

    def render(self, text: str, pace: float = 1) -> Iterator[Speech]:
        rate, hop = self._config.sample_rate, self._config.hop_length
        # With no gap to begin from, a voice swallows its first consonant, and "send fifty" sounds like "one fifty".
        sentences = [[" ", *part] for whole in self._piper.phonemize(text) for part in _breaths(whole) if _sounds(part)]
        words = self._word_sounds(text, sum(map(_sounds, sentences)))
        position = 0  # in samples, of the next sentence's start; below zero by the silence that was cut
        sounds_before = 0
        started = False
        for sentence in sentences:
            durations, frames, *speaker = self._plan(sentence, pace)
            ends = self._sound_ends(sentence, durations.ravel()) * hop
            pending = [(chars, ends[n - sounds_before - 1]) for chars, n in words if 0 < n - sounds_before <= len(ends)]
            start, length = 0, frames.shape[2]
            while start < length:
                stop = min(length, start + (_WINDOW if started else _FIRST_WINDOW))
                margin = min(start, _MARGIN)
                sound = self._vocode(frames[:, :, start - margin : stop + _MARGIN], speaker)
                sound = sound[margin * hop : (margin + stop - start) * hop] * self._gain
                start = stop
                if not started:
                    audible = np.flatnonzero(np.abs(sound) > _AUDIBLE)
                    cut = max(0, int(audible[0]) - int(_LEAD_IN_S * rate)) if len(audible) else len(sound)
                    sound, position, started = sound[cut:], position - cut, bool(len(audible))
                if started:
                    word_ends = [(chars, max(0, int(position + end)) * 1000 // rate) for chars, end in pending]
                    pending = []
                    yield Speech(to_pcm(sound * 32767), rate, word_ends)
            position += length * hop
            sounds_before += len(ends)

    def _plan(self, phonemes: list[str], pace: float = 1) -> list[Samples]:
        ids = self._piper.phonemes_to_ids(phonemes)
        scales = self._scales / np.array([1, pace, 1], np.float32)
        inputs = {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": scales}
        if self._config.num_speakers > 1:
            inputs["sid"] = np.array([self._config.default_speaker_id])
        return list(self._planner.run(None, inputs))

    def _vocode(self, frames: Samples, speaker: list[Samples]) -> Samples:
        names = [tensor.name for tensor in self._vocoder.get_inputs()]
        return np.ravel(self._vocoder.run(None, dict(zip(names, [frames, *speaker], strict=True)))[0])

    def _sound_ends(self, phonemes: list[str], durations: Samples) -> NDArray[np.int64]:
        """The frame at which each sounded phoneme ends. A start mark comes first, and a pad follows every id."""
        ids = np.cumsum([2 * (phoneme in self._config.phoneme_id_map) for phoneme in phonemes]) + 1
        ends = np.cumsum(durations).astype(np.int64)[np.minimum(ids, len(durations) - 1)]
        return np.compress([phoneme.isalpha() for phoneme in phonemes], ends)

    def _word_sounds(self, text: str, total: int) -> list[tuple[int, int]]:
        """(characters, sounds) at the end of each word. Spaces are no guide: words merge, and numbers expand."""
        words = list(_WORD.finditer(text))
        alone = np.cumsum([sum(map(_sounds, self._piper.phonemize(word[0]))) for word in words])
        if not total or not alone[-1]:
            return []
        return [(word.end(), round(count * total / alone[-1])) for word, count in zip(words, alone, strict=True)]


def _breaths(phonemes: list[str]) -> Iterator[list[str]]:
    """A sentence in parts that are short enough, cut at a comma or else between words."""
    start = 0
    while len(phonemes) - start > _MAX_PHONEMES:
        cuts = range(start + _MAX_PHONEMES // 2, start + _MAX_PHONEMES)
        cut = max(cuts, key=lambda at: (phonemes[at - 1] == ",", phonemes[at] == " ", at))
        yield phonemes[start:cut]
        start = cut
    yield phonemes[start:]


def _sounds(phonemes: list[str]) -> int:
    return sum(phoneme.isalpha() for phoneme in phonemes)


def _session(path: Path, settings: PiperSettings) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count(settings.threads)
    options.log_severity_level = 3
    # Threads that spin on after a run would take a core from the next model.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    gpu = settings.device == "auto" and "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    providers = ["CUDAExecutionProvider"] * gpu + ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(str(path), options, providers=providers)
