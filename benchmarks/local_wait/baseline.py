"""The same models at their libraries' stock settings, one after another, behind a 500 ms silence timer.

The timer is worked out from the waveform, and the models are timed by the clock. Nothing is charged for transport.
"""

import time

import numpy as np
from faster_whisper import WhisperModel
from faster_whisper.vad import VadOptions, get_speech_timestamps
from huggingface_hub import hf_hub_download
from piper import PiperVoice

from antiphon.core.context import Message
from antiphon.models import llama, piper, whisper
from antiphon.models.lane import thread_count
from antiphon.models.llama.files import gguf_file
from antiphon.models.llama.prompt import SMALL_TALK, chat
from antiphon.models.llama.server import LlamaServer
from antiphon.models.piper.files import place_on_hub
from antiphon.models.settings import LlamaSettings
from antiphon.models.whisper.files import whisper_folder
from benchmarks.local_wait.turns import RATE, Result, Turn, first_sound_s

_TIMER_S = 0.5


class Baseline:
    def __init__(self, instructions: str) -> None:
        self._instructions = instructions
        folder = whisper_folder(whisper.DEFAULT_MODELS["fast"])
        self._whisper = WhisperModel(str(folder), device="cpu", compute_type="int8", cpu_threads=thread_count(None))
        self._llama = LlamaServer(gguf_file(llama.DEFAULT_MODELS["fast"]), LlamaSettings())
        repository, file = place_on_hub(piper.DEFAULT_VOICES["fast"])
        self._piper = PiperVoice.load(hf_hub_download(repository, file), hf_hub_download(repository, f"{file}.json"))

    def ask(self, turn: Turn) -> Result:
        samples = np.pad(np.frombuffer(turn.pcm, np.int16).astype(np.float32) / 32768, (0, RATE))
        timer = VadOptions(min_silence_duration_ms=round(_TIMER_S * 1000), speech_pad_ms=0)
        ended_at = [stretch["end"] / RATE + _TIMER_S for stretch in get_speech_timestamps(samples, timer)]
        over_s = next((at for at in ended_at if at > turn.end), turn.end + _TIMER_S)

        # It is given the whole turn even where its timer cut in, so a cut costs it no words.
        marks = [time.perf_counter()]
        segments, _ = self._whisper.transcribe(samples[: round(over_s * RATE)], language="en")
        transcript = "".join(segment.text for segment in segments).strip()
        marks.append(time.perf_counter())
        text = self._llama.render(chat(self._instructions, [*SMALL_TALK, Message("user", transcript)]))
        answer = self._llama.complete(self._llama.tokens(text, opening=True), 0, LlamaSettings().max_tokens)["content"]
        marks.append(time.perf_counter())
        sentence = next(iter(self._piper.synthesize(answer)), None)
        marks.append(time.perf_counter())

        silence_s = first_sound_s(sentence.audio_int16_bytes, sentence.sample_rate) if sentence else np.inf
        stages = dict(zip(("recognition", "model", "synthesis"), np.diff(marks) * 1000, strict=True))
        wait_s = over_s - turn.end + marks[-1] - marks[0] + silence_s
        return Result(turn, wait_s, transcript, answer, ended_at, stages)

    def close(self) -> None:
        self._llama.close()
