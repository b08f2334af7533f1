"""Labelled recordings as a phone line carries them, and what the real speech detector makes of them."""

import asyncio
import json
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from antiphon.audio.files import read_audio
from antiphon.audio.g711 import ulaw_decode, ulaw_encode
from antiphon.audio.resampling import Samples, to_pcm, to_samples
from antiphon.models.speech_detection import SileroDetector
from antiphon.ports.models import SpeechEdge, TurnCues

RATE = 8000
FRAME_MS = 20
BYTES_PER_MS = 2 * RATE // 1000
_LONGEST_TURN_S = 10
_TAIL_MS = 1000  # of the recording's own line noise, kept after the speech
_SILENCE = bytes(500 * BYTES_PER_MS)

Label = dict[str, Any]


@dataclass(frozen=True)
class Recording:
    speaker: str
    style: str
    samples: Samples
    start_ms: float
    end_ms: float
    pauses: Sequence[tuple[float, float]] = ()
    words: Sequence[tuple[float, str]] = ()

    @cached_property
    def line(self) -> bytes:
        return ulaw_decode(ulaw_encode(to_pcm(self.samples))) + _SILENCE

    @property
    def level(self) -> float:
        return rms(self.samples[round(self.start_ms * RATE / 1000) : round(self.end_ms * RATE / 1000)])

    def louder(self, factor: float) -> "Recording":
        return replace(self, samples=self.samples * factor)

    def mixed(self, noise: Samples, below_db: float) -> "Recording":
        scale = self.level / rms(noise) * 10 ** (-below_db / 20)
        return replace(self, samples=self.samples + np.resize(noise, len(self.samples)) * scale)


@dataclass(frozen=True)
class Stretch:
    """Speech as the detector reported it: when each edge was noticed, and where it was placed."""

    start_noticed_ms: int
    start_ms: int
    end_noticed_ms: int
    end_ms: int


def rms(samples: Samples) -> float:
    return float(np.sqrt(np.mean(np.square(samples))))


def is_tuning_speaker(speaker: str) -> bool:
    """The other half of the speakers is kept for evaluation."""
    return zlib.crc32(speaker.encode()) % 2 == 1


def read_labels(folder: Path) -> list[Label]:
    rows = map(json.loads, (folder / "labels.jsonl").read_text(encoding="utf-8").splitlines())
    return [row | {"path": folder / row["file"]} for row in rows]


def read_samples(label: Label) -> Samples:
    return to_samples(read_audio(label["path"], RATE))


def read_turns(speech: Path, *, tuning: bool) -> list[Recording]:
    labels = [label for label in read_labels(speech / "turns") if is_tuning_speaker(label["speaker"]) == tuning]
    return [_turn(label) for label in labels if label["speech_end"] <= _LONGEST_TURN_S]


def read_untimed(label: Label) -> Recording:
    """A recording whose labels give no times: its speech is what lies within 20 dB of the peak."""
    samples = read_samples(label)
    levels = samples[: len(samples) // 80 * 80].reshape(-1, 80).std(axis=1)
    loud_ms = 10 * np.flatnonzero(levels > levels.max() / 10)
    return Recording(label["speaker"] or label["file"], label["label"], samples, loud_ms[0], loud_ms[-1] + 10)


def _turn(label: Label) -> Recording:
    start, end = 1000 * label["speech_start"], 1000 * label["speech_end"]
    pauses = [(1000 * a, 1000 * b) for a, b in label["pauses"]]
    samples = read_samples(label)[: round((end + _TAIL_MS) * RATE / 1000)]
    words = _spread(label["transcript"], start, end, pauses)
    return Recording(label["speaker"], label["style"], samples, start, end, pauses, words)


def _spread(transcript: str, start: float, end: float, pauses: list[tuple[float, float]]) -> list[tuple[float, str]]:
    """The labels have no word times, so the words are spaced evenly over the time spent speaking."""
    words = re.findall(r"[^\W_]+", transcript.lower().replace("'", ""))
    ticks = [at for at in np.arange(start, end, 10) if not any(a <= at < b for a, b in pauses)]
    times = [ticks[int((index + 0.5) / len(words) * len(ticks))] for index in range(len(words))]
    if pauses:
        resumed = pauses[-1][1]
        times[-1] = max(times[-1], resumed + min(end - resumed, 300) / 2)
    return list(zip(times, words, strict=True))


def detect(lines: Sequence[bytes]) -> list[list[Stretch]]:
    """Play all the lines at once through the speech detector, a frame at a time, as fast as it goes."""
    return asyncio.run(_detect(lines))


async def _detect(lines: Sequence[bytes]) -> list[list[Stretch]]:
    detector, now_ms = SileroDetector(), 0
    times: list[list[int]] = [[] for _ in lines]

    def note(index: int, edge: SpeechEdge) -> None:
        times[index] += [now_ms, now_ms - edge.ago_ms]

    streams = [detector.listen(RATE, lambda edge, index=index: note(index, edge)) for index in range(len(lines))]
    for at in range(0, max(map(len, lines)), FRAME_MS * BYTES_PER_MS):
        now_ms += FRAME_MS
        for stream, line in zip(streams, lines, strict=True):
            stream.push(line[at : at + FRAME_MS * BYTES_PER_MS])
        await asyncio.sleep(0)
    return [[Stretch(*each[at : at + 4]) for at in range(0, len(each) - 3, 4)] for each in times]


def cues_after(recording: Recording, stretches: Sequence[Stretch]) -> TurnCues:
    """What a turn detector is told at the end of the last of these stretches, once the words are known."""
    first, last = stretches[0], stretches[-1]
    return TurnCues(
        pcm=recording.line[: last.end_noticed_ms * BYTES_PER_MS],
        rate=RATE,
        text=" ".join(word for at, word in recording.words if at <= last.end_noticed_ms),
        asked="",
        language="en",
        speech_ms=last.end_ms - first.start_ms,
        pauses_ms=[after.start_ms - before.end_ms for before, after in pairwise(stretches)],
    )
