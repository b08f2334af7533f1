"""One HTML file with no script, which loads nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from antiphon.testing.scenarios.judging.facts import Fact
from antiphon.testing.scenarios.reports import summary
from antiphon.testing.scenarios.results import Result, RunResult

LANES = {"line": "caller", "sound": "agent", "request": "model", "tool": "tools", "connection": "provider"}
MAX_MARKS = 400  # in one timeline; a longer call shows its start
BINS = 20


@dataclass(frozen=True, slots=True)
class Mark:
    """A bar in a plot. Its place and size are percentages."""

    place: float
    size: float
    label: str


def html(results: Sequence[Result]) -> str:
    pages = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    runs = [run for result in results for run in result.runs]
    plots = {
        "End of speech to the answer's first sound": _histogram(summary.waits(runs)),
        "Start of an interruption to silence": _histogram(summary.stops(runs)),
    }
    template = pages.get_template("page.html")
    return template.render(results=results, summary=summary.summarise(results), plots=plots, timeline=_timeline)


def _histogram(seconds: Sequence[float]) -> tuple[list[Mark], float]:
    """The last bar also holds whatever lies beyond it."""
    if not seconds:
        return [], 0
    top = max(0.1, float(np.ceil(np.percentile(seconds, 98) * 10) / 10))
    counts, edges = np.histogram(np.minimum(seconds, top), BINS, (0, top))
    return [
        Mark(100 * place / BINS, 100 * count / counts.max(), f"{count} from {edges[place]:.2f} s")
        for place, count in enumerate(counts)
    ], top


def _timeline(run: RunResult) -> tuple[dict[str, list[Mark]], list[Mark]]:
    """The lanes, and the ticks of their axis."""
    facts = [fact for fact in run.facts if fact.kind in LANES][:MAX_MARKS]
    if not facts:
        return {}, []
    first = facts[0].starts
    length = max(1.0, max(fact.starts if fact.kind == "connection" else fact.ends for fact in facts) - first)
    words = {fact.fields["id"]: fact.text for fact in run.of("speech")}

    def mark(fact: Fact) -> Mark:
        label = f"{fact.starts:.2f} to {fact.ends:.2f} s: {words.get(fact.fields.get('id'), fact.text)}"
        place = 100 * (fact.starts - first) / length
        return Mark(place, max(0.3, min(100 - place, 100 * (fact.ends - fact.starts) / length)), label)

    lanes = {name: [mark(fact) for fact in facts if fact.kind == kind] for kind, name in LANES.items()}
    step = next(step for step in (1, 2, 5, 10, 30, 60, 600, 3600) if length / step <= 12)
    ticks = range(int(np.ceil(first / step)) * step, int(first + length) + 1, step)
    return {name: marks for name, marks in lanes.items() if marks}, [
        Mark(100 * (tick - first) / length, 0, f"{tick} s") for tick in ticks
    ]
