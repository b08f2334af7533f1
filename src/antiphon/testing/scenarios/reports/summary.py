"""The figures in a set of results: waits, stops, word errors, and how they differ by language, noise and channel."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from jiwer import process_words

from antiphon.testing.scenarios.judging.facts import Fact
from antiphon.testing.scenarios.results import Result, RunResult
from antiphon.words.overlap import judge_overlap

SEGMENTS: Mapping[str, Callable[[RunResult], str]] = {
    "provider": lambda result: result.provider,
    "language": lambda result: result.run.language,
    "noise": lambda result: result.run.line.noise_label,
    "channel": lambda result: result.run.line.channel_label,
}


def waits(runs: Iterable[RunResult]) -> list[float]:
    """To the first sound of a real answer. A holding phrase does not stop this clock."""
    return [fact.fields["seconds"] for run in runs for fact in run.of("wait") if fact.fields["kind"] != "phrase"]


def stops(runs: Iterable[RunResult]) -> list[float]:
    return [fact.fields["seconds"] for run in runs for fact in run.of("stop") if "reported" in fact.fields]


def percentile(values: Sequence[float], share: int) -> float | None:
    return round(float(np.percentile(values, share)), 3) if values else None


def plain_words(text: str) -> list[str]:
    """Without case or punctuation. Each Chinese character counts as a word."""
    return re.findall(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+", re.sub("['’]", "", text.casefold()))


def word_errors(run: RunResult) -> tuple[int, int]:
    """The errors, and the words that the caller said. Backchannels make no turn, and are left out."""
    said = plain_words(
        " ".join(
            fact.text
            for fact in run.of("line")
            if judge_overlap(fact.text, run.run.language) != "backchannel" or not _is_over_speech(fact, run)
        )
    )
    typed = {event.fields["about"] for event in run.of("event") if event.fields.get("typed")}
    turns = [event.fields for event in run.of("event") if event.text == "user.transcript.final"]
    heard = plain_words(" ".join(turn["words"] for turn in turns if turn["about"] not in typed))
    if not said:
        return len(heard), 0
    counts = process_words(" ".join(said), " ".join(heard))
    return counts.substitutions + counts.deletions + counts.insertions, len(said)


def _is_over_speech(line: Fact, run: RunResult) -> bool:
    return any(stop.starts == line.starts for stop in run.of("stop"))


def figures(runs: Sequence[RunResult]) -> dict[str, Any]:
    errors, words = map(sum, zip((0, 0), *map(word_errors, runs), strict=True))
    return {
        "runs": len(runs),
        "passed": sum(run.passed for run in runs),
        "words": words,
        "word_error_rate": round(errors / words, 4) if words else None,
        "wait_p50_s": percentile(waits(runs), 50),
        "wait_p95_s": percentile(waits(runs), 95),
        "stop_p50_s": percentile(stops(runs), 50),
    }


def summarise(results: Sequence[Result]) -> dict[str, Any]:
    """What `antiphon eval --json` prints."""
    runs = [run for result in results for run in result.runs]
    return {
        "passed": all(result.passed for result in results),
        "scenarios": [
            {
                "id": result.scenario.id,
                "title": result.scenario.title,
                "path": str(result.scenario.path),
                "status": result.status,
                "passed": result.status == "passed",
                "runs": [_describe(run) for run in result.runs],
            }
            for result in results
        ],
        "overall": figures(runs),
        "by": {
            name: {
                value: figures([run for run in runs if key(run) == value]) for value in dict.fromkeys(map(key, runs))
            }
            for name, key in SEGMENTS.items()
        },
    }


def _describe(run: RunResult) -> dict[str, Any]:
    return {
        "name": run.run.name,
        "provider": run.provider,
        "passed": run.passed,
        "checks": [asdict(verdict) for verdict in run.verdicts],
        **{fact.kind: fact.fields for fact in run.of("resources")},
    }
