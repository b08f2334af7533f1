"""The lines that `antiphon eval` prints as it goes."""

from collections import Counter
from collections.abc import Sequence
from textwrap import indent

from antiphon.testing.scenarios.format.schema import Scenario
from antiphon.testing.scenarios.results import Result


def progress_line(result: Result, scenarios: Sequence[Scenario]) -> str:
    scenario, total = result.scenario, len(scenarios)
    place = f"{scenarios.index(scenario) + 1:>{len(str(total))}}/{total}"
    status = {"passed": "PASS", "failed": "FAIL", "skipped": "SKIP"}[result.status]
    lines = [f"{place} {status} {scenario.id}  {scenario.title} ({_count(len(result.runs), 'run')})"]
    gaps: dict[str, dict[str, None]] = {}
    for run in result.runs:
        for verdict in run.gaps:
            gaps.setdefault(verdict.detail.partition(":")[0], {})[run.provider] = None
    details = [f"reported gap {gap}: {', '.join(providers)}" for gap, providers in gaps.items()]
    skipped = Counter(verdict.detail for run in result.runs for verdict in run.verdicts if verdict.status == "skipped")
    details += [f"{_count(count, 'expectation')} skipped: {why}" for why, count in skipped.items()]
    details += [f"{run.label}: {fact.text}" for run in result.runs for fact in run.of("resources")]
    return "\n".join(lines + [indent(detail, " " * 6) for detail in (*details, result.explain()) if detail])


def closing_line(results: Sequence[Result]) -> str:
    statuses = Counter(result.status for result in results)
    runs = _count(sum(len(result.runs) for result in results), "run")
    return f"{', '.join(f'{count} {status}' for status, count in sorted(statuses.items()))}, in {runs}."


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
