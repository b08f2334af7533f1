"""Recorded turns, what a system made of each, and the figures that follow."""

import json
import math
import random
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jiwer
import numpy as np
from whisper_normalizer.english import EnglishTextNormalizer

from antiphon.audio.files import read_audio

RATE = 16_000
_AUDIBLE = 0.02 * 32768
_LEAD_IN_S = 0.5
_LEAST_PAUSE_S = 0.3
_standard = EnglishTextNormalizer()


@dataclass(frozen=True)
class Turn:
    """Times are seconds into `pcm`, from the recording's labels."""

    name: str
    pcm: bytes
    transcript: str
    start: float
    end: float
    pauses: Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Result:
    turn: Turn
    wait_s: float  # infinite if no answer came
    transcript: str
    answer: str
    ended_at: Sequence[float]  # every moment at which the system took the turn to be over
    stages: dict[str, float] = field(default_factory=dict)


def read_turns(data: Path, count: int) -> list[Turn]:
    """A fixed random draw, with the silence before each turn cut short to save time."""
    rows = [json.loads(line) for line in (data / "turns" / "labels.jsonl").read_text().splitlines()]
    turns = []
    for row in random.Random(0).sample(rows, min(count, len(rows))):
        skipped = max(0.0, row["speech_start"] - _LEAD_IN_S)
        pcm = read_audio(data / "turns" / row["file"], RATE)[2 * round(skipped * RATE) :]
        pauses = [(a - skipped, b - skipped) for a, b in row["pauses"] if round(b - a, 3) >= _LEAST_PAUSE_S]
        times = row["speech_start"] - skipped, row["speech_end"] - skipped
        turns.append(Turn(row["file"], pcm, row["transcript"], *times, pauses))
    return turns


def first_sound_s(pcm: bytes, rate: int, after_s: float = 0.0) -> float:
    start = int(after_s * rate)
    audible = np.flatnonzero(np.abs(np.frombuffer(pcm, np.int16)[start:].astype(np.int32)) > _AUDIBLE)
    return (start + int(audible[0])) / rate if len(audible) else math.inf


def milliseconds(seconds: float) -> int | None:
    return round(seconds * 1000) if math.isfinite(seconds) else None


def summarise(results: Sequence[Result]) -> dict[str, object]:
    waits = sorted(result.wait_s for result in results)
    errors = jiwer.wer([_words(r.turn.transcript) for r in results], [_words(r.transcript) for r in results])
    return {
        "median_wait_ms": milliseconds(statistics.median(waits)),
        "p90_wait_ms": milliseconds(waits[math.ceil(0.9 * len(waits)) - 1]),
        "unanswered": waits.count(math.inf),
        "word_errors_percent": round(100 * errors, 1),
        "pauses": sum(len(result.turn.pauses) for result in results),
        "pauses_cut": sum(map(_pauses_cut, results)),
        "median_stages_ms": {
            stage: round(statistics.median(r.stages[stage] for r in results if stage in r.stages))
            for stage in dict.fromkeys(stage for result in results for stage in result.stages)
        },
    }


def _pauses_cut(result: Result) -> int:
    """An ending counts against the last pause that began before it, even if the speaker had already gone on."""
    starts = [start for start, _ in result.turn.pauses]
    return len({int(np.searchsorted(starts, at)) for at in result.ended_at if at < result.turn.end} - {0})


def _words(text: str) -> str:
    """Whisper's own normalisation. Each digit then counts as a word, however the number was grouped."""
    spaced = _standard(re.sub(r"(?<=\d)[,-] ?", " ", text))
    spaced = re.sub(r"\bone\b", "1", spaced)  # the only digit that it spells out
    return " ".join(re.sub(r"(\d)", r" \1 ", re.sub(r"[.$:-]", " ", spaced)).split())
