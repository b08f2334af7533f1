"""Turn-taking on recorded speech, simulated: the wait against the pauses cut, the speech edges, and false pauses.

Every figure is in the audio's own time, so none depends on the machine or its load.
"""

import argparse
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from antiphon.audio.resampling import to_pcm
from antiphon.models.end_of_turn import HybridTurnDetector, SilenceTimer
from antiphon.words.overlap import judge_overlap
from benchmarks.turn_simulator import simulate, spread, summarise
from training.dialogue import read_rows
from training.recordings import RATE, Recording, detect, read_labels, read_samples, read_turns, read_untimed, rms

_PATIENCES = (-2.0, -1.5, -1.0, -0.5, 0.0, 0.5, 1.0)
_TIMERS_MS = (500, 600, 700, 800, 1000, 1200)
_SPEECH_DBFS = -23
_NOISE_BELOW_DB = 10
_BODILY_SOUNDS = ("cough", "laugh", "person_sneeze")


def _amplitude(dbfs: float) -> float:
    return 32768 * 10 ** (dbfs / 20)


def measure_edges(recordings: Sequence[Recording], dbfs: float | None = None) -> dict:
    if dbfs is not None:
        recordings = [each.louder(_amplitude(dbfs) / each.level) for each in recordings]
    found = [pair for pair in zip(recordings, detect([each.line for each in recordings]), strict=True) if pair[1]]
    return {
        "missed": len(recordings) - len(found),
        "start_noticed_ms": spread([heard[0].start_noticed_ms - each.start_ms for each, heard in found]),
        "end_noticed_ms": spread([heard[-1].end_noticed_ms - each.end_ms for each, heard in found]),
        "end_misplaced_ms": spread([abs(heard[-1].end_ms - each.end_ms) for each, heard in found]),
    }


def false_pauses_per_minute(noises: Sequence[dict], seconds: int) -> dict[str, float]:
    """Each noise is looped with nobody speaking, so every start of speech would pause the agent for nothing."""
    loops = [np.resize(read_samples(noise), seconds * RATE) for noise in noises]
    level = _amplitude(_SPEECH_DBFS - _NOISE_BELOW_DB)
    heard = detect([to_pcm(loop * (level / rms(loop))) + bytes(RATE) for loop in loops])
    rates = defaultdict(list)
    for noise, stretches in zip(noises, heard, strict=True):
        for group in [noise["label"], *([] if noise["label"] in _BODILY_SOUNDS else ["all_surroundings"])]:
            rates[group].append(len(stretches) * 60 / seconds)
    return {group: round(float(np.mean(each)), 1) for group, each in sorted(rates.items())}


def measure_overlaps(dialogue: Path) -> dict[str, Counter]:
    verdicts = defaultdict(Counter)
    for row in read_rows(dialogue / "overlaps.jsonl.gz"):
        verdicts[row["label"]][judge_overlap(row["text"])] += 1
    return verdicts


def plot(curves: dict[str, list[dict]], measured: dict[str, dict], path: Path) -> None:
    from matplotlib.figure import Figure

    def point(result: dict, percentile: str) -> tuple[float, float]:
        return 100 * result["pauses_cut"]["share"], result["wait_ms"][percentile]

    figure = Figure(figsize=(10, 4.2), layout="constrained")
    for axes, percentile, title in zip(
        figure.subplots(1, 2), ("p50", "p95"), ("Median", "95th-percentile"), strict=True
    ):
        for name, results in curves.items():
            axes.plot(*zip(*(point(result, percentile) for result in results), strict=True), ".-", label=name)
        for name, result in measured.items():
            axes.plot(*point(result, percentile), "D", label=f"{name}, measured")
        axes.axhline(400, color="grey", linestyle=":", label="Time in the services")
        axes.set(xlabel="Pauses cut, %", ylabel="ms", title=f"{title} wait", xlim=(0, None), ylim=(0, None))
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.turn_taking", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds speech/ and dialogue/")
    parser.add_argument("--quick", action="store_true", help="fewer turns, and shorter noises")
    parser.add_argument("--tuning", action="store_true", help="use the speakers that the model was fitted on")
    parser.add_argument("--plot", type=Path, metavar="PNG", help="draw the wait against the pauses cut")
    parser.add_argument("--measured", type=Path, nargs="*", default=[], metavar="JSON", help="real runs to draw too")
    arguments = parser.parse_args()
    speech = arguments.data / "speech"

    turns = read_turns(speech, tuning=arguments.tuning)
    # Shuffled, because a measured call takes its turns from all the speakers.
    turns = [turns[index] for index in np.random.default_rng(0).permutation(len(turns))]
    turns = turns[:20] if arguments.quick else turns
    heard = detect([turn.line for turn in turns])
    stops = [read_untimed(label) for label in read_labels(speech / "words") if label["label"] == "stop"]
    noises = read_labels(speech / "noise")
    surroundings = [read_samples(noise) for noise in noises if noise["label"] not in _BODILY_SOUNDS]
    noisy = [turn.mixed(surroundings[at % len(surroundings)], _NOISE_BELOW_DB) for at, turn in enumerate(turns)]

    detector = HybridTurnDetector()
    outcomes = simulate(detector, turns, heard)
    hybrid = {each: summarise(simulate(HybridTurnDetector(each), turns, heard)) for each in _PATIENCES}
    timers = {ms: summarise(simulate(SilenceTimer(ms), turns, heard)) for ms in _TIMERS_MS}
    report = {
        "speakers": len({turn.speaker for turn in turns}),
        "default": summarise(outcomes),
        "by_style": {
            style: summarise([outcome for outcome in outcomes if outcome.style == style])
            for style in sorted({turn.style for turn in turns})
        },
        "in_noise": summarise(simulate(detector, noisy, detect([turn.line for turn in noisy]))),
        "instant_services": {
            "default": summarise(simulate(detector, turns, heard, instant=True)),
            "timer_500": summarise(simulate(SilenceTimer(500), turns, heard, instant=True)),
        },
        "by_patience": hybrid,
        "by_timer_ms": timers,
        "edges": {
            f"{name}_{condition}": measure_edges(recordings, dbfs)
            for name, recordings in (("turns", turns), ("stop", stops))
            for condition, dbfs in (("as_recorded", None), ("quiet", -50), ("clipped", -3))
        },
        "false_pauses_per_minute": false_pauses_per_minute(noises, 10 if arguments.quick else 60),
        "overlaps": measure_overlaps(arguments.data / "dialogue"),
    }
    if arguments.plot:
        runs = [json.loads(path.read_text()) for path in arguments.measured]
        measured = {
            run["system"].capitalize().replace("kit", "Kit") + " tuned" * bool(run["tuned"]): run for run in runs
        }
        curves = {"Antiphon by patience, simulated": [*hybrid.values()], "Silence timer, simulated": [*timers.values()]}
        plot(curves, measured, arguments.plot)
    print(json.dumps(report))


if __name__ == "__main__":
    main()
