"""What came of running scenarios."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import shorten

from antiphon.testing.scenarios.format.schema import Run, Scenario
from antiphon.testing.scenarios.judging.checks import Verdict
from antiphon.testing.scenarios.judging.facts import Fact

SHOWN_LINES = 8


@dataclass(frozen=True, slots=True)
class RunResult:
    """One run on one provider. The facts' times are on the scenario's clock."""

    run: Run
    provider: str
    verdicts: Sequence[Verdict]
    facts: Sequence[Fact]
    seconds: float  # that it took to run

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (self.run.name, self.provider)))

    @property
    def failures(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.status == "failed"]

    @property
    def gaps(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.status == "gap"]

    @property
    def passed(self) -> bool:
        return not self.failures

    def of(self, kind: str) -> list[Fact]:
        return [fact for fact in self.facts if fact.kind == kind]


@dataclass(frozen=True, slots=True)
class Result:
    scenario: Scenario
    runs: Sequence[RunResult]

    @property
    def passed(self) -> bool:
        return all(run.passed for run in self.runs)

    @property
    def status(self) -> str:
        return "failed" if not self.passed else "passed" if self.runs else "skipped"

    def explain(self) -> str:
        """Two lines for each expectation that failed: the runs in which it did, and what happened in the first."""
        failures: dict[tuple[int | None, str], list[tuple[str, str]]] = {}
        for run in self.runs:
            for verdict in run.failures:
                failures.setdefault((verdict.line, verdict.check), []).append((run.label, verdict.detail))
        lines = [
            f"{self.scenario.path}{f', line {line}' if line else ''} ({'; '.join(label for label, _ in runs)}): "
            f"{check}\n    {runs[0][1]}"
            for (line, check), runs in failures.items()
        ]
        if failed := next((run for run in self.runs if not run.passed and run.of("history")), None):
            said = failed.of("history")[0].text.splitlines()[-SHOWN_LINES:]
            lines += [f"The transcript ({failed.label}) ends:", *(f"    {shorten(line, 110)}" for line in said)]
        return "\n".join(lines)
