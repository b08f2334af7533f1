"""What each optional mechanism brings: the same scenarios with all of them, and then without each."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any

from antiphon.runtime.options import Flags
from antiphon.testing.scenarios.format.schema import Scenario
from antiphon.testing.scenarios.reports.summary import percentile, waits
from antiphon.testing.scenarios.results import Result
from antiphon.testing.scenarios.runner import run_scenario
from antiphon.testing.scenarios.staging.stage import Setup

SILENCE_S = 2.5  # a caller who has heard nothing for this long wonders whether the line is dead

_HEADINGS = {
    "mechanisms": "Mechanisms",
    "wait_p50_s": "Median wait (s)",
    "wait_p95_s": "p95 wait (s)",
    "requests_per_turn": "Requests a turn",
    "answers_cut": "Answers cut short",
    "writes": "Writes made",
    "long_silences": f"Silences over {SILENCE_S} s",
    "largest_context": "Largest context (items)",
    "failed": "Scenarios that fail",
}


def ablate(
    scenarios: Sequence[Scenario], setup: Setup, providers: Sequence[str], on_start: Callable[[str], object]
) -> list[dict[str, Any]]:
    """A row for each setting. Loads are left out, as they measure the process and not the conversation."""
    settings = {"all on": Flags()} | {f"without {flag.name}": Flags(**{flag.name: False}) for flag in fields(Flags)}
    rows = []
    for name, flags in settings.items():
        on_start(name)
        results = [run_scenario(each, replace(setup, flags=flags), providers) for each in scenarios if not each.load]
        rows.append({"mechanisms": name, **_measure(results)})
    return rows


def table(rows: Sequence[dict[str, Any]]) -> str:
    """In Markdown."""
    cells = [list(_HEADINGS.values()), *([_written(row[key]) for key in _HEADINGS] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in cells)


def _measure(results: Sequence[Result]) -> dict[str, Any]:
    runs = [run for result in results for run in result.runs]
    requests = [fact for run in runs for fact in run.of("request")]
    events = [fact for run in runs for fact in run.of("event")]
    turns = sum(event.text == "user.turn.committed" for event in events)
    first_sounds = ({fact.starts: fact.fields["seconds"] for fact in reversed(run.of("wait"))} for run in runs)
    return {
        "wait_p50_s": percentile(waits(runs), 50),
        "wait_p95_s": percentile(waits(runs), 95),
        "requests_per_turn": len(requests) / turns if turns else None,
        "writes": sum(len(run.of("commit")) for run in runs),
        "answers_cut": sum(fact.fields["interrupted"] for run in runs for fact in run.of("entry")),
        "long_silences": sum(seconds > SILENCE_S for sounds in first_sounds for seconds in sounds.values()),
        "largest_context": max((fact.fields["items"] for fact in requests), default=0),
        "failed": [result.scenario.id for result in results if not result.passed],
    }


def _written(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(value) or "none"
    return "–" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)
