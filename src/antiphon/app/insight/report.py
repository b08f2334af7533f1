"""Reports from stored events: one call turn by turn, and any number of calls in aggregate."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from antiphon.app.insight import measures
from antiphon.app.insight.measures import MEASURES, Measure
from antiphon.app.insight.meter import Meter, Payload
from antiphon.app.insight.records import Turn

StoredEvents = Iterable[tuple[int, str, Payload]]


@dataclass(frozen=True, slots=True)
class Spread:
    count: int
    p50: float
    p95: float


@dataclass(frozen=True, slots=True)
class Summary:
    """A time that was never taken is left out, and a rate with nothing to divide by is None."""

    times_ms: dict[str, Spread]
    stages_ms: dict[str, Spread]
    tools_ms: dict[str, Spread]
    counts: dict[str, Any]  # a measure with labels is broken down by its first
    rates: dict[str, float | None]
    cost: float
    per_completed_session: dict[str, float]  # all that ended sessions spent, those that failed included
    cost_per_success: float | None


@dataclass(frozen=True, slots=True)
class CallReport:
    turns: list[Turn]
    summary: Summary


def report_call(events: StoredEvents) -> CallReport:
    """From what `store.read_events` gives."""
    tally = Tally()
    return CallReport(tally.add_call(events), tally.summary())


class Tally:
    def __init__(self) -> None:
        self._times: dict[Measure, list[tuple[float, tuple[str, ...]]]] = defaultdict(list)
        self._counts: dict[Measure, dict[tuple[str, ...], float]] = defaultdict(lambda: defaultdict(int))
        self._spent_by_ended: Counter[str] = Counter()

    def add_call(self, events: StoredEvents) -> list[Turn]:
        meter, ended_before = Meter(self.note), self._total(measures.ENDED)
        for event in events:
            meter.add(*event)
        if self._total(measures.ENDED) > ended_before:
            for turn in meter.all_turns:
                self._spent_by_ended.update({**turn.usage, "cost": turn.cost})
        return [turn for turn in meter.turns if turn.id or turn.responses or turn.tools]

    def summary(self) -> Summary:
        total, times = self._total, self._times
        completed, successes = total(measures.ENDED, "true"), total(measures.SUCCESS, "true")
        counted = (each for each in MEASURES if each.kind == "count" and each is not measures.COST)
        tool_runs = times[measures.TOOL_WAIT]
        return Summary(
            times_ms={
                each.name: _spread([value for value, _ in times[each]])
                for each in MEASURES
                if times[each] and each is not measures.STAGE
            },
            stages_ms=self._spreads(measures.STAGE),
            tools_ms=self._spreads(measures.TOOL_WAIT),
            counts={each.name: self._breakdown(each) if each.labels else total(each) for each in counted},
            rates={
                "interruption": _ratio(total(measures.INTERRUPTIONS), total(measures.RESPONSES)),
                "repair": _ratio(total(measures.REPAIRS), total(measures.TURNS)),
                "cut_off": _ratio(total(measures.CUT_OFFS), total(measures.TURNS)),
                "tool_success": _ratio(sum(labels[1] == "done" for _, labels in tool_runs), len(tool_runs)),
                "resume": _ratio(total(measures.RESUMES, "resumed"), total(measures.RESUMES, "dropped")),
                "completion": _ratio(completed, total(measures.ENDED)),
                "task_success": _ratio(successes, total(measures.SUCCESS)),
            },
            cost=total(measures.COST),
            per_completed_session={
                unit: spent / completed for unit, spent in self._spent_by_ended.items() if completed
            },
            cost_per_success=_ratio(self._spent_by_ended["cost"], successes),
        )

    def note(self, measure: Measure, value: float, labels: tuple[str, ...]) -> None:
        if measure.kind == "time":
            self._times[measure].append((value, labels))
        else:
            self._counts[measure][labels] += value

    def _total(self, measure: Measure, last_label: str | None = None) -> float:
        return sum(value for labels, value in self._counts[measure].items() if last_label in (None, *labels[-1:]))

    def _breakdown(self, measure: Measure) -> dict[str, float]:
        return {labels[0]: value for labels, value in self._counts[measure].items()}

    def _spreads(self, measure: Measure) -> dict[str, Spread]:
        groups = defaultdict(list)
        for value, labels in self._times[measure]:
            groups[labels[0]].append(value)
        return {label: _spread(values) for label, values in groups.items()}


def _spread(values: Sequence[float]) -> Spread:
    """By nearest rank, so that each percentile is a time that some caller really had."""
    ordered = sorted(values)
    p50, p95 = (ordered[math.ceil(len(ordered) * percent / 100) - 1] for percent in (50, 95))
    return Spread(len(ordered), p50, p95)


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
